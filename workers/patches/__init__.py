"""Apply a consumer's patches to an XLA commit, without a checkout."""

from workers.patches.apply import apply_patches, touched_paths
from workers.patches.model import PatchedFile, PatchRejected

__all__ = ["PatchRejected", "PatchedFile", "apply_patches", "touched_paths"]

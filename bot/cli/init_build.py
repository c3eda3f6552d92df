"""For `init`: how a consumer builds XLA, from the files in its tree."""

import re

from workers.config.settings import Preset
from workers.git.snapshot import Snapshot

# Files that only that project has, so that its forks are recognised too.
_MARKS: dict[Preset, tuple[str, ...]] = {
    "jax": ("build/build.py", "jaxlib/tools"),
    "pytorch-xla": ("torch_xla/csrc", "bazel/dependencies.bzl"),
    "pjrt-artifacts": ("openxla/bazelrc/upstream/.bazelrc", ".github/workflows/_build.yaml"),
    "elixir-xla": ("lib/xla.ex", "extension/BUILD"),
    "enzyme-jax": ("src/enzyme_ad/jax", "workspace.bzl"),
    "reactant": ("deps/ReactantExtra/BUILD", "src/Reactant.jl"),
    "zml": ("zml/BUILD.bazel", "MODULE.bazel"),
}
_IMPORT = re.compile(r"^(?:try-)?import\s+%workspace%/(\S+)", re.MULTILINE)
_CUDA_CONFIG = re.compile(r"^(?:build|common|always):cuda\s", re.MULTILINE)


def project_preset(snapshot: Snapshot) -> Preset | None:
    """The preset that was written for this project, if there is one."""
    preset = next((name for name, paths in _MARKS.items() if all(path in snapshot.entries for path in paths)), None)
    return "pytorch-xla-cuda" if preset == "pytorch-xla" and has_cuda_config(snapshot) else preset


def has_cuda_config(snapshot: Snapshot) -> bool:
    """Whether Bazel would accept `--config=cuda` at the top of the tree."""
    paths = [".bazelrc"]
    for path in paths:
        paths += [imported for imported in _IMPORT.findall(snapshot.text(path)) if imported not in paths]
    return any(_CUDA_CONFIG.search(snapshot.text(path)) for path in paths)

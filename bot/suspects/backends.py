"""Which of XLA's backends a path or a text is about."""

import re
from functools import lru_cache

# Each backend with the libraries that only it uses.
_BACKENDS = {
    "cpu": re.compile(r"cpu|onednn|dnnl|mkl|[xy]nn(?:pack)?|avx\d*"),
    "gpu": re.compile(r"gpus?|cuda|cudnn|cublas\w*|nvptx|ptx(?:as)?|[nr]ccl|nvshmem|triton|rocm|amdgpu|miopen|sycl"),
    "tpu": re.compile(r"(?:lib)?tpu"),
}
_WORD = re.compile(r"[A-Za-z]+\d*")
_CAMEL_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


@lru_cache(maxsize=1 << 14)
def _backends_of(word: str) -> frozenset[str]:
    parts = [part.lower() for part in (word, *_CAMEL_WORD.findall(word))]
    return frozenset(name for name, pattern in _BACKENDS.items() if any(map(pattern.fullmatch, parts)))


@lru_cache(maxsize=1 << 14)
def backend_in(text: str) -> str | None:
    """The backend that a path or a text names, unless it names none or several."""
    named = {backend for word in _WORD.findall(text) for backend in _backends_of(word)}
    return named.pop() if len(named) == 1 else None

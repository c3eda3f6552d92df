"""What a broken set-up of a preset looks like, and its remedy. The line that shows it takes the place of the braces."""

import re

# What each `stop` of the driver means.
STOPS = {
    "no-bazel": "`bazel` is not on the PATH of the build{}; use the builder image, or install Bazelisk as `bazel`.",
    "no-configure": "The `configure` command cannot be started{}; correct it, or add its program to the image.",
    "bad-configure": "The `configure` command rejects its arguments{}; correct them in the config.",
    "bad-flags": "Bazel rejected its command line{}; correct `flags` or `target` in the config.",
    "bad-header": "The remote cache's key cannot be used{}; set it on the worker as in `x-api-key=KEY`.",
    "no-targets": (
        "Bazel would not build what `target` names{}, so a broken commit could pass; "
        "correct it, or add `--build_tag_filters=` to `flags` if a tag filter drops it."
    ),
    "xla-ignored": (
        "Bazel ignored the override of @xla{}, so every trial would build the pinned XLA; if the consumer calls it "
        "something else, add `--override_repository=NAME=$XLA_DIR` or `--override_module=NAME=$XLA_DIR` to `flags`."
    ),
    "dependency-ignored": (
        "Bazel ignored the override of the dependency{}, so every trial would build its pinned version; "
        "set `bazel_repository` to the name that XLA gives it."
    ),
    "via-ignored": (
        "Bazel ignored the override of a project that the pin passes through{}, so its commits would not be tried; "
        "add `--override_repository=NAME=$VIA_DIR/PROJECT` to `flags`, with the name that Bazel gives it."
    ),
    "wrong-project": "The preset does not fit this checkout{}; correct `preset` or the consumer, or set `build`.",
    "no-calls": "The `configure` command asked Bazel to build nothing{}; drop `--configure_only`, or set `target`.",
    "no-pytorch": (
        "There is no built source tree of PyTorch{}; put one in the image and set `variables.PYTORCH_DIR`, "
        "or use the `bazel-consumer` preset, which builds the CUDA plugin alone."
    ),
    "no-python": (
        "The wheels need a Python that can make an environment{}; add it and its `venv` package to the image, "
        "or choose another with `variables.HERMETIC_PYTHON_VERSION`."
    ),
    "no-lock": (
        "The versions of the test's packages are not known{}; set `variables.HERMETIC_PYTHON_VERSION` to a Python "
        "that the project has a lock file for, or set `build`."
    ),
    "no-cuda": "The project does not build for that CUDA{}; choose another with `variables.CUDA_MAJOR_VERSION`.",
    "no-wheels": "The test would not use the XLA under trial{}; have `target` or `configure` build the jaxlib wheel.",
    "other-jaxlib": "The test's `python` does not hold what the trial built{}; take any other jaxlib off PYTHONPATH.",
}

_ABSENT = r"(?:command )?not found|No such file or directory"
_COMPILER = r"(?:clang(?:\+\+)?|gcc|g\+\+|nvcc|ld\.lld)(?:-\d+)?"
# Errors of the build that the machine causes far more often than a commit does.
_LACKS = {
    r"Specified python version: .*(?:\n.*available.*)?|System Python was not found|JAX requires Python .*": (
        "The project does not accept this Python{}; set `variables.HERMETIC_PYTHON_VERSION` to a version that it lists."
    ),
    (
        rf"Could not find executable `{_COMPILER}`|{_COMPILER} cannot be found on the PATH|Cannot find {_COMPILER}\b.*"
        rf"|execvp\(\S{{0,200}}{_COMPILER}, .{{0,200}}No such file.*"
        rf"|\b{_COMPILER}: (?:{_ABSENT})|invalid linker name in argument .*"
        # The last is all that XLA's hermetic CUDA says of a missing clang, once its repository has been fetched.
        r"|cannot execute .cc1plus.*|path parameter of tool must be a nonempty string"
    ): "The build finds no compiler{}; use the builder image, or install that compiler in yours.",
    (
        r"Could not find any \S+ matching version.*|Failed to run find_cuda_config\.py.*|Invalid CUDA setting were .*"
        r"|find_cuda_config\.py'.{0,80}non-zero exit.*|Could not find executable `nvidia-smi`"
    ): "The build finds no CUDA toolkit{}; use an image that has CUDA, cuDNN and NCCL with their headers.",
    r"The supported (?:CUDA|CUDNN|Clang) versions are .*|Invalid compute capability: .*": (
        "XLA does not accept this toolchain{}; choose a version that it lists, in `image`, `flags` or `variables`."
    ),
    rf"\b(?:python3?|patch|unzip|xxd|zip).?: (?:{_ABSENT})|The project you're trying to build requires Bazel \S+": (
        "The build lacks a program{}; use the builder image, or install that program in yours."
    ),
}


def find_lack(output: str) -> tuple[str, str] | None:
    """The remedy for what a failed build's output says that the machine lacks, and the words that say it."""
    for pattern, remedy in _LACKS.items():
        if match := re.search(pattern, output):
            return remedy, match[0].replace("\n", "; ")
    return None

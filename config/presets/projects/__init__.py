"""Each preset as a description over the one driver. What depends on a project's tree is in its script here."""

from dataclasses import dataclass, replace
from typing import Literal

from config.settings import Preset

PLUGIN = "//xla/pjrt/c:pjrt_c_api_gpu_plugin.so"

# Before 2024-01-31 configure.py was TensorFlow's, which reads variables and asks for the rest. Git ignores the file
# that either one writes, so the other's must go. Without capabilities both ask the GPU, which a build does not need.
# Without --nccl the build differs from every CUDA job of XLA's own.
_CONFIGURE_XLA = """\
rm -f .tf_configure.bazelrc xla_configure.bazelrc
capabilities=${CUDA_COMPUTE_CAPABILITIES:-8.0}
if grep -qs TF_NEED_CUDA configure.py; then
    export TF_NEED_CUDA=1 TF_NEED_ROCM=0 TF_CUDA_CLANG="${TF_CUDA_CLANG:-0}"
    export TF_CUDA_COMPUTE_CAPABILITIES="$capabilities"
    exec python3 configure.py </dev/null
fi
! grep -qs -e --nccl configure.py || nccl=--nccl
exec python3 configure.py --backend CUDA --cuda_compute_capabilities "$capabilities" $nccl"""


@dataclass(frozen=True)
class Defaults:
    """What a preset builds, and how, unless the config says otherwise."""

    target: str
    """Empty where the script reads it from the project's tree."""
    flags: tuple[str, ...] = ()
    configure: str = ""
    workspace: Literal["consumer", "xla"] = "consumer"
    """The checkout that Bazel runs in. In the consumer's, `@xla` is overridden."""
    script: str | None = None
    """Defines the functions of driver/hooks.sh."""
    helper: str | None = None
    """A file whose text the script gets in `$helper`."""
    before_test: str | None = None
    """A script that comes before every test command."""
    tests_need_gpu: bool = False


_JAX = Defaults("", script="jax.sh", helper="jax_environment.py", before_test="jax-test.sh")

DEFAULTS: dict[Preset, Defaults] = {
    "xla": Defaults(PLUGIN, configure=_CONFIGURE_XLA, workspace="xla"),
    "bazel-consumer": Defaults(f"@xla{PLUGIN}", flags=("--config=cuda",)),
    "jax": replace(_JAX, tests_need_gpu=True),
    "jax-cpu": _JAX,
    "pytorch-xla": Defaults("//:_XLAC.so", script="pytorch-xla.sh"),
    "pytorch-xla-cuda": Defaults(f"//:_XLAC.so @xla{PLUGIN}", flags=("--config=cuda",), script="pytorch-xla.sh"),
    "pjrt-artifacts": Defaults("", workspace="xla", script="pjrt-artifacts.sh"),
    "elixir-xla": Defaults("//xla/extension:xla_extension", workspace="xla", script="elixir-xla.sh"),
    "zml": Defaults("//..."),
}

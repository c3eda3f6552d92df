"""Each preset as a description over the one driver. What depends on a project's tree is in its script here."""

from dataclasses import dataclass, field, replace
from typing import Literal

from workers.config.settings import Preset

PLUGIN = "//xla/pjrt/c:pjrt_c_api_gpu_plugin.so"

# Before 2024-01-31 configure.py was TensorFlow's, which reads variables and asks for the rest. Git ignores the file
# that either one writes, so the other's must go. Without capabilities both ask the GPU, which a build does not need.
# Without --nccl the build differs from every CUDA job of XLA's own. `python3` is looked up once for a warm server,
# since a version manager's wrapper takes longer than the script.
_CONFIGURE_XLA = """\
rm -f .tf_configure.bazelrc xla_configure.bazelrc
capabilities=${CUDA_COMPUTE_CAPABILITIES:-8.0}
noted=$XLA_BISECT_OUT/interpreter
if [ "${XLA_BISECT_WARM:-}" != kept ] || ! [ -s "$noted" ]; then
    python3 -S -c 'import sys; print(sys.executable)' >"$noted" || exit
fi
read -r python <"$noted"
if grep -qs TF_NEED_CUDA configure.py; then
    export TF_NEED_CUDA=1 TF_NEED_ROCM=0 TF_CUDA_CLANG="${TF_CUDA_CLANG:-0}"
    export TF_CUDA_COMPUTE_CAPABILITIES="$capabilities"
    exec "$python" configure.py </dev/null
fi
! grep -qs -e --nccl configure.py || nccl=--nccl
exec "$python" configure.py --backend CUDA --cuda_compute_capabilities "$capabilities" $nccl"""


@dataclass(frozen=True)
class Defaults:
    """What a preset builds, and how, unless the config says otherwise."""

    target: str
    """Empty where the script reads it from the project's tree."""
    flags: tuple[str, ...] = ()
    configure: str = ""
    workspace: Literal["consumer", "xla"] = "consumer"
    """The checkout that Bazel runs in. In the consumer's, `@xla` is overridden."""
    folder: str = "."
    """Where the consumer's workspace lies in its tree."""
    script: str | None = None
    """Defines the functions of driver/hooks.sh."""
    helper: str | None = None
    """A file whose text the script gets in `$helper`."""
    before_test: str | None = None
    """A script that comes before every test command."""
    tests_need_gpu: bool = False
    about: str = field(kw_only=True)
    """What it builds, as the comment that `init` writes beside its name."""
    hints: tuple[str, ...] = ()
    """Lines that `init` writes below that: the settings that its user is most likely to need."""


_CAPABILITIES = '# variables.CUDA_COMPUTE_CAPABILITIES = "sm_80"  # one GPU architecture builds faster than all'
_PYTORCH = '# variables.PYTORCH_DIR = "/src/pytorch"  # a built source tree in the image, if python3 has none'
_TARGET = '# target = "//your:target"  # to build something else'
_JAX = Defaults(
    "", script="jax.sh", helper="jax_environment.py", before_test="jax-test.sh", about="builds jaxlib alone"
)

DEFAULTS: dict[Preset, Defaults] = {
    "xla": Defaults(
        PLUGIN, configure=_CONFIGURE_XLA, workspace="xla", about="builds the CUDA plugin with Bazel", hints=(_TARGET,)
    ),
    "bazel-consumer": Defaults(
        f"@xla{PLUGIN}", flags=("--config=cuda",), about="builds with Bazel, and with XLA overridden", hints=(_TARGET,)
    ),
    "jax": replace(
        _JAX,
        tests_need_gpu=True,
        about='builds the CUDA wheels and installs them for the test; "jax-cpu" builds jaxlib alone',
        hints=(_CAPABILITIES,),
    ),
    "jax-cpu": _JAX,
    "pytorch-xla": Defaults("//:_XLAC.so", script="pytorch-xla.sh", about="builds _XLAC.so", hints=(_PYTORCH,)),
    "pytorch-xla-cuda": Defaults(
        f"//:_XLAC.so @xla{PLUGIN}",
        flags=("--config=cuda",),
        script="pytorch-xla.sh",
        about='builds _XLAC.so and the CUDA plugin; "bazel-consumer" builds the plugin alone',
        hints=(_PYTORCH,),
    ),
    "pjrt-artifacts": Defaults(
        "", workspace="xla", script="pjrt-artifacts.sh", about="builds the plugin as the workflow's CUDA job does"
    ),
    "elixir-xla": Defaults(
        "//xla/extension:xla_extension",
        workspace="xla",
        script="elixir-xla.sh",
        about="builds xla_extension as the Makefile does",
        hints=('# variables.XLA_TARGET = "cpu"  # in place of cuda12',),
    ),
    "enzyme-jax": Defaults(
        "//:enzymexlamlir-opt", script="enzyme.sh", about="builds enzymexlamlir-opt, as its CI does", hints=(_TARGET,)
    ),
    "reactant": Defaults(
        "//:libReactantExtra.so",
        flags=("--check_visibility=false", "--copt=-Wno-private-header", "--copt=-Wno-unused-command-line-argument"),
        folder="deps/ReactantExtra",
        script="enzyme.sh",
        about="builds libReactantExtra.so for the CPU, as deps/build_local.jl does",
    ),
    "zml": Defaults("//...", about="builds //...; the GPU plugin is a download, which no pin of this project changes"),
}

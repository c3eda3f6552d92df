# pytorch/xla, as its setup.py builds it. It compiles against a built source tree of PyTorch, which it expects at ../.
prepare() {
    require_file bazel/dependencies.bzl
    torch=${PYTORCH_DIR:-$(ask_torch 'torch.__path__[0].rpartition("/")[0]')}
    [ -d "$torch/aten/src" ] || stop no-pytorch "no aten/src in ${torch:-\$PYTORCH_DIR}"
    settings=$(grep -v '^PYTORCH_LOCAL_DIR' bazel/dependencies.bzl)
    printf '%s\nPYTORCH_LOCAL_DIR = "%s"\n' "$settings" "$torch" >bazel/dependencies.bzl

    if grep -q _GLIBCXX_USE_CXX11_ABI setup.py; then
        abi=${CXX_ABI:-$(ask_torch 'int(torch._C._GLIBCXX_USE_CXX11_ABI)')}
        options=${abi:+--cxxopt=-D_GLIBCXX_USE_CXX11_ABI=$abi}
    fi
}

ask_torch() {
    python3 -c "import torch; print($1)" 2>/dev/null
}

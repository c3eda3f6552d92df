# zml/pjrt-artifacts. The first CUDA job of its workflow gives the options, the target and the version of Bazel.
prepare() {
    workflow=.github/workflows/_build.yaml
    require_file "$workflow"
    require_file openxla/bazelrc/upstream/.bazelrc
    cp openxla/bazelrc/upstream/.bazelrc openxla/bazelrc/upstream/*.bazelrc "$XLA_DIR"

    options=$(of_cuda_job config | tr -s ' ' '\n')
    targets=${targets:-$(of_cuda_job bazel_target)}
    [ -n "$targets" ] || reject wrong-project "$preset needs a CUDA job in $workflow"
    # The line's last version is the one for every job but the CPU's.
    use_bazel "$(sed -n 's/^ *USE_BAZEL_VERSION:.*[^0-9.]\([0-9][0-9]*\.[0-9.]*\).*/\1/p' "$workflow")"
}

of_cuda_job() {
    sed -n '/- target: cuda/,$p' "$workflow" | sed -n "s/^ *$1: *//p" | head -n 1 | tr -d '"'
}

# jax, as its build/build.py builds it. That script's options and targets change every few months, so it is run with a
# stand-in for Bazel, and the driver makes the calls that the stand-in saw.
calls=$report/calls
environment=$XLA_BISECT_OUT/python

prepare() {
    require_file build/build.py
    if ! grep -q -e '"--python_version"' build/build.py; then
        # Until May 2024 the build used the packages of the Python that ran the script.
        set_up_python "$(command -v python3)" build setuptools wheel
        PATH=$environment/bin:$PATH
    fi
    configure=${configure:-$(published_command)}
    echo "xla-bisect: asking what Bazel is to build for: $configure"
    record_calls_of_configure
    configure=

    targets=${targets:-$(before_arguments "$calls"/* | grep '^//' | tr '\n' ' ')}
    [ -n "$targets" ] || reject no-calls "$(tail -n 1 "$report/configure.log")"
    # The script also writes options to a file that Bazel reads, and one that is given twice changes every compile.
    for last in "$calls"/*; do :; done
    written=$(tr -d '"' <.jax_configure.bazelrc | sed 's/^build //')
    options=$(before_arguments "$last" | grep '^--' | grep -vxF -e "$written")
    # Wheels are linked against stubs of CUDA's libraries, and tests need the real ones.
    if before_arguments "$last" | grep -q cuda_libraries_from_stubs; then
        test_options=--@local_config_cuda//cuda:include_cuda_libs=true
    fi
}

published_command() {
    wheels=jaxlib,jax-cuda-plugin,jax-cuda-pjrt
    cuda="--enable_cuda --build_gpu_plugin"
    [ "$preset" = jax ] || wheels=jaxlib cuda=
    set -- python3 build/build.py
    if grep -q -e '"--wheels"' build/build.py; then set -- "$@" build "--wheels=$wheels"; else set -- "$@" $cuda; fi
    ! grep -q -e '"--python_version"' build/build.py || set -- "$@" "--python_version=$(python_version)"
    [ -z "$cuda" ] || set -- "$@" ${CUDA_COMPUTE_CAPABILITIES:+"--cuda_compute_capabilities=$CUDA_COMPUTE_CAPABILITIES"}
    echo "$@"
}

# Leaves a file in $calls for each `bazel build` and `bazel run`, with one argument a line.
record_calls_of_configure() {
    stand_in=$XLA_BISECT_OUT/stand-in
    mkdir -p "$stand_in" "$calls"
    cat >"$stand_in/bazel" <<'END'
#!/bin/sh
while [ "${1#--}" != "$1" ] && [ "$1" != --version ]; do shift; done
case $1 in
build | run) printf '%s\n' "$@" >"$XLA_BISECT_REPORT/calls/$(ls "$XLA_BISECT_REPORT/calls" | wc -l)" ;;
--version) cat "$XLA_BISECT_REPORT/version.log" ;;
esac
END
    chmod +x "$stand_in/bazel"
    find_version >/dev/null
    : >.jax_configure.bazelrc
    # The script ends by copying wheels from there to dist/, where Bazel would find an earlier trial's and use them.
    rm -f bazel-bin
    (PATH=$stand_in:$PATH && configure_workspace) || exit
}

# Usage: before_arguments CALL... Prints the calls, without the arguments that `bazel run` hands to the program.
before_arguments() {
    for call; do [ ! -e "$call" ] || sed '/^--$/,$d' "$call"; done
}

builds_wheels() {
    case $targets in *wheel*) ;; *) return 1 ;; esac
}

# The environment is made first, so that a missing Python or package does not cost a build.
before_build() {
    builds_wheels || return 0
    grep -q -e '"--python_version"' build/build.py || return 0
    wanted=$(cat .jax_configure.bazelrc "$bazelrc" | sed -n 's/.*HERMETIC_PYTHON_VERSION="*\([^"]*\).*/\1/p' | tail -n 1)
    program=python$(echo "$wanted" | sed 's/-ft$/t/')
    # Where the image has no such Python, the one that Bazel downloaded serves.
    for python in "$(command -v "$program")" "$external"/*python*/bin/"$program"; do
        if "$python" -c 'import ensurepip' 2>/dev/null; then
            lock=build/requirements_lock_$(echo "$wanted" | tr .- __).txt
            set_up_python "$python"
            return
        fi
    done
    stop no-python "no $program with ensurepip in $PATH"
}

# Usage: set_up_python INTERPRETER PACKAGE...
set_up_python() {
    python=$1
    shift
    "$python" -c 'import ensurepip' 2>/dev/null || stop no-python "no python3 with ensurepip in $PATH"
    logged packages "$python" -c "$helper" create "$environment" "${lock:-}" "$@" || stop_at no-packages packages
}

after_build() {
    builds_wheels || return 0
    wheels=$XLA_BISECT_OUT/wheels
    rm -rf "$wheels"
    # Until the middle of 2025 the targets were programs that write the wheels.
    for call in "$calls"/*; do
        target=$(before_arguments "$call" | grep '^//')
        if [ "$(head -n 1 "$call")" = run ] && printf '%s\n' $targets | grep -qxF -e "$target"; then
            set --
            while IFS= read -r argument; do
                case $argument in --output_path=*) argument=--output_path=$wheels ;; esac
                set -- "$@" "$argument"
            done <<END
$(sed '1,/^--$/d' "$call")
END
            run_bazel run "$target" -- "$@" || exit
        fi
    done
    logged packages "$environment/bin/python" -c "$helper" install "$wheels" "$report/build.json"
    case $? in
    0) : >"$report/installed" ;;
    3) stop_at no-wheels packages ;;
    4) stop_at other-jaxlib packages ;;
    *) stop_at no-packages packages ;;
    esac
}

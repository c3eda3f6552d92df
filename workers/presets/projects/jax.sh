# jax, as its build/build.py builds it. That script's options and targets change every few months, so it is run with a
# stand-in for Bazel, and the driver makes the calls that the stand-in saw.
calls=$report/calls
environment=$XLA_BISECT_OUT/python

prepare() {
    require_file build/build.py
    if ! script_takes --python_version; then
        # Until May 2024 the build used the packages of the Python that ran the script.
        set_up_python "$(command -v python3)" build setuptools wheel
        PATH=$environment/bin:$PATH
    fi
    [ -n "$configure" ] || use_published_command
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

script_takes() {
    grep -q -e "\"$1\"" build/build.py
}

# Sets `configure` to the command that jax's documentation gives for this tree.
use_published_command() {
    configure="python3 build/build.py"
    if script_takes --wheels; then
        configure="$configure build --wheels=jaxlib"
        [ "$preset" != jax ] || configure=$configure,jax-cuda-plugin,jax-cuda-pjrt
    elif [ "$preset" = jax ]; then
        configure="$configure --enable_cuda --build_gpu_plugin"
    fi
    if script_takes --python_version; then
        chosen=$(locked_pythons | python_version)
        [ -n "$chosen" ] || reject no-lock "there is no build/requirements_lock_3_*.txt"
        configure="$configure --python_version=$chosen"
    fi
    [ "$preset" = jax ] || return 0
    [ -z "${CUDA_MAJOR_VERSION:-}" ] || choose_cuda
    configure=$configure${CUDA_COMPUTE_CAPABILITIES:+" --cuda_compute_capabilities=$CUDA_COMPUTE_CAPABILITIES"}
}

# jax has a lock file for each Python that it supports. Their list has moved from WORKSPACE to MODULE.bazel, and they
# have stayed where they were.
locked_pythons() {
    printf '%s\n' build/requirements_lock_3_*.txt | sed -n 's/.*_3_\([0-9][0-9]*\)\.txt$/3.\1/p'
}

choose_cuda() {
    offered=$(sed -nE 's/^(build|common):cuda([0-9]+) .*/\2/p' .bazelrc 2>/dev/null | sort -u | xargs)
    # Trees that offer no choice build for CUDA 12.
    case " ${offered:-12} " in
    *" $CUDA_MAJOR_VERSION "*) ;;
    *) reject no-cuda "CUDA $CUDA_MAJOR_VERSION is asked for, and its .bazelrc has ${offered:-12}" ;;
    esac
    [ -z "$offered" ] || configure="$configure --cuda_major_version=$CUDA_MAJOR_VERSION"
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
    real_path=$PATH
    PATH=$stand_in:$PATH
    configure_workspace
    PATH=$real_path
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
    script_takes --python_version || return 0
    wanted=$(cat .jax_configure.bazelrc "$bazelrc" | sed -n 's/.*HERMETIC_PYTHON_VERSION="*\([^"]*\).*/\1/p' | tail -n 1)
    [ -n "$wanted" ] || stop no-lock "build/build.py chose no Python"
    lock=build/requirements_lock_$(echo "$wanted" | tr .- __).txt
    [ -e "$lock" ] || stop no-lock "there is no $lock"
    program=python$(echo "$wanted" | sed 's/-ft$/t/')
    # Where the image has no such Python, the one that Bazel downloaded serves.
    for python in "$(command -v "$program")" "$external"/*python*/bin/"$program"; do
        if "$python" -c 'import ensurepip' 2>/dev/null; then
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
        # shellcheck disable=SC2086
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

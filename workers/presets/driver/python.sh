# The version of the Python that Bazel downloads. Consumers follow the image's python3, but refuse any version that
# they have no lock file for.

# Reads the locked versions, one a line as in 3.12, and prints the one to use: the config's, else the nearest to python3.
python_version() {
    if [ -n "${HERMETIC_PYTHON_VERSION:-}" ]; then
        echo "$HERMETIC_PYTHON_VERSION"
        return
    fi
    minor=$(python3 -c 'import sys; print(sys.version_info[1])' 2>/dev/null)
    awk -F . -v have="${minor:-11}" '{ print ($2 - have) ^ 2, $0 }' | sort -n | sed -n '1s/.* //p'
}

# Adds that version to `options`, unless the workspace has a fixed one or its bazelrc files name one.
choose_python() {
    grep -qs 'default_python_version *= *"system"' WORKSPACE || return 0
    [ -z "${TF_PYTHON_VERSION:-}" ] || return 0
    ! grep -qsE '^(build|common) .*HERMETIC_PYTHON_VERSION' .bazelrc .*.bazelrc ./*.bazelrc || return 0
    chosen=$(sed -n 's/^ *"\(3\.[0-9]*\)": *".*requirements_lock.*/\1/p' WORKSPACE | python_version)
    [ -z "$chosen" ] || options=$(printf '%s\n' "--repo_env=HERMETIC_PYTHON_VERSION=$chosen" "$options")
}

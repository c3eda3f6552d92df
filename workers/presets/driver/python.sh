# The version of the Python that Bazel downloads. Consumers follow the image's python3, but refuse any version that
# they have no lock file for.

# Prints the version to use: the config's, else the locked one nearest to python3. Nothing if the workspace locks none.
python_version() {
    if [ -n "${HERMETIC_PYTHON_VERSION:-}" ]; then
        echo "$HERMETIC_PYTHON_VERSION"
        return
    fi
    minor=$(python3 -c 'import sys; print(sys.version_info[1])' 2>/dev/null)
    sed -n 's/^ *"3\.\([0-9]*\)": *".*requirements_lock.*/\1/p' WORKSPACE 2>/dev/null |
        awk -v have="${minor:-11}" '{ print ($1 - have) ^ 2, "3." $1 }' | sort -n | sed -n '1s/.* //p'
}

# Adds that version to `options`, unless the workspace has a fixed one or its bazelrc files name one.
choose_python() {
    grep -qs 'default_python_version *= *"system"' WORKSPACE || return 0
    [ -z "${TF_PYTHON_VERSION:-}" ] || return 0
    ! grep -qsE '^(build|common) .*HERMETIC_PYTHON_VERSION' .bazelrc .*.bazelrc ./*.bazelrc || return 0
    chosen=$(python_version)
    [ -z "$chosen" ] || options=$(printf '%s\n' "--repo_env=HERMETIC_PYTHON_VERSION=$chosen" "$options")
}

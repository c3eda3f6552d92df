# Enzyme-JAX and Reactant.jl. Both build with the machine's clang and lld, which their own scripts name to Bazel.
prepare() {
    require_file "$folder/workspace.bzl"
    options=$(printf '%s\n' "--repo_env=CC=${CC:-$(command -v clang || echo clang)}" --linkopt=-fuse-ld=lld)
}

# Comes before a test's command. If this trial installed wheels, `python` and `pytest` are those of their environment.
# The key of jax's persistent cache has jaxlib's version, which all trials share, so a hit would run the code that
# another commit compiled.
export JAX_ENABLE_COMPILATION_CACHE=false
if [ -e "$XLA_BISECT_REPORT/installed" ]; then
    export VIRTUAL_ENV="$XLA_BISECT_OUT/python" PATH="$XLA_BISECT_OUT/python/bin:$PATH"
    # Without it jax falls back to the CPU, and a GPU test passes for the wrong reason.
    [ "$preset" != jax ] || export JAX_PLATFORMS="${JAX_PLATFORMS:-cuda}"
fi

# The test step that runs the Bazel tests in $XLA_BISECT_TARGETS.
[ ! -e "$report/widened" ] || skip "none of the tests exists here"
enter_workspace
tests=$(cat "$report/tests" 2>/dev/null || named_tests)

set -- --config=named_tests
# Bazel hides the step's variables from a test, and these choose its GPU, its driver and XLA's behaviour.
for name in CUDA_VISIBLE_DEVICES LD_LIBRARY_PATH XLA_FLAGS; do
    ! printenv "$name" >/dev/null || set -- "$@" "--test_env=$name"
done

tell_share
shut_down_on_exit
# shellcheck disable=SC2086
run_bazel test --nocache_test_results --test_output=errors --keep_going "$@" -- $tests
status=$?
[ "$status" != 4 ] || skip "Bazel found no test to run"
exit "$status"

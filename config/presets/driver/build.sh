# The build step. The preset's settings are above, and Bazel's flags are in "$@".
command -v bazel >/dev/null || stop no-bazel "no bazel in $PATH"
[ "$workspace" != xla ] || cd "$XLA_DIR" || exit 1
rm -f "$XLA_BISECT_OUT/build-events.json"
# This file exists once some commit has accepted these settings, which tells a typo from a commit that differs.
mkdir -p "$XLA_BISECT_CACHE/accepted"
accepted=$XLA_BISECT_CACHE/accepted/$(printf '%s\n' "$preset" "$targets" "$configure" "$@" | cksum | tr -cd 0-9)

: >"$report/analysing"
configure_workspace
find_version
write_bazelrc "$@"
for_each_override override
other_copies_of_xla | while read -r copy; do rm -rf "$copy"; done

shut_down_on_exit
analyse
check_analysis
: >"$report/analysed"

scope=${XLA_BISECT_SCOPE:-full}
case $scope in
analysis) exit 0 ;;
compile) build_owners CppCompile --output_groups=compilation_outputs ;;
link) build_owners '.*Link.*|CppArchive' ;;
test) build_tests ;;
esac
if [ "$scope" != full ]; then
    echo "xla-bisect: this commit has nothing to $scope of what the log names, so everything is built"
    : >"$report/widened"
fi
build build "$targets" || exit
cp "$report/build.json" "$XLA_BISECT_OUT/build-events.json"

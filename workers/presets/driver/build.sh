# The build step. The preset's settings are above, and Bazel's flags are in "$@".
scope=${XLA_BISECT_SCOPE:-full}
command -v bazel >/dev/null || stop no-bazel "no bazel in $PATH"
check_remote_header
rm -f "$XLA_BISECT_OUT/build-events.json"
recall "$preset" "$targets" "$configure" "$@"

: >"$report/analysing"
prepare
[ -z "$options" ] || printf '%s\n' "$options" "$targets" >"$report/arguments"
enter_workspace
configure_workspace
choose_python
find_version
# Finding the options that this Bazel obeys takes several analyses, and each change of them empties a warm server.
found=$(! server_is_kept || grep -s -e '^build "--override_' "$bazelrc")
write_bazelrc "$@"
for_each_override make_repository
if [ -n "$found" ]; then
    drop_option 'build "--override_'
    echo "$found" >>"$bazelrc"
else
    for_each_override override
    forget_earlier_builds
fi

shut_down_on_exit
analyse
check_analysis
: >"$report/analysed"
passed analysed

[ "$scope" != analysis ] || exit 0
tell_share
case $scope in
compile) build_owners CppCompile --output_groups=compilation_outputs ;;
link) build_owners '.*Link.*|CppArchive' ;;
test) build_tests ;;
esac
if [ "$scope" != full ]; then
    echo "xla-bisect: this commit has nothing to $scope of what the log names, so everything is built"
    : >"$report/widened"
fi
before_build
build build "$targets" || exit
passed built
after_build
cp "$report/build.json" "$XLA_BISECT_OUT/build-events.json"

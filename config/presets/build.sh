# build_command puts its settings above this line, and Bazel's flags in "$@".
# workers/bazel.py reads what this script leaves in $XLA_BISECT_REPORT.
set -u
output_base=$XLA_BISECT_OUT/bazel
bazelrc=$XLA_BISECT_OUT/bazelrc
report=$XLA_BISECT_REPORT
export BAZELISK_HOME="${BAZELISK_HOME:-$XLA_BISECT_CACHE/bazelisk}"

stop() {
    echo "$1" >"$report/problem"
    echo "xla-bisect: $2" >&2
    exit 1
}

run_bazel() {
    bazel --bazelrc="$bazelrc" "$@"
}

add_options() {
    section=$1
    shift
    for option; do
        printf '%s "%s"\n' "$section" "$(printf '%s' "$option" | sed 's/["\\]/\\&/g')"
    done >>"$bazelrc"
}

override() {
    add_options build "--override_repository=$1=$2" "--override_module=$1=$2"
}

write_bazelrc() {
    : >"$bazelrc"
    add_options startup "--output_base=$output_base" "--output_user_root=$XLA_BISECT_CACHE/bazel" --max_idle_secs=15
    add_options build "$@" --color=no --curses=no
    add_options build "--disk_cache=$XLA_BISECT_CACHE/disk" "--repository_cache=$XLA_BISECT_CACHE/repository"
    [ -z "$remote_cache" ] || add_options build "--remote_cache=$remote_cache"
    [ "${XLA_BISECT_TRUSTED:-0}" = 1 ] || add_options build --remote_upload_local_results=false
    [ "$preset" = xla ] || override xla "$XLA_DIR"
    [ -z "$dependency" ] || override "$dependency" "$DEPENDENCY_DIR"
}

command -v bazel >/dev/null || stop no-bazel "bazel is not on the PATH"
[ "$preset" != xla ] || cd "$XLA_DIR" || exit
sh -c "$configure" || exit 1
write_bazelrc "$@"
trap 'run_bazel shutdown >/dev/null 2>&1' EXIT
set -f
run_bazel build --nobuild "--build_event_json_file=$report/analysis.json" -- $targets || exit
run_bazel build "--build_event_json_file=$report/build.json" -- $targets

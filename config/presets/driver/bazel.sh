# Running Bazel with the trial's options and caches.
bazelrc=$XLA_BISECT_OUT/bazelrc
external=$XLA_BISECT_OUT/bazel/external
export BAZELISK_HOME="${BAZELISK_HOME:-$XLA_BISECT_CACHE/bazelisk}"

run_bazel() {
    bazel --bazelrc="$bazelrc" "$@"
}

shut_down_on_exit() {
    trap 'run_bazel shutdown >/dev/null 2>&1' EXIT
    trap 'exit 143' HUP INT TERM
}

# Usage: build NAME TARGETS OPTION... Keeps the events in NAME.json. TARGETS is split at spaces, but never globbed.
build() (
    events=$report/$1.json
    patterns=$2
    shift 2
    set -f
    run_bazel build --build_event_json_file="$events" --nobuild_event_json_file_path_conversion "$@" -- $patterns
)

# Usage: add_options SECTION OPTION... Each line of an argument is an option.
add_options() {
    section=$1
    shift
    printf '%s\n' "$@" | sed "s/[\"\\\\]/\\\\&/g; s/.*/$section \"&\"/" >>"$bazelrc"
}

drop_option() {
    kept=$(grep -vF -e "$1" "$bazelrc")
    printf '%s\n' "$kept" >"$bazelrc"
}

# Tests can pass this file to Bazel too, and get the same XLA and the same outputs.
write_bazelrc() {
    : >"$bazelrc"
    add_options startup "--output_base=$XLA_BISECT_OUT/bazel" "--output_user_root=$XLA_BISECT_CACHE/bazel"
    # Ends a server whose client was killed before it could ask for that.
    add_options startup --max_idle_secs=30
    [ -z "$options" ] || add_options build "$options"
    # The log shows that the tests ran, so no filter of the workspace may drop them.
    add_options build:named_tests --build_tag_filters= --test_tag_filters= --test_size_filters= $test_options
    add_options build "--disk_cache=$XLA_BISECT_CACHE/disk" "--repository_cache=$XLA_BISECT_CACHE/repository"
    add_options build "$@" --color=no --curses=no
    [ -z "$remote_cache" ] || add_options build "--remote_cache=$remote_cache"
    [ "${XLA_BISECT_TRUSTED:-}" = 1 ] || add_options build --remote_upload_local_results=false
    [ "${XLA_BISECT_FRESH:-}" != 1 ] || add_options build --disk_cache= --noremote_accept_cached
    # Newer Bazels keep whole unpacked repositories in that cache, which is trimmed file by file.
    [ "$version" -lt 803 ] || add_options build --repo_contents_cache=
}

# Usage: use_bazel VERSIONS. Has Bazelisk run the first of them in XLA's checkout. With none, XLA's own version stays.
use_bazel() {
    [ -z "$1" ] || echo "$1" | head -n 1 >"$XLA_DIR/.bazelversion"
}

# Sets `version`: 803 for Bazel 8.3.
find_version() {
    logged version bazel --version || stop_at no-start version
    set -- $(sed -n 's/^bazel \([0-9][0-9]*\)\.\([0-9][0-9]*\).*/\1 \2/p' "$report/version.log") 0 0
    version=$(($1 * 100 + $2))
}

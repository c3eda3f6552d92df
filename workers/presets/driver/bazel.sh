# Running Bazel with the trial's options and caches.
bazelrc=$XLA_BISECT_OUT/bazelrc
external=$XLA_BISECT_OUT/bazel/external
export BAZELISK_HOME="${BAZELISK_HOME:-$XLA_BISECT_CACHE/bazelisk}"
# The remote cache's key. It leaves the environment, which Bazel shows to the rules that fetch repositories.
remote_header=${REMOTE_CACHE_HEADER:-}
unset REMOTE_CACHE_HEADER

enter_workspace() {
    [ "$workspace" != xla ] || folder=$XLA_DIR
    cd "$folder" || stop wrong-project "there is no $folder"
}

# Usage: run_bazel COMMAND ARGUMENT... The key goes in on standard input, so that no command line or file holds it.
run_bazel() {
    if [ -z "$remote_header" ]; then
        bazel --bazelrc="$bazelrc" "$@"
        return
    fi
    echo 'import /dev/stdin' >"$XLA_BISECT_OUT/stdin.bazelrc"
    bazel_command=$1
    shift
    option_lines build "--remote_header=$remote_header" |
        bazel --bazelrc="$bazelrc" --bazelrc="$XLA_BISECT_OUT/stdin.bazelrc" "$bazel_command" --noannounce_rc "$@"
}

# Bazel would quote a malformed header in its complaint.
check_remote_header() {
    case $remote_header in
    '') return ;;
    *[[:cntrl:]]*) ;;
    *=*) case ${remote_header%%=*} in '' | *[!A-Za-z0-9_.-]*) ;; *) return ;; esac ;;
    esac
    stop bad-header "REMOTE_CACHE_HEADER is not one line of NAME=VALUE"
}

# Usage: build NAME TARGETS OPTION... Keeps the events in NAME.json. TARGETS is split at spaces, but never globbed.
build() (
    events=$report/$1.json
    patterns=$2
    shift 2
    set -f
    # The events quote Bazel's options and environment, so they reach the disk only through a filter.
    pipe=$report/events.pipe
    mkfifo "$pipe" || stop no-start "no named pipe can be made in $report"
    without_secrets <"$pipe" >"$events" &
    # Held open meanwhile, so that the filter also ends if Bazel never opens it.
    exec 3>"$pipe"
    # shellcheck disable=SC2086
    run_bazel build --build_event_json_file="$pipe" --nobuild_event_json_file_path_conversion "$@" -- $patterns 3>&-
    status=$?
    exec 3>&-
    wait
    rm -f "$pipe"
    exit "$status"
)

without_secrets() {
    LC_ALL=C sed -E '/^\{"id":\{"(un)?structuredCommandLine"/d; s/--remote_header([^"\\]|\\.)*/--remote_header/g'
}

# Usage: add_options SECTION OPTION... Each line of an argument is an option.
add_options() {
    option_lines "$@" >>"$bazelrc"
}

option_lines() {
    section=$1
    shift
    printf '%s\n' "$@" | sed "s/[\"\\\\]/\\\\&/g; s/.*/$section \"&\"/"
}

drop_option() {
    kept=$(grep -vF -e "$1" "$bazelrc")
    printf '%s\n' "$kept" >"$bazelrc"
}

# Tests can pass this file to Bazel too, and get the same XLA and the same outputs.
write_bazelrc() {
    : >"$share_file"
    {
        option_lines startup "$(server_options)"
        option_lines try-import "$share_file"
        # The log shows that the tests ran, so no filter of the workspace may drop them.
        # shellcheck disable=SC2086
        option_lines build:named_tests --build_tag_filters= --test_tag_filters= --test_size_filters= $test_options
        option_lines build "$(build_options "$@")"
    } >"$bazelrc"
}

# Usage: build_options FLAG... Prints one option a line. A later one overrules an earlier.
build_options() {
    [ -z "$options" ] || printf '%s\n' "$options"
    printf '%s\n' "--disk_cache=$XLA_BISECT_CACHE/disk" "--repository_cache=$XLA_BISECT_CACHE/repository"
    printf '%s\n' "$@" --color=no --curses=no
    # The project's own file of events may be in a folder that only its CI has. In any form it would quote the key.
    echo --build_event_json_file=
    [ -z "$remote_header" ] || printf '%s\n' --build_event_text_file= --build_event_binary_file=
    [ -z "$remote_cache" ] || printf '%s\n' "--remote_cache=$remote_cache"
    [ "${XLA_BISECT_TRUSTED:-}" = 1 ] || echo --remote_upload_local_results=false
    [ "${XLA_BISECT_FRESH:-}" != 1 ] || printf '%s\n' --disk_cache= --noremote_accept_cached
    # Newer Bazels keep whole unpacked repositories in that cache, which is trimmed file by file.
    [ "$version" -lt 803 ] || echo --repo_contents_cache=
}

# Usage: use_bazel VERSIONS. Has Bazelisk run the first of them in XLA's checkout. With none, XLA's own version stays.
use_bazel() {
    [ -z "$1" ] || echo "$1" | head -n 1 >"$XLA_DIR/.bazelversion"
}

# A kept server's version is known, unless this commit asks Bazelisk for another.
find_version() {
    asked=$(cat .bazelversion .bazeliskrc tools/bazel 2>/dev/null | cksum)
    heard="$XLA_BISECT_OUT/version $asked"
    if server_is_kept && [ -e "$heard" ]; then
        tee "$report/version.log" <"$heard"
    else
        logged version bazel --version || stop_at no-start version
        cp "$report/version.log" "$heard"
    fi
    read_version
}

# Sets `version` from what `find_version` heard: 803 for Bazel 8.3, and 0 for one that does not say.
read_version() {
    # shellcheck disable=SC2046
    set -- $(sed -n 's/^bazel \([0-9][0-9]*\)\.\([0-9][0-9]*\).*/\1 \2/p' "$report/version.log") 0 0
    version=$(($1 * 100 + $2))
}

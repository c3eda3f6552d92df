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

# Where the worker keeps the server warm for the next step, it also ends it.
shut_down_on_exit() {
    [ -n "${XLA_BISECT_WARM:-}" ] || trap 'bazel --bazelrc="$bazelrc" shutdown >/dev/null 2>&1' EXIT
    trap 'exit 143' HUP INT TERM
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
    : >"$bazelrc"
    : >"$share_file"
    add_options startup "--output_base=$XLA_BISECT_OUT/bazel" "--output_user_root=$XLA_BISECT_CACHE/bazel"
    # Ends a server whose client was killed before it could ask for that.
    add_options startup "--max_idle_secs=$([ -n "${XLA_BISECT_WARM:-}" ] && echo 1800 || echo 30)"
    # The server's java.log would quote the options and the environment of every command, secrets included.
    add_options startup --host_jvm_args=-Djava.util.logging.config.file=/dev/null
    # With few cores, Java's optimising compiler takes more time from the analysis than it gives back.
    [ "$(nproc)" -gt 4 ] || add_options startup --host_jvm_args=-XX:TieredStopAtLevel=1
    # Bazel 6's Java would make new classes for each place that joins strings, which takes a tenth of its start.
    [ "$version" -ge 700 ] || add_options startup --host_jvm_args=-Djava.lang.invoke.stringConcat=BC_SB
    # Java would otherwise stop for a full collection several times while Bazel's classes load.
    add_options startup --host_jvm_args=-XX:MetaspaceSize=128m
    add_options try-import "$share_file"
    [ -z "$options" ] || add_options build "$options"
    # The log shows that the tests ran, so no filter of the workspace may drop them.
    # shellcheck disable=SC2086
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

find_version() {
    logged version bazel --version || stop_at no-start version
    read_version
}

# Sets `version` from what `find_version` heard: 803 for Bazel 8.3, and 0 for one that does not say.
read_version() {
    # shellcheck disable=SC2046
    set -- $(sed -n 's/^bazel \([0-9][0-9]*\)\.\([0-9][0-9]*\).*/\1 \2/p' "$report/version.log") 0 0
    version=$(($1 * 100 + $2))
}

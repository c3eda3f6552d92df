# build_command puts its settings above this line, and Bazel's flags in "$@".
# workers/run/bazel.py reads what this script leaves in $XLA_BISECT_REPORT.
report=$XLA_BISECT_REPORT
bazelrc=$XLA_BISECT_OUT/bazelrc
external=$XLA_BISECT_OUT/bazel/external
export BAZELISK_HOME="${BAZELISK_HOME:-$XLA_BISECT_CACHE/bazelisk}"

stop() {
    echo "$1" >"$report/problem"
    echo "xla-bisect: $2" >&2
    exit 1
}

skip() {
    echo "xla-bisect: $1, so this commit is skipped" >&2
    exit 125
}

# Usage: logged NAME COMMAND... Keeps the output in NAME.log, shows it, and returns the command's status.
logged() {
    log=$report/$1.log
    shift
    "$@" >"$log" 2>&1
    status=$?
    cat "$log"
    return "$status"
}

run_bazel() {
    bazel --bazelrc="$bazelrc" "$@"
}

# Usage: build_targets NAME OPTION... The targets are split at spaces, but are not patterns for the shell.
build_targets() (
    events=$report/$1.json
    shift
    set -f
    run_bazel build --build_event_json_file="$events" --nobuild_event_json_file_path_conversion "$@" -- $targets
)

add_options() {
    section=$1
    shift
    for option; do
        printf '%s "%s"\n' "$section" "$(printf '%s' "$option" | sed 's/["\\]/\\&/g')"
    done >>"$bazelrc"
}

# Tests can pass this file to Bazel too, and get the same XLA and the same outputs.
write_bazelrc() {
    : >"$bazelrc"
    add_options startup "--output_base=$XLA_BISECT_OUT/bazel" "--output_user_root=$XLA_BISECT_CACHE/bazel"
    # Ends a server whose client was killed before it could ask for that.
    add_options startup --max_idle_secs=30
    add_options build "--disk_cache=$XLA_BISECT_CACHE/disk" "--repository_cache=$XLA_BISECT_CACHE/repository"
    add_options build "$@" --color=no --curses=no
    [ -z "$remote_cache" ] || add_options build "--remote_cache=$remote_cache"
    [ "${XLA_BISECT_TRUSTED:-}" = 1 ] || add_options build --remote_upload_local_results=false
    [ "${XLA_BISECT_FRESH:-}" != 1 ] || add_options build --disk_cache= --noremote_accept_cached
    # Newer Bazels keep whole unpacked repositories in that cache, which is trimmed file by file.
    [ "$version" -lt 803 ] || add_options build --repo_contents_cache=
}

# 803 for Bazel 8.3.
find_version() {
    logged version bazel --version || stop no-start "Bazel could not be downloaded or started"
    set -- $(sed -n 's/^bazel \([0-9][0-9]*\)\.\([0-9][0-9]*\).*/\1 \2/p' "$report/version.log") 0 0
    version=$(($1 * 100 + $2))
}

configure_workspace() {
    logged configure sh -c "$configure" && return
    case $? in
    125) skip "the configure command asked for it" ;;
    126 | 127) stop no-configure "the configure command cannot be started" ;;
    esac
    if grep -q -e 'error: unrecognized arguments' -e 'error: argument ' -e "can't open file" "$report/configure.log"; then
        [ ! -e "$accepted" ] || skip "the configure command is rejected here but accepted at other commits"
        stop bad-configure "the configure command is rejected"
    fi
    exit 1
}

# Usage: for_each_override FUNCTION. Calls it with each repository's name and folder.
for_each_override() {
    [ "$preset" = xla ] || "$1" xla "$XLA_DIR"
    [ -z "$dependency" ] || "$1" "$dependency" "$DEPENDENCY_DIR"
}

# WORKSPACE obeys one flag and Bzlmod the other. Either may ignore a flag, or a wrong name, without a word.
override() {
    add_options build "--override_repository=$1=$2" "--override_module=$1=$2"
    [ -e "$2/WORKSPACE" ] || [ -e "$2/WORKSPACE.bazel" ] || [ -e "$2/MODULE.bazel" ] || : >"$2/WORKSPACE"
    override_canonical_names "$@"
    links_to "$2" | while read -r link; do rm "$link"; done
}

# A repository made by a module extension answers only to its long name, such as xla++llvm+llvm-raw.
override_canonical_names() {
    for repository in "$external"/*[+~]"$1"; do
        option=--override_repository=${repository##*/}=
        if [ -d "$repository" ] && ! grep -qF -e "$option" "$bazelrc"; then add_options build "$option$2"; fi
    done
}

# Newer Bazels refuse the flag that does not apply.
adapt_override() {
    ! grep -qE "nonexistent module\(s\):.* $1(,|\$)" "$report/analysis.log" || drop_option "--override_module=$1="
    ! grep -qF "no repository visible as '@$1'" "$report/analysis.log" || drop_option "--override_repository=$1="
    override_canonical_names "$@"
}

drop_option() {
    kept=$(grep -vF -e "$1" "$bazelrc")
    printf '%s\n' "$kept" >"$bazelrc"
}

# Each further round adds or drops an option. Only the last is shown, or the others' errors would pass for the failure.
analyse() {
    echo "xla-bisect: fetching and analysing $targets"
    tried=
    while [ "$tried" != "$(cat "$bazelrc")" ]; do
        tried=$(cat "$bazelrc")
        build_targets analysis --nobuild >"$report/analysis.log" 2>&1
        analysis=$?
        for_each_override adapt_override
    done
    cat "$report/analysis.log"
}

# Bazel links a repository when it first needs it. Old links are removed, so a link proves use by this build.
links_to() {
    for repository in "$external"/*; do
        if [ -L "$repository" ] && [ "$repository" -ef "$1" ]; then echo "$repository"; fi
    done
}

other_copies_of_xla() {
    for repository in "$external"/*; do
        if [ -d "$repository/xla/pjrt" ] && ! [ "$repository" -ef "$XLA_DIR" ]; then echo "$repository"; fi
    done
}

# A failed analysis may not have got as far as the candidate, which is no fault of the override.
check_overrides() {
    if [ "$preset" != xla ] && [ -z "$(links_to "$XLA_DIR")" ]; then
        if [ "$analysis" = 0 ] || [ -n "$(other_copies_of_xla)" ] ||
            grep -q 'Error downloading .*/xla/archive/' "$report/analysis.log"; then
            stop xla-ignored "Bazel ignored the override of @xla"
        fi
    fi
    if [ -n "$dependency" ] && [ "$analysis" = 0 ] && [ -z "$(links_to "$DEPENDENCY_DIR")" ]; then
        stop dependency-ignored "Bazel ignored the override of @$dependency"
    fi
}

command -v bazel >/dev/null || stop no-bazel "bazel is not on the PATH"
[ "$preset" != xla ] || cd "$XLA_DIR" || exit 1
rm -f "$XLA_BISECT_OUT/build-events.json"
# This file exists once some commit has accepted these settings, which tells a typo from a commit that differs.
mkdir -p "$XLA_BISECT_CACHE/accepted"
accepted=$XLA_BISECT_CACHE/accepted/$(printf '%s\n' "$preset" "$targets" "$configure" "$@" | cksum | tr -cd 0-9)

configure_workspace
find_version
write_bazelrc "$@"
for_each_override override
other_copies_of_xla | while read -r copy; do rm -rf "$copy"; done

trap 'run_bazel shutdown >/dev/null 2>&1' EXIT
trap 'exit 143' HUP INT TERM
analyse
if [ "$analysis" = 2 ]; then
    [ ! -e "$accepted" ] || skip "Bazel rejects flags here that it accepts at other commits"
    exit 2
fi
check_overrides
[ "$analysis" -gt 1 ] || : >"$accepted"
[ "$analysis" = 0 ] || exit "$analysis"

build_targets build || exit
cp "$report/build.json" "$XLA_BISECT_OUT/build-events.json"

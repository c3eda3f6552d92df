# Building only what $XLA_BISECT_SCOPE asks for. Each function ends the step, or returns if this commit has no such part.

# Usage: build_owners MNEMONICS OPTION... Builds the targets that own the failed actions, if the analysed graph has them.
build_owners() {
    [ -n "${XLA_BISECT_TARGETS:-}${XLA_BISECT_FILES:-}" ] || return 0
    owners=$(
        run_bazel aquery --keep_going --output=text --noinclude_commandline --noinclude_artifacts \
            "mnemonic('$1', deps($(query_of_targets)))" 2>"$report/query.log" | awk "$find_owners"
    )
    shift
    [ -z "$owners" ] || build_part "$owners" "$@"
}

# The preset's target patterns in the query language, where a leading minus subtracts too.
query_of_targets() (
    set -f
    query='set()'
    for pattern in $targets; do
        case $pattern in
        -*) query="$query - '${pattern#-}'" ;;
        *) query="$query + '$pattern'" ;;
        esac
    done
    echo "$query"
)

# Builds those of the named tests that exist, and lists them for the test step.
build_tests() {
    named=$(named_tests)
    [ -n "$named" ] || return 0
    build query "$named" --nobuild --keep_going --config=named_tests >"$report/query.log" 2>&1
    tests=$(for label in $named; do grep -qF "Skipping '$label': no such " "$report/query.log" || echo "$label"; done)
    [ -n "$tests" ] || return 0
    echo "$tests" >"$report/tests"
    build_part "$tests" --config=named_tests
}

# Usage: build_part TARGETS OPTION... No tag filter may drop one of them, or the build would pass with nothing built.
build_part() {
    # shellcheck disable=SC2086
    echo "xla-bisect: building only" $1
    build build "$@" --keep_going --build_tag_filters= || exit
    passed built
    exit 0
}

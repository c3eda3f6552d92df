# How a step ends early, and what it leaves in $XLA_BISECT_REPORT for the worker to read.
report=$XLA_BISECT_REPORT

# Usage: stop PROBLEM LINE. Ends the step for a reason that needs a person; LINE is quoted to them with the remedy.
stop() {
    printf '%s\n' "$1" "$2" >"$report/problem"
    printf 'xla-bisect: %s\n' "$2" >&2
    exit 1
}

# Usage: stop_at PROBLEM NAME. Stops, quoting the first error in NAME.log, or else its last line.
stop_at() {
    stop "$1" "$(line_of "$2" '^ERROR' || tail -n 1 "$report/$2.log")"
}

skip() {
    printf 'xla-bisect: %s, so this commit is skipped\n' "$1" >&2
    exit 125
}

# Usage: recall SETTING... Finds how far other commits got on this machine with these settings and tools, which tells a
# broken set-up from a commit that breaks the build. The worker reads that from NAME-before in the report.
recall() {
    mkdir -p "$XLA_BISECT_CACHE/accepted"
    accepted=$XLA_BISECT_CACHE/accepted/$({
        printf '%s\n' "$@"
        env | grep -E '^(CC=|CXX=|CLANG_|CUDA_COMPUTE_|CUDA_MAJOR_|GCC_|HERMETIC_|TF_|USE_BAZEL_|XLA_TARGET=)' | sort
        for tool in clang gcc python3; do command -v "$tool"; done
    } | cksum | tr -cd 0-9)
    for stage in analysed built; do
        [ ! -e "$accepted.$stage" ] || : >"$report/$stage-before"
    done
}

passed() {
    : >"$accepted.$1"
}

# Usage: reject PROBLEM LINE. Settings that another commit accepted hold no typo, so only this commit is given up.
reject() {
    [ ! -e "$accepted" ] || skip "other commits accept these settings and this one does not ($2)"
    stop "$@"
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

# Usage: line_of NAME PATTERN. Prints the first line of NAME.log that matches, and fails if there is none.
line_of() {
    grep -a -m 1 -E -e "$2" "$report/$1.log"
}

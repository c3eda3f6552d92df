# How a step ends early, and what it leaves in $XLA_BISECT_REPORT for the worker to read.
report=$XLA_BISECT_REPORT

# Usage: stop PROBLEM LINE. Ends the step for a reason that needs a person; LINE is quoted to them with the remedy.
stop() {
    printf '%s\n' "$1" "$2" >"$report/problem"
    printf 'xla-bisect: %s\n' "$2" >&2
    exit 1
}

skip() {
    printf 'xla-bisect: %s, so this commit is skipped\n' "$1" >&2
    exit 125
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

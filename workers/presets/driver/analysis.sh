# What every scope does first: configure, then fetch and analyse the preset's own targets.

configure_workspace() {
    [ -n "$configure" ] || return 0
    logged configure sh -c "$configure" && return
    case $? in
    125) skip "the configure command asked for it" ;;
    126 | 127) stop_at no-configure configure ;;
    esac
    ! line=$(line_of configure "error: unrecognized arguments|error: argument |can't open file") ||
        reject bad-configure "$line"
    exit 1
}

# Sets `analysis` to Bazel's exit code. Only the last round is shown, or the others' errors would pass for the failure.
analyse() {
    echo "xla-bisect: fetching and analysing $targets"
    # Nobody reads a profile or the progress. By default Bazel starts 200 threads each time, to look for changed files.
    thrift=--noshow_progress
    [ "$version" -lt 600 ] || thrift="$thrift --nogenerate_json_trace_profile --experimental_fsvc_threads=8"
    copies=$(find_copies)
    renew_copies may_have_changed
    analyse_until_overrides_fit
    if renew_copies was_fetched_again; then analyse_until_overrides_fit; fi
    cat "$report/analysis.log"
}

# Each further round adds or drops an option of an override.
analyse_until_overrides_fit() {
    tried=
    while current=$(cat "$bazelrc") && [ "$current" != "$tried" ]; do
        tried=$current
        analyse_once >"$report/analysis.log" 2>&1
        analysis=$?
        for_each_override adapt_override
    done
}

# Events are slow to start, so they are written only if they will be read: by a build that follows, or for the count
# of targets, where the workspace switches off the line that gives it.
# shellcheck disable=SC2086
analyse_once() (
    set -f
    if [ "$scope" = analysis ]; then
        run_bazel build --nobuild $thrift -- $targets || exit
        [ -z "$(targets_in_log)" ] || exit 0
    fi
    build analysis "$targets" --nobuild $thrift
)

targets_in_log() {
    sed -n 's/^INFO: Found \([0-9][0-9]*\) target.*/\1/p' "$report/analysis.log" | tail -n 1
}

# Tag filters drop even a target that is named outright, and Bazel then succeeds.
targets_were_dropped() {
    if grep -qs '"started":' "$report/analysis.json"; then
        kept=$(grep -c '"configured":' "$report/analysis.json")
    else
        kept=$(targets_in_log)
    fi
    named=$(echo "$targets" | tr ' ' '\n' | sort -u | grep -cvE '^$|\.\.\.|:(all|all-targets|\*)$')
    case " $targets" in *" -"*) named=0 ;; esac
    [ -n "$kept" ] && { [ "$kept" = 0 ] || [ "$kept" -lt "$named" ]; }
}

# Ends the step unless the analysis passed, on the commits under trial and with something to build.
check_analysis() {
    if [ "$analysis" = 2 ] && ! line_of analysis "$option_did_not_load" >/dev/null; then
        reject bad-flags "$(line_of analysis '^(ERROR:|FATAL:|\[FATAL )')"
    fi
    if [ "$analysis" = 0 ] && targets_were_dropped; then
        reject no-targets "$(line_of analysis 'Found [0-9]+ ' || echo "$targets")"
    fi
    check_overrides
    [ "$analysis" -gt 1 ] || : >"$accepted"
    [ "$analysis" != 0 ] || return 0
    ! server_remembers_failure || : >"$report/remembered"
    exit "$analysis"
}

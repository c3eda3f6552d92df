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

# Sets `analysis` to Bazel's exit code. Each further round adds or drops an option of an override. Only the last is
# shown, or the others' errors would pass for the failure.
analyse() {
    echo "xla-bisect: fetching and analysing $targets"
    # Nobody reads a profile or the progress. By default Bazel starts 200 threads each time, to look for changed files.
    thrift=--noshow_progress
    [ "$version" -lt 600 ] || thrift="$thrift --nogenerate_json_trace_profile --experimental_fsvc_threads=8"
    tried=
    while [ "$tried" != "$(cat "$bazelrc")" ]; do
        tried=$(cat "$bazelrc")
        # shellcheck disable=SC2086
        build analysis "$targets" --nobuild $thrift >"$report/analysis.log" 2>&1
        analysis=$?
        for_each_override adapt_override
    done
    cat "$report/analysis.log"
}

# Tag filters drop even a target that is named outright, and Bazel then succeeds. The count comes from its events,
# since a workspace can switch off the line that gives it.
targets_were_dropped() {
    grep -qs '"started":' "$report/analysis.json" || return 1
    found=$(grep -c '"configured":' "$report/analysis.json")
    named=$(echo "$targets" | tr ' ' '\n' | sort -u | grep -cvE '^$|\.\.\.|:(all|all-targets|\*)$')
    case " $targets" in *" -"*) named=0 ;; esac
    [ "$found" = 0 ] || [ "$found" -lt "$named" ]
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
    [ "$analysis" = 0 ] || exit "$analysis"
}

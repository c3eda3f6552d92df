# Telling Bazel how much of the machine is this step's. These options are in no action's key, so outputs stay warm.
share_file=$XLA_BISECT_OUT/share.bazelrc

# Comes after the analysis, whose events show what the project has chosen by itself.
tell_share() {
    cpus=${XLA_BISECT_CPUS:-${SLURM_CPUS_ON_NODE:-}}
    memory=${XLA_BISECT_MEMORY_MB:-${SLURM_MEM_PER_NODE:-$((${SLURM_MEM_PER_CPU:-0} * ${cpus:-0}))}}
    read_version
    {
        limit_resource cpu cpu "${cpus:-0}"
        # Actions get two thirds, as they do of a whole machine. The rest is for Bazel's server.
        limit_resource memory ram "$((memory * 2 / 3))"
    } >"$share_file"
}

# Usage: limit_resource NAME OLD_NAME AMOUNT. Bazel 7.1 brought one flag in place of two, and prefers it to them.
limit_resource() {
    [ "$3" -gt 0 ] && [ "$version" != 0 ] || return 0
    ! project_chose "--local_$2_resources|--local_resources(=|.u003d)$1" || return 0
    if [ "$version" -lt 701 ]; then
        option_lines build "--local_$2_resources=$3"
    else
        option_lines build "--local_resources=$1=$3"
    fi
}

# Usage: project_chose PATTERN. Looks at the options that the analysis really had, from every bazelrc and `--config`.
project_chose() {
    grep -s '^{"id":{"optionsParsed"' "$report/analysis.json" | grep -qE -e "$1"
}

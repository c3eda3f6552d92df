# Runs the step's command, $1, as one task of a job. The command's output goes to standard output. Standard error
# carries only what this script and Slurm say, because srun's exit code tells too little: it is 0 after a lost node.
say() { echo "xla-bisect task ${SLURM_PROCID:-0}: $*" >&2; }

say "started on ${SLURMD_NODENAME:-?} of ${SLURM_STEP_NUM_TASKS:-1}"
# A sign of life tells a command that hangs from a node that does. CONT comes after the job was suspended.
(
    trap 'say resumed' CONT
    while sleep 1 2>/dev/null; do say alive; done
) >/dev/null &
(
    # The step's variables travel under other names, so that they reach neither srun nor the container's runtime.
    for xla_bisect_name in $XLA_BISECT_NAMES; do
        eval "export $xla_bisect_name=\"\$XLA_BISECT_SET_$xla_bisect_name\""
        unset "XLA_BISECT_SET_$xla_bisect_name"
    done
    exec /bin/sh -c "$1"
) 2>&1
code=$?
kill $! 2>/dev/null
say "exit $code"
# The pause lets this task's output and exit code reach srun first. Slurm kills the job as soon as one task fails,
# and its notice from another node would read as someone's scancel. The other tasks show meanwhile that they are alive.
[ "$code" = 0 ] || [ "${SLURM_STEP_NUM_TASKS:-1}" = 1 ] || sleep 3 2>/dev/null
exit $code

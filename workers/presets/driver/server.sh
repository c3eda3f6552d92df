# Bazel's server: how it starts, what it remembers, and when it ends.

# Prints its startup options, one a line. Large pages are not among them: a virtual machine may hand its free ones
# back to the host, and getting them again costs more than they save.
server_options() {
    printf '%s\n' "--output_base=$XLA_BISECT_OUT/bazel" "--output_user_root=$XLA_BISECT_CACHE/bazel"
    # Ends a server whose client was killed before it could ask for that.
    if [ -n "${XLA_BISECT_WARM:-}" ]; then echo --max_idle_secs=1800; else echo --max_idle_secs=30; fi
    # The server's java.log would quote the options and the environment of every command, secrets included.
    java_options -Djava.util.logging.config.file=/dev/null
    [ "$(nproc)" -gt 4 ] || compile_quickly
    # Java would otherwise stop for a full collection several times while Bazel's classes load.
    java_options -XX:MetaspaceSize=128m
    # New objects start in a small space, which grows with the heap. Reusing it is cheaper than clearing fresh pages.
    java_options -XX:NewSize=32m
    # Java would time the loading of each class, for tools such as jstat.
    java_options -XX:-UsePerfData
    [ "$version" -ge 700 ] || tune_java_11
}

# With few cores, Java's optimising compiler takes more time from the analysis than it gives back, so only the quick one
# runs. In Java 11 that one also obeys the limits on inlining. These shorten a start; lower ones slow a large analysis.
compile_quickly() {
    java_options -XX:TieredStopAtLevel=1 -XX:MaxInlineSize=20 -XX:MaxInlineLevel=3
}

# For the Java that Bazel 6 brings. A later one needs none of this, and is told to ignore what it does not know.
tune_java_11() {
    java_options -XX:+IgnoreUnrecognizedVMOptions -XX:+UnlockExperimentalVMOptions
    # It would make new classes for each place that joins strings.
    java_options -Djava.lang.invoke.stringConcat=BC_SB
    # Its table of names does not grow, and is far too small for Bazel.
    java_options -XX:SymbolTableSize=300007
    # It would stop all threads whenever a lock first passes from one thread to another.
    java_options -XX:-UseBiasedLocking
}

java_options() {
    printf -- '--host_jvm_args=%s\n' "$@"
}

# Whether an earlier step of this bisection left it running.
server_is_kept() {
    [ "${XLA_BISECT_WARM:-}" = kept ]
}

# A server keeps all that it has worked out from files, errors too. Only a repository that failed is fetched again.
# The config's own `configure` may write other files each time.
server_remembers_failure() {
    [ -z "$own_configure" ] || return 1
    [ -n "${XLA_BISECT_WARM:-}" ] && [ -e "$XLA_BISECT_OUT/bazel/server/server.pid.txt" ] || return 1
    ! line_of analysis '[Ff]etch|[Dd]ownload|module extension' >/dev/null
}

shut_down() {
    bazel --bazelrc="$bazelrc" shutdown >/dev/null 2>&1
}

# Where the worker keeps the server warm for the next step, it also ends it.
shut_down_on_exit() {
    [ -n "${XLA_BISECT_WARM:-}" ] || trap shut_down EXIT
    trap 'exit 143' HUP INT TERM
}

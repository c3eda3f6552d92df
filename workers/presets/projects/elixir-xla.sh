# elixir-nx/xla, as its Makefile builds it, with the options that lib/xla.ex has for $XLA_TARGET. No Elixir is needed.
prepare() {
    require_file extension/BUILD
    require_file lib/xla.ex
    rm -rf "$XLA_DIR/xla/extension"
    ln -s "$PWD/extension" "$XLA_DIR/xla/extension"
    use_bazel "$(cat builds/*Dockerfile 2>/dev/null | sed -n 's/^ENV USE_BAZEL_VERSION[ =]//p')"

    options=$(
        printf '%s\n' --define=framework_shared_object=false --compilation_mode=opt
        options_for "${XLA_TARGET:-cuda12}"
        ! grep -q -e --action_env=HOME lib/xla.ex || echo "--action_env=HOME=$HOME"
    )
}

# Prints the literal options in `make_env`: those outside its `case`, and those in the clauses that match the target.
options_for() {
    sed -n '/def make_env/,$p' lib/xla.ex | awk -v target="$1" '
        / ->$/ { split($0, quoted, "\""); wanted = /<> _/ ? index(target, quoted[2]) == 1 : quoted[2] == target }
        /^ *bazel_build_flags_/ { wanted = 1 }
        wanted && /^ *\[?("|~s\/)--/ && !/#\{/ { print }
    ' | sed -E 's/^ *\[?("|~s\/)//; s/["\/]\]?,?$//; s/"//g; s/(--[a-z_]+) ([^-])/\1=\2/g' | tr ' ' '\n'
}

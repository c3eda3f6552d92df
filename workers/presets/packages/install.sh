# Makes $environment.clean with the requirements in "$@", at the versions in $pins whatever the packages declare.
# Only wheels are taken, so no package's code runs here. Exits 125 if there is no such environment.
scratch=$XLA_BISECT_OUT/installing
log=$scratch/log
rm -rf "$scratch" "$XLA_BISECT_OUT/source"
mkdir -p "$scratch" || exit 1
printf '%s\n' "$pins" >"$scratch/pins.txt"

uv() {
    # shellcheck disable=SC2086
    "$XLA_BISECT_UV" --no-config --system-certs --color never "$@" $downloads >"$log" 2>&1
}

cannot_install() {
    echo "Cannot install: $1"
    exit 125
}

# A checkout of the package takes the place of its wheel. Only the module is shown, as other folders may hide packages.
if [ -n "$CONSUMER_DIR" ]; then
    mkdir "$XLA_BISECT_OUT/source"
    for path in "$module" "$module.py" "src/$module" "src/$module.py"; do
        [ ! -e "$CONSUMER_DIR/$path" ] || ln -sf "$CONSUMER_DIR/$path" "$XLA_BISECT_OUT/source/"
    done
    [ -n "$(ls "$XLA_BISECT_OUT/source")" ] || cannot_install "this commit has no module $module"
fi

installed() {
    cp "$environment.json" "$XLA_BISECT_REPORT/installed.json" && echo "$key" >"$environment.key"
    exit
}

[ ! -d "$environment.clean" ] || installed

# Sets $wheel to the project's wheel for the new environment, building it once for each commit and Python.
build_project() {
    built=$XLA_BISECT_OUT/wheels/$PROJECT_COMMIT-$("$scratch/env/bin/python" -c 'import sys; print(sys.version_info[1])')
    if ! ls "$built"/*.whl >/dev/null 2>&1 && ! uv build --wheel --python "$scratch/env" -o "$built" "$PROJECT_DIR"; then
        grep -qE 'Failed to (fetch|download)|error sending request' "$log" && cat "$log" && exit 1
        first_reason="the project does not build: $(tail -n 20 "$log" | tr -s ' \n' '  ')"
        return 1
    fi
    wheel=$(ls "$built"/*.whl)
}

# Usage: install_with PYTHON ARGUMENT... Exits on success, and on a fault that no other Python would mend.
install_with() {
    python=$1
    shift
    if ! uv venv --clear --no-project --relocatable --python "$python" "$scratch/env"; then
        grep -qiE 'interpreter|download|querying python' "$log" && return 0
        cat "$log"
        exit 1
    fi
    if [ -n "$PROJECT_DIR" ] && { [ -e "$PROJECT_DIR/pyproject.toml" ] || [ -e "$PROJECT_DIR/setup.py" ]; } && [ -n "$builds" ]; then
        build_project || return 0
        set -- "$@" "$wheel$builds"
    fi
    withdrawn=
    # shellcheck disable=SC2086
    until uv pip install --python "$scratch/env" --overrides "$scratch/pins.txt" $wheels_only \
        ${index:+--index "$index" --index-strategy unsafe-first-match} ${XLA_BISECT_NO_INDEX:+--no-index} "$@" $withdrawn; do
        if ! grep -qE 'No solution found|Failed to build' "$log"; then
            cat "$log"
            exit 1
        fi
        # A withdrawn release needs its withdrawn companions, which install only when named with their version.
        named=$(tr -s ' \n' '  ' <"$log" | grep -Eo '[A-Za-z0-9._-]+==[A-Za-z0-9.]+ was yanked' | sed 's/ .*//;q')
        case "$withdrawn " in *" $named "*) named= ;; esac
        if [ -z "$named" ]; then
            first_reason=${first_reason:-$(tr -s ' \n' '  ' <"$log" | sed 's/.*No solution found[^B]*//')}
            return 0
        fi
        withdrawn="$withdrawn $named"
    done
    cat "$log"
    # Without its extra, such as the GPU plugin, the release would be tested as something else.
    if lacking=$(grep "\`$package==.*does not have an extra named" "$log"); then
        cannot_install "${lacking#warning: }"
    fi
    finish
}

finish() {
    "$scratch/env/bin/python" -I -c "$describe" "$package" "$environment.json" "$XLA_BISECT_OUT/hook" \
        "$environment" "$bytecode" || exit 1
    # Without a pip of its own, a test's `pip install` would reach the user's.
    for name in pip pip3; do
        rm -f "$scratch/env/bin/$name"
        # shellcheck disable=SC2016
        printf '#!/bin/sh\nUV_DEFAULT_INDEX=${UV_DEFAULT_INDEX:-$PIP_INDEX_URL} exec "%s" pip "$@"\n' "$XLA_BISECT_UV" >"$scratch/env/bin/$name"
        chmod +x "$scratch/env/bin/$name"
    done
    mv "$scratch/env" "$environment.clean" || exit 1
    installed
}

# uv does not look into pyenv's versions, and their shims work only for the chosen one.
install_with_minor() {
    each=$1
    shift
    for folder in "${PYENV_ROOT:-$HOME/.pyenv}/versions/$each".*; do
        [ ! -x "$folder/bin/python" ] || each=$folder/bin/python
    done
    install_with "$each" "$@"
}

# The machine's own Python comes first, so that neighbouring releases differ in as little as possible.
install_with_any() {
    downloads=--no-python-downloads
    if [ -z "$exact_python" ]; then
        install_with python3 "$@"
        grep -v '^Using ' "$log" | grep -qE 'Python|interpreter|ABI|wheels ' || return 0
    fi
    for minor in $pythons; do
        install_with_minor "$minor" "$@"
    done
    downloads=
    install_with "${pythons%% *}" "$@"
}

wheels_only='--only-binary :all:'
# shellcheck disable=SC2086
[ -z "$before" ] || install_with_any --exclude-newer "$before" $undated "$@"
if [ -z "$before" ] || [ -z "$exact_day" ]; then install_with_any "$@"; fi
# A project's own dependencies are code that its user runs anyway, and some have no wheel.
if [ -n "$PROJECT_DIR" ]; then
    wheels_only=
    install_with_any ${before:+--exclude-newer "$before"} "$@"
fi
cannot_install "${first_reason:-there is no Python ${pythons%% *}}"

# Makes $environment with the requirements in "$@". Only wheels are taken, so no package's code runs here.
if "$environment/bin/python" -c '' 2>/dev/null; then
    touch "$environment"
    exit 0
fi
mkdir -p "${environment%/*}"
rm -rf "$environment"
# It is made aside and moved into place, since slots share the cache and a trial can be killed.
scratch=$(mktemp -d "$environment.XXXXXX") || exit 1
trap 'rm -rf "$scratch"' EXIT
log=$scratch/log

uv() {
    "$XLA_BISECT_UV" --no-config --system-certs --color never "$@" >"$log" 2>&1
}

# Usage: install_with PYTHON ARGUMENT... Exits on success, and on a fault that no other Python would mend.
install_with() {
    python=$1
    shift
    uv venv --clear --no-project --relocatable --python "$python" $downloads "$scratch/env" || return 0
    withdrawn=
    until uv pip install --python "$scratch/env" --only-binary :all: \
        ${index:+--index "$index" --index-strategy unsafe-first-match} ${XLA_BISECT_NO_INDEX:+--no-index} "$@" $withdrawn; do
        if ! grep -q 'No solution found' "$log"; then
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
    if grep -q 'does not have an extra named' "$log"; then
        echo "Cannot install: $(grep 'does not have an extra named' "$log" | sed 's/^warning: //;q')"
        exit 125
    fi
    "$scratch/env/bin/python" --version
    # Without a pip of its own, a test's `pip install` would reach the user's.
    for name in pip pip3; do
        printf '#!/bin/sh\nUV_DEFAULT_INDEX=${UV_DEFAULT_INDEX:-$PIP_INDEX_URL} exec "%s" pip "$@"\n' "$XLA_BISECT_UV" >"$scratch/env/bin/$name"
        chmod +x "$scratch/env/bin/$name"
    done
    mv -T "$scratch/env" "$environment" 2>/dev/null
    [ -d "$environment" ]
    exit
}

# The machine's own Python comes first, so that neighbouring releases differ in as little as possible.
install_with_any() {
    downloads=--no-python-downloads
    install_with python3 "$@"
    grep -v '^Using ' "$log" | grep -qE 'Python|interpreter|ABI|wheels ' || return 0
    # uv does not look into pyenv's versions, and their shims work only for the chosen one.
    for each in $pythons; do
        for folder in "${PYENV_ROOT:-$HOME/.pyenv}/versions/$each".*; do
            [ ! -x "$folder/bin/python" ] || each=$folder/bin/python
        done
        install_with "$each" "$@"
    done
    downloads=
    install_with "${pythons%% *}" "$@"
}

[ -z "$before" ] || install_with_any --exclude-newer "$before" "$@"
install_with_any "$@"
echo "Cannot install: ${first_reason:-there is no Python ${pythons%% *} or later}"
exit 125

# Enters a copy of the environment that no earlier run has changed.
changed() {
    find "$environment" -name __pycache__ -prune -o -newer "$environment.copied" -print | head -n 1
}
if [ ! -d "$environment" ] || [ ! -e "$environment.copied" ] || [ -n "$(changed)" ]; then
    rm -rf "$environment"
    cp -al "$environment.clean" "$environment" || exit 1
    # uv links its files to its cache. Those that a test might edit are copied, so that an edit reaches neither.
    (cd "$environment.clean" && find . -type f -size -1024k -exec cp -p --parents --remove-destination -t "$environment" {} +)
    touch "$environment.copied"
fi
unset PYTHONPATH PYTHONHOME PYTHONDONTWRITEBYTECODE
export VIRTUAL_ENV="$environment" PATH="$environment/bin:$PATH" PYTHONPYCACHEPREFIX="$environment.bytecode"

# Asks a release about itself. Either answer may be missing, as where the package does not use jax.
# A fork lists jax's settings, which spares a second import. XLA answers --help with its flags, and then aborts.
(
    ulimit -c 0
    python -c '
import json, os, sys, jax
if os.fork():
    os.wait()
    os.environ["XLA_FLAGS"] = "--help"
    sys.exit(jax.jit(lambda x: x + 1)(1))
os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
plain = {name: getattr(value, "value", value) for name, value in jax.config.values.items()}
settings = {name: str(int(value) if isinstance(value, bool) else value) for name, value in plain.items()
            if isinstance(value, (bool, int, float, str))}
holders = getattr(jax.config, "_value_holders", {})
unread = [name for name in settings if type(holders.get(name)).__name__.startswith("Flag")]
json.dump({"settings": settings, "unread": unread, "backend": jax.default_backend()}, open(sys.argv[1], "w"))
' "$XLA_BISECT_REPORT/settings.json"
    exit 0
) >"$XLA_BISECT_REPORT/flags.txt" 2>&1

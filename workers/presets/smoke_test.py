"""Loads a PJRT plugin and asks it for a GPU. Runs inside the build image, with only the standard library."""

import ctypes
import json
import os
import sys
from pathlib import Path
from urllib.parse import unquote, urlsplit

# Word offsets in PJRT_Api, to which later versions only append.
VERSION, ERROR_MESSAGE, PLUGIN_INITIALIZE, CLIENT_CREATE, CLIENT_DESTROY, CLIENT_DEVICES = 4, 6, 8, 15, 16, 20
# Earlier versions ordered the functions differently.
STABLE_LAYOUT = (0, 40)
WORD = ctypes.sizeof(ctypes.c_size_t)

# Every call takes its size, an extension pointer, then its own fields. Spare zeros satisfy newer, longer structs.
Arguments = ctypes.c_size_t * 32


class Api:
    def __init__(self, address: int) -> None:
        self._words = ctypes.cast(address, ctypes.POINTER(ctypes.c_size_t))
        self.version = tuple((ctypes.c_int * 2).from_address(address + VERSION * WORD))
        self.has_client = self.version >= STABLE_LAYOUT and self._words[0] > CLIENT_DEVICES * WORD

    def call(self, name: str, function: int, *fields: int) -> "list[int]":
        """The struct's own fields after the call."""
        error, results = self._invoke(function, *fields)
        if error:
            _, (_, text, length, *_) = self._invoke(ERROR_MESSAGE, error)
            sys.exit(f"ERROR: {name} failed: {ctypes.string_at(text, length).decode(errors='replace')}")
        return results

    def _invoke(self, function: int, *fields: int) -> "tuple[int, list[int]]":
        arguments = Arguments(ctypes.sizeof(Arguments), 0, *fields)
        error = ctypes.CFUNCTYPE(ctypes.c_size_t, ctypes.c_void_p)(self._words[function])(arguments)
        return error, list(arguments)[2:]


def built_libraries() -> "list[str]":
    events = Path(os.environ.get("XLA_BISECT_OUT", "."), "build-events.json")
    lines = events.read_text(encoding="utf-8").splitlines() if events.exists() else []
    sets = [json.loads(line).get("namedSetOfFiles", {}) for line in lines if "namedSetOfFiles" in line]
    paths = {unquote(urlsplit(file.get("uri", "")).path) for files in sets for file in files.get("files", [])}
    # jax's plugin comes out of the wheel that its preset installed.
    paths |= set(map(str, events.parent.glob("python/lib/*/site-packages/jax_plugins/*/xla_*_plugin.so")))
    return sorted(path for path in paths if path.endswith(".so"))


def load_api() -> Api:
    chosen = os.environ.get("PJRT_LIBRARY_PATH")
    paths = [chosen] if chosen else built_libraries()
    if not paths:
        sys.exit("ERROR: The build made no shared library; set `target` to the plugin, or PJRT_LIBRARY_PATH to it.")
    for path in paths:
        try:
            entry = getattr(ctypes.CDLL(path), "GetPjrtApi", None)
        except OSError as error:
            sys.exit(f"ERROR: The plugin does not load: {error}")
        if entry:
            entry.restype = ctypes.c_void_p
            return Api(entry() or sys.exit("ERROR: GetPjrtApi returned null."))
    sys.exit(f"ERROR: GetPjrtApi is not exported by {', '.join(Path(path).name for path in paths)}.")


def driver_gpus() -> int:
    """Asked of the driver, so that a machine without a GPU is not taken for a broken plugin."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        sys.exit(f"ERROR: No GPU is visible (CUDA_ERROR_NO_DEVICE): {error}")
    count = ctypes.c_int()
    status = driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count))
    if status or not count.value:
        sys.exit(f"ERROR: No GPU is visible (CUDA_ERROR_NO_DEVICE): the driver answered with status {status}.")
    return count.value


def plugin_gpus(api: Api) -> int:
    api.call("PJRT_Plugin_Initialize", PLUGIN_INITIALIZE)
    client = api.call("PJRT_Client_Create", CLIENT_CREATE)[6]
    count = api.call("PJRT_Client_Devices", CLIENT_DEVICES, client)[2]
    api.call("PJRT_Client_Destroy", CLIENT_DESTROY, client)
    return count or sys.exit("ERROR: The plugin lists no device, although the driver has one.")


def main() -> None:
    api = load_api()
    print(f"GetPjrtApi returned version {api.version[0]}.{api.version[1]}.", flush=True)
    print(f"The driver sees {driver_gpus()} GPU(s).", flush=True)
    if api.has_client:
        print(f"The plugin's client sees {plugin_gpus(api)} device(s).")


if __name__ == "__main__":
    main()

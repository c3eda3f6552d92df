"""Faults of the machine or the network, which say nothing about a commit, and a GPU's full memory, which may."""

import re

from workers.diagnosis.finding import LogFinding, Recogniser, Role
from workers.diagnosis.lines import LogLine
from workers.diagnosis.matching import GPU_MEMORY
from workers.diagnosis.model import Kind

KILLED = "killed, or out of memory"
DOWNLOAD_FAILED, CHECKSUM_MISMATCH = "download failed", "checksum mismatch"
CANCELLED = "runner lost or cancelled"

_MEMORY = (
    r"Killed signal terminated program|internal compiler error: Killed|unable to execute command: Killed"
    r"|failed:? \((?:Killed|Exit 137)\)|^Killed$|\d Killed\b|: Killed$|terminated with signal 9\b|<Signals.SIGKILL"
    r"|died due to signal 9\b|[Oo]ut of memory|[Cc]annot allocate memory|memory exhausted|OutOfMemoryError"
    r"|^MemoryError\b|std::bad_alloc|OOMKilled|oom-kill"
    r"|Server terminated abruptly|RESOURCE_EXHAUSTED: .{0,80}[Ff]ailed to allocate|(?:CUDA|HIP)_ERROR_OUT_OF_MEMORY"
)
# XLA's CPU backend and its pinned buffers report the host's memory in much the same words.
_GPU_MEMORY = re.compile(
    r"(?:CUDA|HIP)_ERROR_OUT_OF_MEMORY|hipErrorOutOfMemory|cudaErrorMemoryAllocation|CUBLAS_STATUS_ALLOC_FAILED"
    r"|(?:CUDA|HIP|GPU)(?: error:)? out of memory|Out of (?:GPU|device) memory|cuda\S{0,30}OutOfMemoryError"
    r"|Out of memory while trying to allocate|OOM when allocating|out of memory in memory space"
    r"|RESOURCE_EXHAUSTED: .{0,200}(?:[Oo]ut of memory|[Ff]ailed to allocate|allocating device buffer)"
)
_HOST_MEMORY = re.compile(r"Out of memory allocating \d+ bytes|\bhost memory|pinned host|on host\b|allocator cpu")
_FATAL = re.compile(r"[\w.]*(?:Error|Exception): |F(?:\d{4})? |what\(\):|.{0,300}(?:Check failed|Non-OK-status): ")
_DISK = r"[Nn]o space left on device|[Dd]isk quota exceeded|not enough space on the disk|\bENOSPC\b"
_CHECKSUM = r"Checksum was \w+ but wanted|DO NOT MATCH THE HASHES|Hash Sum mismatch|computed checksums? did NOT match"
_DOWNLOAD = (
    r"Error downloading|[Cc]ould not resolve host|Temporary failure (?:in name resolution|resolving)"
    r"|UnknownHostException|^curl: \(\d+\)|fatal: unable to access 'http|error: RPC failed|fatal: early EOF"
    r"|Failed to fetch http|[Cc]ould not download|[Ff]ailed to download|unable to resolve host address"
    r"|HTTPSConnectionPool\(.{0,200}(?:timed out|Max retries)|urlopen error|toomanyrequests|TLS handshake timeout"
    r"|Failed to query remote execution capabilities|Failed to fetch blobs|CondaHTTPError|Error accessing registry"
)
_NO_GPU_SEEN = r"failed call to (?:cuInit|hipInit)|does not match DSO version|No GPU/TPU found"
_GPU = (
    r"(?:CUDA|HIP)_ERROR_(?:NO_DEVICE|SYSTEM_\w+|COMPAT_NOT_SUPPORTED\w+|ECC_UNCORRECTABLE|DEVICE_UNAVAILABLE)"
    r"|driver version is insufficient|no (?:CUDA|ROCm)-capable device|No visible GPU devices|Found no NVIDIA driver"
    r"|Failed to initialize NVML|NVIDIA-SMI has failed|fallen off the bus|uncorrectable (?:ECC|NVLink) error"
    r"|could not select device driver|nvidia-container-cli: |busy or unavailable|No CUDA GPUs are available"
    r"|unsupported display driver|Unable to determine the device handle|libcuda\.so\.1: cannot open"
    r"|cudaError(?:InsufficientDriver|NoDevice|DevicesUnavailable|ECCUncorrectable)|NVRM: Xid .{0,40}: (?:48|79|9[45]),"
)
_RUNNER = (
    r"lost communication with the server|runner has received a shutdown signal"
    r"|^(?:Error: )?The (?:operation|job|run) was cancell?ed|not acquired by Runner|Cannot connect to the Docker daemon"
)
_FAULTS: tuple[tuple[re.Pattern[str], Role, Kind, str], ...] = (
    (re.compile(_DISK), Role.EXHAUSTION, "infra", "disk full"),
    (re.compile(_NO_GPU_SEEN), Role.PROBE, "infra", "GPU or driver fault"),
    (re.compile(_MEMORY), Role.EXHAUSTION, "infra", KILLED),
    (re.compile(_CHECKSUM), Role.OUTAGE, "fetch", CHECKSUM_MISMATCH),
    (re.compile(_DOWNLOAD), Role.OUTAGE, "fetch", DOWNLOAD_FAILED),
    (re.compile(_GPU), Role.OUTAGE, "infra", "GPU or driver fault"),
    (re.compile(_RUNNER), Role.OUTAGE, "infra", CANCELLED),
)
_WORDS = (
    "memory", "killed", "no space", "quota", "download", "resolv", "driver", "device", "checksum", "runner",
    "cancel", "curl: ", "nvidia", "gpu/tpu", "dso ver", "fatal", "error", "fail", "signal",
    "bad_alloc", "oom when", "the bus", "nvrm:",
)  # fmt: skip
_SURVIVED = re.compile(r"[Rr]etrying|[Ww]ill retry|[Ii]gnor(?:ed|ing)\b|falling back")
# Compiler errors and assertions, which may quote the words of a fault without being one.
_ONLY_QUOTED = re.compile(
    r"AssertionError|^(?:E +)?assert |^Expected|:\d+: error: (?!.{0,80}(?:writ|clos))|\d\): error"
)


def fault(line: LogLine, text: str) -> LogFinding | None:
    if _ONLY_QUOTED.search(text):
        return None
    if _GPU_MEMORY.search(text) and not _HOST_MEMORY.search(text):
        # A commit can cause this, so it is no fault. Nor need it be fatal: allocators log it and then ask for less.
        role = Role.ERROR if _FATAL.match(text) else Role.MENTION
        return LogFinding(role, "test", line, GPU_MEMORY, subject="")
    for pattern, role, kind, message in _FAULTS:
        if pattern.search(text) and (role is Role.PROBE or not _SURVIVED.search(text)):
            return LogFinding(role, kind, line, message, subject="")
    return None


FAULT = Recogniser(_WORDS, lambda line, _: fault(line, line.text))

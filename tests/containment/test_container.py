"""What a build can see and do from its container."""

import io
import shutil
import tarfile

import pytest

from tests.support.images import ensure_image, import_image, shell_root
from tests.support.trials import Upstream, open_trials

GIT_IMAGE = "xla-bisect-test-git:1"
SECRET = "made-up-secret-of-the-worker"
PROBES = {
    "user": "id -u",
    "capabilities": "grep -E '^Cap(Eff|Bnd)' /proc/self/status | cut -f2",
    "no new privileges": "grep NoNewPrivs /proc/self/status | cut -f2",
    "sockets": "find / -type s 2>/dev/null",
    "leaks": f"{{ env; grep -rs . /workspace; }} | grep -c {SECRET}",
    "interfaces": "tail -n +3 /proc/net/dev | cut -d: -f1",
    "memory": "cat /sys/fs/cgroup/memory.max /sys/fs/cgroup/memory/memory.limit_in_bytes 2>/dev/null",
    "processes": "cat /sys/fs/cgroup/pids.max /sys/fs/cgroup/pids/pids.max 2>/dev/null",
    "writable": "awk '$4 ~ /^rw/ && $2 ~ /^\\/(workspace|cache)/ {print $2}' /proc/mounts | sort",
}


@pytest.fixture(scope="module")
def seen(tmp_path_factory, shell_image):
    folder = tmp_path_factory.mktemp("container")
    build = "".join(f'echo "{name}="$({command})\n' for name, command in PROBES.items())
    trials = open_trials(folder / "state", Upstream(folder / "xla.git"), memory_gb=0.25, processes=50)
    with pytest.MonkeyPatch.context() as patch, trials as trials:
        for name in ("XLA_BISECT_FETCH_TOKEN", "XLA_BISECT_REDIS_URL", "ANY_OTHER_VARIABLE"):
            patch.setenv(name, SECRET)
        trials.url, trials.token = trials.upstream.path.as_uri(), SECRET
        lines = trials.output(build, image=shell_image, network=False, private=True)
    return {name: value.split() for name, _, value in (line.partition("=") for line in lines)}


def test_it_is_not_root_and_cannot_become_it(seen):
    assert seen["user"] != ["0"]
    assert seen["capabilities"] == ["0" * 16] * 2 and seen["no new privileges"] == ["1"]


@pytest.mark.quick
def test_it_has_no_credential_and_no_socket(seen):
    assert seen["leaks"] == ["0"] and seen["sockets"] == []


def test_its_memory_and_processes_are_limited(seen):
    assert (seen["memory"], seen["processes"]) == ([str(2**28)], ["50"])


def test_its_network_can_be_off(seen):
    assert "lo" in seen["interfaces"] and "eth0" not in seen["interfaces"]


def test_only_its_own_folders_are_writable(seen):
    assert seen["writable"] == ["/cache", *(f"/workspace/{name}" for name in ("home", "kept", "out", "report", "xla"))]


@pytest.fixture(scope="module")
def git_image(docker_client):
    def make():
        archive = io.BytesIO(shell_root([git := shutil.which("git")]))
        with tarfile.open(fileobj=archive, mode="a", dereference=True) as root:
            root.add(git, "bin/git")
        import_image(docker_client, GIT_IMAGE, archive.getvalue())

    return ensure_image(docker_client, GIT_IMAGE, make)


@pytest.mark.parametrize("mirrored", [True, False])
def test_git_reads_the_history_and_cannot_change_it(trials, git_image, mirrored):
    trials.url = trials.upstream.path.as_uri() if mirrored else trials.url
    build = """
        git -C "$XLA_DIR" log --format=%s
        for folder in ../git/xla ../objects/xla-0; do touch $folder/written 2>&1 | grep -o Read-only; done
    """
    printed = trials.output(build, at=1, image=git_image, network=False)
    assert printed == ["Change 1", "Change 0", "Read-only", "Read-only"]

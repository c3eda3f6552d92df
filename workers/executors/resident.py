"""A container that stays between steps, so that the Bazel server in it stays warm."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import docker

from workers.config.errors import UnavailableError
from workers.executors.output import copying
from workers.executors.step import KILLED, SERVER_PID_FILE, Exit, Step
from workers.system.docker_engine import engine

# As the first process it collects those that have ended, and nothing inside can kill it.
_HOLD = "while :; do sleep 3600; done"
# Only the server outlives a step.
_RUN_AND_TIDY = f"""\
sh -c "$1"
code=$?
server=$(cat "$XLA_BISECT_OUT/{SERVER_PID_FILE}" 2>/dev/null)
for process in /proc/[0-9]*; do
    case ${{process#/proc/}} in 1 | "$$" | "$server") ;; *) kill -9 "${{process#/proc/}}" 2>/dev/null ;; esac
done
exit $code"""
_OF_ONE_STEP = ("entrypoint", "environment", "working_dir", "labels")


@dataclass(frozen=True)
class Resident:
    id: str
    shape: object
    """What `shape_of` said when it was made."""

    @classmethod
    def start(cls, client: docker.DockerClient, image: str, options: dict[str, Any], shape: object) -> "Resident":
        # The devices are chosen by a variable. The others may be secrets, and go to each step alone.
        devices = {"NVIDIA_VISIBLE_DEVICES": options["environment"]["NVIDIA_VISIBLE_DEVICES"]}
        holding: dict[str, Any] = {"entrypoint": ["sh", "-c", _HOLD], "environment": devices, "init": False}
        container = client.containers.create(image, **options | holding)
        try:
            container.start()
        except BaseException:
            container.remove(force=True, v=True)
            raise
        return cls(str(container.id), shape)

    def is_running(self, client: docker.DockerClient) -> bool:
        with suppress(docker.errors.NotFound):
            return bool(client.api.inspect_container(self.id)["State"]["Running"])
        return False

    def run(self, client: docker.DockerClient, options: dict[str, Any], step: Step) -> Exit:
        command = ["sh", "-c", _RUN_AND_TIDY, "step", step.command]
        made = client.api.exec_create(
            self.id, command, environment=options["environment"], workdir=options["working_dir"]
        )
        output = client.api.exec_start(made["Id"], stream=True)
        with copying(output, step.log) as ended:
            interruption = step.supervise(ended.wait)
        if interruption:
            return Exit(KILLED, interruption)
        code, state = client.api.exec_inspect(made["Id"])["ExitCode"], client.api.inspect_container(self.id)["State"]
        if code and state["OOMKilled"]:
            return Exit(code, "out of memory")
        if code is None or not state["Running"]:
            raise UnavailableError("The container or the end of its output was lost; see the Docker engine's log.")
        return Exit(code)

    def remove(self) -> None:
        """If the engine is out of reach, the slot's next sweep does it."""
        with suppress(UnavailableError), engine() as client:
            client.api.remove_container(self.id, force=True, v=True)


def shape_of(image: str, options: dict[str, Any], inodes: list[int]) -> object:
    """Equal for steps that one container can run. A folder that was made anew is not the one that it has mounted."""
    return image, {name: value for name, value in options.items() if name not in _OF_ONE_STEP}, inodes

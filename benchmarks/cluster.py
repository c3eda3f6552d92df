"""A real Slurm on loopback, run from a private folder: one node for builds, and nodes with a made-up GPU for tests."""

import getpass
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import psutil

from workers.system.processes import GuardedProcess

PROGRAMS = ("munged", "slurmctld", "slurmd", "srun")
CPUS = 4
_START_SECONDS = 60
# A node's daemon is found dead after `SlurmdTimeout`. `urgent` is the partition whose jobs pre-empt the others.
_CONFIG = """\
ClusterName=loopback
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={port}
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/controller
SlurmctldPidFile={folder}/controller.pid
SlurmctldLogFile={folder}/controller.log
SlurmdSpoolDir={folder}/%n
SlurmdPidFile={folder}/%n.pid
SlurmdLogFile={folder}/%n.log
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=1000
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=1,sched_min_interval=0
JobAcctGatherType=jobacct_gather/linux
JobAcctGatherFrequency=task=1
JobAcctGatherParams=OverMemoryKill
GresTypes=gpu
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
ReturnToService=2
SlurmdTimeout=10
MessageTimeout=5
KillWait=2
{nodes}
PartitionName=cpu Nodes=cpu1 Default=YES MaxTime=600
PartitionName=gpu Nodes={gpu_nodes}
PartitionName=all Nodes=ALL
PartitionName=urgent Nodes=ALL PriorityTier=2
"""


class Cluster:
    def __init__(self, folder: Path, gpu_nodes: int) -> None:
        self.folder = folder
        self.nodes = ["cpu1", *(f"gpu{number + 1}" for number in range(gpu_nodes))]
        self.env = {"SLURM_CONF": str(folder / "slurm.conf")}
        self._daemons: dict[str, GuardedProcess] = {}

    def start(self) -> None:
        self._write_config()
        files = (f"--{kind}={self.folder}/munge.{kind}" for kind in ("key-file", "pid-file", "seed-file", "socket"))
        self._start("munge", "munged", "--foreground", "--force", *files)
        while not (self.folder / "munge.socket").exists():
            time.sleep(0.05)
        self.start_controller()
        for node in self.nodes:
            self.start_node(node)
        self.wait_until_idle()

    def start_controller(self) -> None:
        self._start("controller", "slurmctld", "-D")

    def start_node(self, node: str) -> None:
        # With -b it says that the machine was restarted, which ends the jobs that were lost with it.
        self._start(node, "slurmd", "-D", "-b", "-N", node)

    def kill(self, daemon: str) -> None:
        """End the controller, or a node and all that runs on it, as a power cut would."""
        for process in self._steps_on(daemon):
            with suppress(psutil.Error):
                for each in (process, *process.children(recursive=True)):
                    each.kill()
        self._daemons.pop(daemon).end()

    def preempt(self, node: str) -> None:
        """Run a job of a higher priority that needs the whole node."""
        self.ask("srun", "--partition=urgent", f"--nodelist={node}", f"--cpus-per-task={CPUS}", "--chdir=/", "true")

    def jobs(self, fields: str = "%i %T %N") -> list[str]:
        return self.ask("squeue", "--noheader", f"--format={fields}").splitlines()

    def ask(self, *command: str) -> str:
        return subprocess.run(command, env=os.environ | self.env, capture_output=True, text=True, timeout=120).stdout

    def wait_until_idle(self) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while (states := set(self.ask("sinfo", "--noheader", "--Node", "--format=%t").split())) != {"idle"}:
            if time.monotonic() > deadline:
                raise TimeoutError(f"The nodes are {states}: {(self.folder / 'controller.log').read_text()[-2000:]}")
            time.sleep(0.2)

    def close(self) -> None:
        for daemon in reversed([*self._daemons]):
            self.kill(daemon)

    def _steps_on(self, node: str) -> Iterator[psutil.Process]:
        """A step's daemon leaves its parent, but keeps the node's log open."""
        for process in psutil.process_iter(["name"]):
            with suppress(psutil.Error):
                is_step = process.info["name"] == "slurmstepd"
                if is_step and str(self.folder / f"{node}.log") in (file.path for file in process.open_files()):
                    yield process

    def _start(self, name: str, program: str, *options: str) -> None:
        command = [find_program(program) or program, *options]
        self._daemons[name] = GuardedProcess(command, env=self.env, stdout=subprocess.DEVNULL, stderr=subprocess.STDOUT)

    def _write_config(self) -> None:
        host = socket.gethostname().partition(".")[0]
        with ExitStack() as held:
            bound = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(len(self.nodes) + 1)]
            port, *ports = (each.getsockname()[1] for each in bound)
        nodes = "\n".join(
            f"NodeName={node} NodeHostname={host} NodeAddr=127.0.0.1 Port={own_port} CPUs={CPUS} RealMemory=4000"
            + " Gres=gpu:1" * node.startswith("gpu")
            for node, own_port in zip(self.nodes, ports, strict=True)
        )
        gpu_nodes = ",".join(self.nodes[1:])
        (self.folder / "slurm.conf").write_text(
            _CONFIG.format(
                host=host, port=port, user=getpass.getuser(), folder=self.folder, nodes=nodes, gpu_nodes=gpu_nodes
            )
        )
        (self.folder / "gres.conf").write_text(f"NodeName={gpu_nodes} Name=gpu File=/dev/null\n")
        (self.folder / "munge.key-file").write_bytes(secrets.token_bytes(64))
        (self.folder / "munge.key-file").chmod(0o600)


def find_program(name: str) -> str | None:
    return shutil.which(name) or shutil.which(name, path="/usr/sbin")


@contextmanager
def cluster(gpu_nodes: int = 1) -> Iterator[Cluster]:
    # A folder of its own, since the path of a socket must be short.
    with tempfile.TemporaryDirectory(prefix="slurm-") as folder, closing(Cluster(Path(folder), gpu_nodes)) as made:
        made.start()
        yield made

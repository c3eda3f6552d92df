"""A copy of deploy/, driven with the commands that an operator types."""

import json
import secrets
import shutil
import subprocess

from tests.support.cli import ROOT, environment
from tests.support.images import require

REPO = "acme/plugin"


def compose_command():
    if shutil.which("docker") and not subprocess.run(["docker", "compose", "version"], capture_output=True).returncode:
        return ["docker", "compose"]
    require(shutil.which("docker-compose"), "Docker Compose is not installed")
    return ["docker-compose"]


class Stack:
    def __init__(self, folder):
        self.folder = folder / "deploy"
        self.name = f"xla-bisect-test-{secrets.token_hex(4)}"
        shutil.copytree(ROOT / "deploy", self.folder, ignore=shutil.ignore_patterns(".env", "settings", "*.override.*"))

    def configure(self, *arguments, **variables):
        command = [self.folder / "configure", *arguments]
        return subprocess.run(command, env=environment(**variables), capture_output=True, text=True)

    def override(self, services):
        (self.folder / "compose.override.yaml").write_text(json.dumps({"services": services}))

    def compose(self, *arguments):
        variables = {"XLA_BISECT_IMAGE": self.name, "COMPOSE_PROJECT_NAME": self.name, "COMPOSE_HTTP_TIMEOUT": 300}
        # Two workers, and any free port.
        env = environment(WORKERS=2, LISTEN="127.0.0.1:", **variables)
        done = subprocess.run(
            [*compose_command(), *arguments], cwd=self.folder, env=env, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def containers(self, client, service=None):
        labels = [f"com.docker.compose.project={self.name}"]
        labels += [f"com.docker.compose.service={service}"] if service else []
        return client.containers.list(all=True, filters={"label": labels})

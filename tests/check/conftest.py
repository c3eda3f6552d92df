import pytest

from bot.check import check
from demo.history import History
from workers.git.repository import Repository

WORKSPACE = """http_archive(
    name = "xla",
    patches = {patches},
    patch_args = ["-p1"],
    strip_prefix = "xla-{pin}",
    urls = ["https://github.com/openxla/xla/archive/{pin}.tar.gz"],
)
"""


class Update:
    """XLA with one commit for each dict of files, and a consumer that pins the first."""

    def __init__(self, folder, steps, files):
        self.xla, self.consumer = History(folder / "xla.git"), History(folder / "consumer.git")
        for number, step in enumerate(steps):
            self.xla.add(f"Step {number}", {"README": f"{number}\n", **step})
        self.commits = self.xla.write()
        self.patches = [f"//:{name}" for name in files if name.endswith(".patch")]
        self.base = self.pin(0, files)

    def pin(self, position, files=None):
        workspace = WORKSPACE.format(pin=self.commits[position], patches=self.patches)
        return self.consumer.commit("Pin XLA", {"WORKSPACE": workspace, **(files or {})})

    def check(self, *head, **options):
        return check(Repository.open(self.consumer.path), Repository.open(self.xla.path), *head, **options)

    def rows(self, forecast):
        """Each finding as (kind, name, XLA's step, replacement, certain)."""
        steps = {commit: position for position, commit in enumerate(self.commits)}
        return {(it.kind, it.name, steps.get(it.commit), it.replacement, it.certain) for it in forecast.findings}


@pytest.fixture
def update(tmp_path):
    return lambda steps, files: Update(tmp_path, steps, files)

"""A tiny upstream that breaks at one commit and is fixed at a later one, and a consumer that pins it."""

from itertools import count

from demo.history import History, git
from tests.support.trials import CHECK, ERROR

OTHER_ERROR = "xla/client.cc:9:1: error: no member named 'Shard' in namespace 'xla'"
NO_SPACE = "xla/kernel.cc:1:1: fatal error: error writing to kernel.o: No space left on device"
PIN = {"file": "XLA_PIN", "pattern": "([0-9a-f]{40})"}
GOOD, CULPRIT, BAD, FIX = 0, 3, 5, 7


class World:
    def __init__(self, folder):
        self.upstream, self.consumer = History(folder / "xla.git"), History(folder / "consumer.git")
        changes = {CULPRIT: {"broken": f"{ERROR}\n"}, FIX: {"broken": None}}
        for position in range(FIX + 2):
            self.upstream.add(f"Change {position}", {"version": str(position), **changes.get(position, {})})
        self.xla = self.upstream.write()
        self._serial = count()
        self.base = self.consumer.commit("Pin XLA", {PIN["file"]: self.xla[GOOD]})

    def settings(self, **more):
        urls = {"url": str(self.consumer.path), "upstream": str(self.upstream.path)}
        return urls | {"pin": PIN, "build": CHECK, "executor": "local"} | more

    def branch(self, pin=BAD, parent=None):
        """A new commit on no branch but its own."""
        serial = next(self._serial)
        files = {PIN["file"]: self.xla[pin], "notes": str(serial)}
        return self.consumer.commit("Update the pin", files, f"refs/heads/change-{serial}", parent or self.base)

    def land(self, pin):
        return self.consumer.commit("Update the pin", {PIN["file"]: self.xla[pin], "notes": str(next(self._serial))})

    def merge(self, head):
        """GitHub's test merge of a pull request, after the default branch has moved on."""
        path, tip = self.consumer.path, self.consumer.commit("Move on", {"later": str(next(self._serial))})
        who = ("-c", "user.name=GitHub", "-c", "user.email=noreply@example.com")
        merge = git(path, *who, "commit-tree", "-p", tip, "-p", head, "-m", "Merge", git(path, "merge-tree", tip, head))
        git(path, "update-ref", f"refs/pull/{next(self._serial)}/merge", merge)
        return merge

    def move_header(self, files):
        """XLA moves a header that `files` include. Returns the consumer's base and the head that updates its pin."""
        header = {"xla/client/logdet.h": "int LogDet();\n"}
        old = self.upstream.commit("Add logdet", header)
        new = self.upstream.commit("Move logdet", {"xla/client/logdet.h": None, "xla/hlo/logdet.h": "int LogDet();\n"})
        base = self.consumer.commit(
            "Use logdet", {PIN["file"]: old} | dict.fromkeys(files, '#include "xla/client/logdet.h"\n')
        )
        return base, self.consumer.commit("Update the pin", {PIN["file"]: new}, "refs/heads/update", base)

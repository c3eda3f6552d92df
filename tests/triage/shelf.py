"""A package's releases on the scripted fleet."""

from benchmarks.scripted import Reply, run_scripted
from bot.record.history import History
from bot.record.releases import PackageQuestion
from bot.record.request import Request
from tests.support.bisecting import Answer
from tests.support.scripted import check_replay
from workers.config.settings import Limits, Repo
from workers.trial import Artifact

PASS, SKIP = Reply(), Reply(125, "Cannot install: no wheel")
FAIL, ELSE = Reply(1, "ValueError: wrong sum"), Reply(1, "AttributeError: no shard_map")


def triage(test, *, size=40, missing=(), surveys=None, nightlies=(), slots=1, repo=None, history=None, **asked):
    """Releases 1.0 to 1.`size`, a day apart. `test` is a function of the release's number and of the call."""
    artifacts = [
        Artifact(package="toy", version=f"1.{n}", date=f"2025-{1 + n // 28:02}-{1 + n % 28:02}")
        for n in range(size + 1)
    ]
    for version in nightlies:
        before = next(at for at, each in enumerate(artifacts) if each.version == version.partition(".dev")[0])
        artifacts.insert(before, Artifact(package="toy", version=version, kind="nightly"))

    def script(call):
        number = int(call.spec.prebuilt.version.split(".")[1])
        if call.step == "build":
            return SKIP if number in missing else PASS
        reply = test(number, call)
        return Reply(**vars(reply) | {"survey": (surveys or {}).get(number)}) if call.spec.recipe.survey else reply

    settings = Repo(**{"executor": "local", "test": "python repro.py"} | (repo or {}))
    package = PackageQuestion(name="toy", **asked)
    asking = Request(settings=settings, limits=Limits(backoff_seconds=0), package=package)
    read = history or History()
    read.releases.artifacts = artifacts
    bisection = run_scripted(asking, read, script, slots=slots)
    check_replay(bisection)
    return Answer(bisection)


def broken(first, fixed=1000):
    return lambda number, call: FAIL if first <= number < fixed else PASS


def found(answer):
    return answer["last_good"], answer["first_bad"], answer["fixed_in"]

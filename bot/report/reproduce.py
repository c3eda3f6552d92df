"""The command that shows a verdict again."""

import shlex

from bot.record.bisection import Bisection
from bot.record.history import CONSUMER, XLA
from bot.record.verdict import Evidence, Verdict
from config.settings import DEFAULT_ENVIRONMENT, Repo
from workers.executors import backend

# What flags alone can say, and what has no bearing on a trial.
_WITHOUT_CONFIG = {"url", "upstream", "build", "test", "executor", "image", "gpus", "metric"} | {
    "nightly", "nightly_commit_pattern", "auto_bisect", "private", "keep_outputs",
}  # fmt: skip


def reproduce_command(bisection: Bisection, verdict: Verdict) -> str | None:
    request, ends = bisection.request, bisection.history.ends
    failing = verdict.failing_side or verdict.bad_side
    if ends is None or failing is None or failing.trial is None or failing.subject.prebuilt:
        return None
    words = _question(bisection, verdict, failing)
    if words[0] == "verify":
        # The base matters when its patches were needed.
        alone = ends.bad_subject and failing.subject.patches == ends.bad_subject.patches and not verdict.differences
        head, base = (failing.subject.tree, None) if alone else (ends.head, ends.base)
    else:
        head, base = ends.head, ends.base if ends.base != ends.head else None
    trees = {"--consumer": request.consumer, "--head": head, "--base": base}
    lines = [words, ["--upstream", ends.upstream], *([flag, value] for flag, value in trees.items() if value)]
    if request.target and not (verdict.commit and words[0] == "verify"):
        # Without the log, any failure would count.
        lines.append(["--log", "THE_SAME_LOG"])
    lines += [["--file", name] for name in dict.fromkeys(file.path.partition("/")[0] for file in request.files)]
    lines += [["--fail-on", request.fail_on]] if request.fail_on else [["--same-output"]] * request.same_output
    return "xla-bisect " + " \\\n  ".join(map(shlex.join, lines + _recipe_flags(bisection)))


def _question(bisection: Bisection, verdict: Verdict, failing: Evidence) -> list[str]:
    """The shortest one that gets the same answer."""
    if verdict.repository not in (XLA, CONSUMER) and bisection.request.mode == "fix":
        return ["run", "--bad", failing.subject.xla, "--dependency", verdict.repository]
    ends, line = bisection.history.ends, bisection.history.lines.get(XLA)
    one_commit = verdict.kind in ("culprit", "confirmed") and not (verdict.slowdown or bisection.request.same_output)
    if bisection.history.is_adapted(failing.subject) and ends and ends.good and ends.bad:
        # Only the whole range shows the earlier moves that the consumer's tree was adapted to.
        return ["run", "--good", ends.good, "--bad", ends.bad]
    if verdict.verified or one_commit or not (ends and ends.good and ends.bad and line) or ends.good == ends.bad:
        return ["verify", verdict.verified.sha if verdict.verified else failing.subject.xla]
    good, bad = ends.good, ends.bad
    if verdict.candidates and verdict.good_side and verdict.bad_side:
        good, bad = verdict.good_side.subject.xla, verdict.bad_side.subject.xla
    return ["run", *["--find-fix"] * line.newest_first, "--good", good, "--bad", bad]


def _recipe_flags(bisection: Bisection) -> list[list[str]]:
    request, settings = bisection.request, bisection.request.settings
    if settings.model_dump(exclude=_WITHOUT_CONFIG) != Repo().model_dump(exclude=_WITHOUT_CONFIG) or not (
        settings.build or settings.test
    ):
        flags = {
            "--config": "xla-bisect.toml",
            "--repo": request.repo,
            "--environment": request.environment if request.environment != DEFAULT_ENVIRONMENT else None,
            "--test-name": request.test,
        }
    else:
        metric = settings.metric
        flags = {
            "--image": settings.image if backend(settings.executor).uses_image else None,
            "--gpus": str(settings.gpus) if settings.gpus else None,
            "--build": settings.build,
            "--test": settings.test,
            "--metric": metric.pattern if metric else None,
            "--metric-key": metric.key if metric else None,
            "--worse": metric.worse if metric else None,
        }
    return [[flag, value] for flag, value in flags.items() if value]

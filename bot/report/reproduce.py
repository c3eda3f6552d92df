"""The command that shows a verdict again."""

import shlex

from bot.record.bisection import Bisection
from bot.record.history import XLA
from bot.record.verdict import Verdict
from config.settings import DEFAULT_ENVIRONMENT, Repo

# What flags alone can say, and what has no bearing on a trial.
_WITHOUT_CONFIG = {"url", "upstream", "build", "test", "executor", "image", "gpus", "metric"} | {
    "nightly", "nightly_commit_pattern", "auto_bisect", "private", "keep_outputs",
}  # fmt: skip


def reproduce_command(bisection: Bisection, verdict: Verdict) -> str | None:
    request, ends = bisection.request, bisection.history.ends
    good, bad = verdict.good_side, verdict.bad_side
    failing = next((side for side in (bad, good) if side and side.failures), bad)
    if ends is None or failing is None or failing.trial is None:
        return None
    if request.dependency or (verdict.repository != XLA and verdict.kind == "fix"):
        words = ["run", "--find-fix", "--bad", failing.subject.xla, "--dependency", verdict.repository]
    elif verdict.kind == "fix" and good:
        words = ["run", "--find-fix", "--bad", failing.subject.xla, "--good", good.subject.xla]
    elif good and bad and (verdict.slowdown or verdict.kind == "range") and verdict.repository == XLA:
        words = ["run", *["--find-fix"] * (request.mode == "fix"), "--good", good.subject.xla, "--bad", bad.subject.xla]
    else:
        words = ["verify", verdict.verified.sha if verdict.verified else failing.subject.xla]
    lines = [words, ["--upstream", ends.upstream]]
    if request.consumer and failing.subject.tree:
        # The base matters when its patches or its tree were needed.
        alone = ends.bad_subject and failing.subject.patches == ends.bad_subject.patches and not verdict.differences
        trees = (failing.subject.tree,) if alone or not ends.base or not ends.head else (ends.head, ends.base)
        lines += [["--consumer", request.consumer], *map(list, zip(("--head", "--base"), trees, strict=False))]
    if request.target and not verdict.commit:
        # Without the log, any failure would count.
        lines.append(["--log", "THE_SAME_LOG"])
    return "xla-bisect " + " \\\n  ".join(map(shlex.join, lines + _recipe_flags(bisection)))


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
            "--image": settings.image if settings.executor == "docker" else None,
            "--gpus": str(settings.gpus) if settings.gpus else None,
            "--build": settings.build,
            "--test": settings.test,
            "--metric": metric.pattern if metric else None,
            "--metric-key": metric.key if metric else None,
            "--worse": metric.worse if metric else None,
        }
    return [[flag, value] for flag, value in flags.items() if value]

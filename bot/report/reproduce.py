"""The command that shows a verdict again."""

import shlex

from bot.record.bisection import Bisection
from bot.record.history import CONSUMER, XLA, Subject
from bot.record.request import FLAG_SETTINGS, Request
from bot.record.verdict import Evidence, Verdict
from bot.report.public import public_settings
from workers.config.settings import DEFAULT_ENVIRONMENT, DEFAULT_IMAGE, Repo
from workers.config.text import to_toml
from workers.executors import backend

_CONFIG_NAME = "reproduce.toml"
# What the command's own words say, and what has no bearing on a trial.
_NOT_THE_RECIPE = {
    "url", "upstream", "forks", "via", "private", "full_builds", "packages",
    "nightly", "nightly_commit_pattern", "auto_bisect", "check_pins", "comment_scripts",
}  # fmt: skip


def reproduce_script(bisection: Bisection, verdict: Verdict) -> str | None:
    """The command, after one that writes its config if the reader cannot have that."""
    command, config = reproduce_command(bisection, verdict), reproduce_config(bisection.request)
    return f"cat > {_CONFIG_NAME} <<'END'\n{config}END\n{command}" if command and config else command


def reproduce_config(request: Request) -> str | None:
    """The settings as TOML, without secrets. None if flags can say it all, or the reader has the file."""
    if _own_config(request):
        return None
    values = _settings(request).model_dump(exclude=_NOT_THE_RECIPE, exclude_defaults=True)
    if values.keys() <= {*FLAG_SETTINGS, "executor", "keep_outputs"} and request.settings.executor != "slurm":
        return None
    values["executor"] = request.settings.executor
    return to_toml({"repos": {request.repo or "OWNER/NAME": values}})


def _is_local(request: Request) -> bool:
    return request.origin.kind == "run" and request.origin.thread is None


def _own_config(request: Request) -> str | None:
    """A search that began with a package's releases has settings that the file lacks."""
    return request.origin.config if _is_local(request) and not request.package else None


def _settings(request: Request) -> Repo:
    return request.settings if _is_local(request) else public_settings(request.settings)


def reproduce_command(bisection: Bisection, verdict: Verdict) -> str | None:
    request, ends = bisection.request, bisection.history.ends
    failing = verdict.failing_side or verdict.bad_side
    if ends is None or failing is None or failing.trial is None or failing.subject.prebuilt:
        return None
    words = _question(bisection, verdict, failing)
    if words[0] == "verify" and verdict.repository == CONSUMER:
        head = base = None
    elif words[0] == "verify":
        # The base matters when its patches were needed.
        usual = ends.bad_subject
        alone = usual and failing.subject.patches == usual.patches and not (verdict.differences or usual.via)
        head, base = (failing.subject.tree, None) if alone else (ends.head, ends.base)
    else:
        head, base = ends.head, ends.base if ends.base != ends.head else None
    trees = {"--consumer": request.consumer, "--head": head, "--base": base}
    lines = [words, ["--upstream", ends.upstream], *([flag, value] for flag, value in trees.items() if value)]
    lines += [["--via", f"{project}={address}"] for project, address in request.settings.via.items()]
    if request.target and not (verdict.commit and words[0] == "verify"):
        # Without the log, any failure would count.
        lines.append(["--log", "THE_SAME_LOG"])
    lines += [["--file", name] for name in dict.fromkeys(file.path.partition("/")[0] for file in request.files)]
    lines += [["--fail-on", request.fail_on]] if request.fail_on else [["--same-output"]] * request.same_output
    return "xla-bisect " + " \\\n  ".join(map(shlex.join, lines + _recipe_flags(bisection)))


def _question(bisection: Bisection, verdict: Verdict, failing: Evidence) -> list[str]:
    """The shortest one that gets the same answer."""
    if failing.subject.via and verdict.repository != CONSUMER and bisection.request.mode != "fix":
        return _through_projects(bisection, verdict, failing.subject)
    if verdict.repository not in (XLA, CONSUMER) and bisection.request.mode == "fix":
        return ["run", "--bad", failing.subject.xla, "--dependency", verdict.repository]
    request, ends, line = bisection.request, bisection.history.ends, bisection.history.lines.get(XLA)
    if verdict.repository == CONSUMER and (own := verdict.commit or verdict.verified) and not request.same_output:
        # Where XLA's ends were given, the consumer's pins were not what was built.
        given = ["--good", ends.good, "--bad", ends.bad] if ends and ends.good and ends.bad else []
        return ["verify", own.sha, *(given if request.good or request.bad else [])]
    if (verdict.repository == CONSUMER or verdict.cause == "consumer") and not (request.good or request.bad):
        return ["run"] if ends and ends.good != ends.bad else ["verify", failing.subject.xla]
    one_commit = verdict.kind in ("culprit", "confirmed") and not request.same_output
    if bisection.history.is_adapted(failing.subject) and ends and ends.good and ends.bad:
        # Only the whole range shows the earlier moves that the consumer's tree was adapted to.
        return ["run", "--good", ends.good, "--bad", ends.bad]
    if verdict.verified or one_commit or not (ends and ends.good and ends.bad and line) or ends.good == ends.bad:
        return ["verify", verdict.verified.sha if verdict.verified else failing.subject.xla]
    good, bad = ends.good, ends.bad
    if verdict.repository == XLA and verdict.candidates and verdict.good_side and verdict.bad_side:
        good, bad = verdict.good_side.subject.xla, verdict.bad_side.subject.xla
    return ["run", *["--find-fix"] * line.newest_first, "--good", good, "--bad", bad]


def _through_projects(bisection: Bisection, verdict: Verdict, failing: Subject) -> list[str]:
    """`verify` has only the head's and the base's pins to build a commit under. Others take the whole search."""
    request, ends, depth = bisection.request, bisection.history.ends, failing.depth_of(verdict.repository)
    assert ends
    given = ["--good", str(ends.good), "--bad", str(ends.bad)] if request.good or request.bad else []
    outer = [(side.tree, side.via[:depth]) for side in (ends.bad_subject, ends.good_subject) if side]
    commit = verdict.commit or verdict.verified
    if commit and (failing.tree, failing.via[:depth]) in outer and not request.same_output:
        return ["verify", commit.sha, *given]
    return ["run", *given]


def _recipe_flags(bisection: Bisection) -> list[list[str]]:
    request, settings = bisection.request, _settings(bisection.request)
    config, metric = _own_config(request) or (reproduce_config(request) and _CONFIG_NAME), settings.metric
    given = (request.origin.replaced if _own_config(request) else ()) if config else FLAG_SETTINGS
    by_setting = {
        "image": {"--image": settings.image or DEFAULT_IMAGE if backend(settings.executor).uses_image else None},
        "gpus": {"--gpus": None if settings.gpus is None else str(settings.gpus)},
        "build": {"--build": settings.build},
        "test": {"--test": settings.test},
        "metric": {"--metric": metric.pattern, "--metric-key": metric.key, "--worse": metric.worse} if metric else {},
    }
    flags = {
        "--config": config,
        "--repo": config and request.repo,
        "--environment": request.environment if request.environment != DEFAULT_ENVIRONMENT else None,
        "--test-name": request.test,
    } | {flag: value for name in given for flag, value in by_setting.get(name, {}).items()}
    mounts = [["--mount", mount] for mount in settings.mounts if "mounts" in given]
    lines = [[flag, value] for flag, value in flags.items() if value]
    return lines + mounts + [["--full-builds"]] * settings.full_builds

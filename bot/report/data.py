"""A bisection as JSON. Scripts rely on these keys: add to them, and never remove one."""

from bot.record.bisection import Bisection
from bot.record.releases import RELEASES
from bot.record.time_spent import time_spent
from bot.record.triage import Triage
from bot.record.verdict import DependencyFinding, Evidence, Finding, Verdict
from bot.report.builds import Build, builds_of
from bot.report.headline import headline
from bot.report.reproduce import reproduce_command, reproduce_config
from bot.report.triage import triage_json
from bot.report.words import scope_name, scope_of
from workers.git.repository import Commit
from workers.trial import KeptFiles

Json = dict[str, object]


def render_json(bisection: Bisection) -> Json:
    verdict, progress = bisection.verdict, bisection.progress
    line = bisection.history.lines.get(progress.line or "")
    withdrawn = bisection.withdrawn
    summary: Json = {
        "id": bisection.id,
        "state": bisection.state,
        "verdict": None,
        "commit": None,
        "candidates": [line.change_at(position).sha for position in progress.candidates] if line else [],
        "builds": bisection.builds,
        "runs": bisection.runs,
        "replays": bisection.replays,
        **time_spent(bisection.trials)._asdict(),
        "headline": headline(bisection),
        "waiting_for": progress.waiting_for,
        "withdrawn": _finding(withdrawn) if withdrawn else None,
    }
    details = _finding(verdict) | _follow_ups(bisection, verdict) if verdict else {}
    if package := bisection.request.package:
        triage = bisection.triage or Triage(package=package.name)
        details |= triage_json(triage, package.name) | {"notes": [*triage.notes, *(verdict.notes if verdict else ())]}
    return summary | details | {"trials": [_trial(bisection, build) for build in builds_of(bisection)]}


def _sha(commit: Commit | None) -> str | None:
    return commit.sha if commit else None


def _side(side: Evidence | None) -> Json | None:
    if side is None:
        return None
    return {"commit": side.commit.sha, "trial": side.trial, "passes": side.passes, "failures": side.failures}


def _finding(finding: Finding) -> Json:
    commit, failure = finding.commit, finding.failure
    return {
        "verdict": finding.kind,
        "commit": _sha(commit),
        "candidates": list(finding.candidates),
        "repository": finding.repository,
        "through": [{"name": each.name, "commit": each.commit} for each in finding.bad_side.subject.via]
        if finding.bad_side
        else [],
        "title": commit and commit.title,
        "author": commit and commit.author,
        "date": commit and commit.date,
        "error": failure and failure.error,
        "signature": failure and failure.signature,
        "good_side": _side(finding.good_side),
        "bad_side": _side(finding.bad_side),
        "confidence": finding.confidence,
        "scope": "prebuilt"
        if finding.repository == RELEASES or (finding.bad_side and finding.bad_side.subject.prebuilt)
        else scope_name(finding.scope),
        "proven_on": finding.proven_on,
        "proof_order": finding.proof_order if finding.proven_on else None,
        "together": _sha(finding.together),
        "differences": list(finding.differences),
        "slowdown": finding.slowdown and finding.slowdown.model_dump(),
    }


def _follow_ups(bisection: Bisection, verdict: Verdict) -> Json:
    after, partial, patches = verdict.aftermath, verdict.partial_fix, bisection.history.patches
    ends = bisection.history.ends
    return {
        "reason": verdict.reason,
        "cause": verdict.cause,
        "notes": list(verdict.notes),
        "reproduce": reproduce_command(bisection, verdict),
        "reproduce_config": reproduce_config(bisection.request),
        "consumer_changes": list(ends.other_changes) if ends else [],
        "suspects": [suspect.model_dump() for suspect in verdict.suspects],
        "chain": [{"commit": c.commit.sha, "reverted_by": c.reverted_by.sha, "cured": c.cured} for c in verdict.chain],
        "partial_fix": partial and _finding(partial) | {"moved_to": partial.moved_to and partial.moved_to.error},
        "breaks": [_finding(found) for found in verdict.breaks or [verdict] * (verdict.kind in ("culprit", "range"))],
        "other_failures": [failure.error for failure in verdict.other_failures],
        "newest_pass": _sha(verdict.newest_pass),
        "reverted_by": _sha(after.revert) if after else None,
        "likely_fix": _sha(after.likely_fix) if after else None,
        "api_changes": [change.model_dump() for change in after.api_changes] if after else [],
        "workarounds": [
            {"kind": tried.kind, "commit": tried.commit.sha, "outcome": tried.outcome}
            | {"patch": tried.patch and patches[tried.patch].content.decode(errors="replace")}
            for tried in verdict.workarounds
        ],
        "toolchains": [row.model_dump() for row in verdict.toolchains],
        "dependencies": [_dependency(found) for found in verdict.dependencies],
        "failing_dependency": verdict.failing_dependency and verdict.failing_dependency.name,
    }


def _dependency(found: DependencyFinding) -> Json:
    return found.move.model_dump() | {"inner": found.inner and _finding(found.inner)}


def _trial(bisection: Bisection, build: Build) -> Json:
    trial, result = build.first, build.first.result
    return {
        "id": trial.id,
        "commit": trial.subject.xla or None,
        "outcome": build.outcome,
        "error": build.error,
        "built": trial.built,
        "repeat": trial.repeat,
        "doubted": any(visit.doubted for visit in build.visits),
        "scope": scope_of(trial),
        "release": trial.subject.prebuilt and trial.subject.prebuilt.version,
        "packages": dict(result.installed.packages) if result and result.installed and not trial.repeat else None,
        "variables": dict(trial.subject.variables),
        "runs": len(build.runs),
        "values": [run.value for run in build.runs if run.value is not None],
        "seconds": round(build.seconds, 3),
        **time_spent(build.visits)._asdict(),
        "waiting": bisection.progress.wait_of(build.visits[-1]),
        "kept": {visit.id: visit.kept.model_dump() for visit in build.visits if visit.kept != KeptFiles()},
        "slot": trial.slot,
        "nodes": build.nodes.model_dump(mode="json"),
        "tree": trial.subject.tree,
        "patches": [bisection.history.patches[key].name for key in trial.subject.patches],
        "environment": trial.subject.environment,
        "dependency": trial.subject.dependency,
        "dependency_commit": trial.subject.dependency_commit,
        "image_digest": result and result.image_digest,
        "gpu_model": result and result.gpu_model,
        "actions": result and result.actions,
        "reused_from": result and result.reused_from,
    }

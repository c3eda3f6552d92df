"""Lay out the commits of XLA, the consumer or a dependency as a line to search, and rank them."""

from collections.abc import Mapping, Sequence

from bot.history.forks import fork_between, fork_patches, where_they_apply
from bot.history.near_trees import near_stretches
from bot.history.setups import change_points, find_patch_failure, plan_stretches, rejection
from bot.history.sources import Sources
from bot.record.history import CONSUMER, XLA, Ends, Line, Ranking, Stretch, Subject
from bot.suspects import RunClues, rank, rank_fixes, reverts
from workers.diagnosis import Diagnosis
from workers.git.errors import skipping_unreadable
from workers.git.ranges import commits_between, is_backward
from workers.git.repository import Repository
from workers.pins.projects import address_of

VERIFY = "verify"


def lay_out(sources: Sources, repository: Repository, name: str, url: str, good: str, bad: str) -> Line:
    """A line of one commit twice can still tell whether that commit fails."""
    if good == bad:
        return Line(repository=name, url=url, commits=[repository.describe(bad)] * 2, stretches=[])
    newest_first = is_backward(repository, good, bad)
    older, newer = (bad, good) if newest_first else (good, bad)
    commits = commits_between(repository, older, newer, sources.request.limits.range_commits)
    if newest_first:
        return Line(repository=name, url=url, commits=commits[::-1], newest_first=True, stretches=[])
    positions = {commit.sha: position for position, commit in enumerate(commits)}
    undone = {positions[a]: positions[b] for a, b in reverts(repository, older, newer).items() if positions.get(a)}
    return Line(repository=name, url=url, commits=commits, stretches=[], reverts=undone)


def lay_out_xla(sources: Sources, ends: Ends, consumer: Line | None = None) -> Line:
    """XLA's commits between the ends. If a patch that does not apply at the bad end is the failure, the ends say so."""
    assert ends.good and ends.bad
    line = lay_out(sources, sources.xla, XLA, ends.upstream, ends.good, ends.bad)
    near = near_stretches(sources, ends, line, consumer) if consumer else None
    line.stretches = near or plan_stretches(sources, ends, line.commits)
    sources.history.ends = ends.but(
        patch_failure=find_patch_failure(sources, ends, line.stretch_at(line.size).rejected)
    )
    return line


def lay_out_revision(sources: Sources, ends: Ends) -> Line:
    """The commit to verify, after its parent."""
    assert ends.revision
    if ends.revision == ends.head:
        return lay_out_consumer(sources, ends)
    problem = f"{ends.revision[:10]} has no parent to compare it with"
    if (name := ends.revision_in) and (head := ends.bad_subject):
        project = next(each.project for each in head.via if each.name == name)
        repository = sources.open(address_of(project, sources.request.settings.via))
        parent = repository.require(f"{ends.revision}^", problem, "give a later commit")
        sides = [side for side in (head, ends.good_subject) if side and name in side.on_the_way]
        return lay_out_project(sources, name, parent, ends.revision, sides)
    parent = sources.xla.require(f"{ends.revision}^", problem, "give a later commit")
    line = lay_out(sources, sources.xla, XLA, ends.upstream, parent, ends.revision)
    line.stretches, line.reverts = plan_stretches(sources, ends, line.commits), {}
    return line


def lay_out_consumer(sources: Sources, ends: Ends) -> Line:
    """The consumer's own commits, each with its own pin and patches.

    Where the request names XLA's ends itself, the pins were not what was built, so all commits get the good end.
    """
    request, setup = sources.request, ends.good_subject
    assert setup and request.consumer and ends.base and ends.head
    line = lay_out(sources, sources.consumer, CONSUMER, request.consumer, ends.base, ends.head)
    for start in sorted({0} | change_points(sources.consumer, line.commits, _pin_files(sources, ends))):
        # A commit whose pin cannot be read, or is not in XLA's history, keeps that of the commit before it.
        with skipping_unreadable():
            setup = with_own_pins(sources, setup, line.commits[start].sha, {})
        line.stretches.append(Stretch(start=start, setups=(setup,)))
    return line


def with_own_pins(sources: Sources, setup: Subject, tree: str, moved: Mapping[str, str]) -> Subject:
    """The setup with all that a tree pins, once some projects on the way are `moved` to other commits."""
    pin, request = sources.pin(tree, moved), sources.request
    pinned = sources.as_pinned(setup, tree, pin)
    if not (request.good or request.bad):
        return pinned.but(xla=sources.xla.resolve(pin.commit))
    return pinned.but(patches=setup.patches) if rejection(sources, setup.xla, pinned.patches) else pinned


def lay_out_project(sources: Sources, name: str, good: str, bad: str, sides: Sequence[Subject]) -> Line:
    """The commits of a project on the way, each with its own pins, inside the outer projects of each of `sides`."""
    project = next(each.project for each in sides[0].via if each.name == name)
    url = address_of(project, sources.request.settings.via)
    repository = sources.open(url, good, bad)
    line = lay_out(sources, repository, name, url, good, bad)

    def moved(side: Subject, commit: str) -> dict[str, str]:
        return {each.name: each.commit for each in side.via[: side.depth_of(name)]} | {name: commit}

    files: set[str] = set()
    for end in (good, bad):
        with skipping_unreadable():
            files |= sources.pin(str(sides[0].tree), moved(sides[0], end)).files_in(name)
    setups = list(sides)
    for start in sorted({0} | change_points(repository, line.commits, files)):
        for index, side in enumerate(sides):
            # A commit whose pins cannot be read keeps those of the commit before it.
            with skipping_unreadable():
                setups[index] = with_own_pins(sources, side, str(side.tree), moved(side, line.commits[start].sha))
        line.stretches.append(Stretch(start=start, setups=tuple(dict.fromkeys(setups))))
    return line


def lay_out_between(sources: Sources, ends: Ends, good: Subject, bad: Subject) -> Line:
    """XLA's commits between two subjects whose projects on the way are a commit apart."""
    line = lay_out(sources, sources.xla, XLA, ends.upstream, good.xla, bad.xla)
    line.stretches = plan_stretches(
        sources, ends.but(good_subject=good, bad_subject=bad, other_changes=()), line.commits
    )
    return line


def _pin_files(sources: Sources, ends: Ends) -> set[str]:
    files: set[str] = set()
    for tree in filter(None, (ends.base, ends.head)):
        with skipping_unreadable():
            pin = sources.pin(tree)
            files |= {pin.file, *pin.files, *pin.patches}
    return files


def lay_out_dependency(sources: Sources, name: str, good: str, bad: str, setups: Sequence[Subject]) -> Line:
    """A dependency's commits between two of its revisions, each to be built under one of `setups`.

    A revision on a fork gives way to the commit that it was forked from, and the fork's own commits become patches.
    """
    url = sources.request.settings.dependencies[name].url
    repository = sources.open(url, good, bad)
    good, bad = (_dependency_commit(sources, repository, name, pin) for pin in (good, bad))
    fork = fork_between(repository, good, bad)
    good, bad = (fork.base if fork and end == fork.tip else end for end in (good, bad))
    line = lay_out(sources, repository, name, url, good, bad)
    patches = fork_patches(repository, name, fork) if fork else []
    sources.history.patches |= {patch.id: patch for patch in patches}
    for start, carried in where_they_apply(repository, line.commits, patches):
        inside = tuple(setup.but(dependency=name, patches=setup.patches + carried) for setup in setups)
        line.stretches.append(Stretch(start=start, setups=inside))
    return line


def _dependency_commit(sources: Sources, repository: Repository, name: str, revision: str) -> str:
    move = (sources.history.dependency_pins or {}).get(name)
    origin = move.url if move and move.url else "the fork that holds it"
    problem = f"XLA's {name} pin {revision[:40]} is not a commit of {repository.name}"
    remedy = f"fetch it from {origin} into that clone, or correct `dependencies.{name}.url`"
    return repository.require(revision, problem, remedy)


def rank_line(sources: Sources, line: Line, diagnosis: Diagnosis, clues: RunClues | None = None) -> Ranking:
    repository = sources.repository(line.repository, line.url)
    good, bad = line.commits[0].sha, line.commits[-1].sha
    if line.newest_first:
        ranking = rank_fixes(repository, bad, good, diagnosis, clues=clues)
        prior = ranking.prior[::-1]
    else:
        ranking = rank(repository, good, bad, diagnosis, clues)
        prior = ranking.prior
    return Ranking(suspects=ranking.suspects, prior=tuple(float(f"{weight:.4g}") for weight in prior))

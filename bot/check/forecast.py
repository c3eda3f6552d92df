"""The whole check of one pin update."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from bot.check.examination import Examination
from bot.check.flags import Option
from bot.check.headers import Header
from bot.check.model import Finding, Forecast
from bot.check.need import Need
from bot.check.patches import Applies
from bot.check.rewrite import patch_of
from bot.check.supplies import Supplies
from bot.check.timeline import Timeline
from bot.check.uses import Consumer, read_consumer
from workers.config.errors import UserError
from workers.config.grouping import grouped
from workers.config.settings import Limits, Repo
from workers.git.ranges import fork_point_of
from workers.git.repository import Repository
from workers.git.snapshot import Snapshot
from workers.pins import Pin, Projects, find_pin, load_patches
from workers.trial import Patch

_NO_LIMIT = 10**9


def check(
    consumer: Repository,
    xla: Repository,
    head: str = "HEAD",
    *,
    base: str | None = None,
    to: str | None = None,
    settings: Repo | None = None,
    limits: Limits | None = None,
    projects: Projects | None = None,
) -> Forecast:
    """What breaks in the consumer's `head` at its new pin.

    With `base`, that is the head's own pin, and the old one is that of their merge base. Otherwise the head's pin is
    the old one, and would move to XLA's commit `to`, by default XLA's HEAD. Raises `UserError` for bad input.
    """
    if base is not None and to is not None:
        raise UserError("--base examines an update as it stands, and --to one that is yet to be made; give only one.")
    rule = settings.pin if settings else None
    head = consumer.resolve(head, "The head")
    pin = find_pin(consumer, head, rule, projects)
    if base is None:
        old_pin, old, new = pin, _pinned(xla, pin), xla.resolve("HEAD" if to is None else to, "The new pin")
    else:
        if (base := fork_point_of(consumer, base, head)) == head:
            raise UserError(
                f"The head {head[:10]} adds nothing to the base; swap them, or ask about a new pin with --to."
            )
        old_pin = find_pin(consumer, base, rule, projects)
        old, new = _pinned(xla, old_pin), _pinned(xla, pin)
    with xla.blob_reader() as read, ThreadPoolExecutor(1) as pool:
        reading = pool.submit(Timeline, xla, read, old, new, (limits or Limits()).range_commits)
        tree = read_consumer(consumer, head, load_patches(consumer, head, pin, projects))
        old_patches = load_patches(consumer, base or head, old_pin, projects)
        new_needs, dropped = _compare_trees(tree, base, old_patches) if base else (set(), set())
        timeline = reading.result()
        supplies = Supplies(tree, timeline)
        base_tree = Snapshot(consumer, base) if base else None
        tree.uses += [*supplies.repositories(pin.file), *supplies.dependencies(base_tree)]
        examination = Examination(tree, timeline, new_needs)
        symbols = examination.symbols(dropped)
        findings = _in_order([*examination.findings(timeline.last), *examination.deprecations(), *symbols])
        first_lost = [timeline.causes.index(it.commit, 1) for it in symbols if it.certain and it.commit]
        clean = examination.newest_clean(min(first_lost, default=timeline.last + 1) - 1)
        edits = examination.edits(timeline.last)
    named = sorted({finding.commit for finding in findings if finding.commit})
    unread = (f"{path} is too large, and was not read." for path in sorted(tree.snapshot.oversized))
    backward = []
    if old != new and xla.is_ancestor(new, old):
        backward = ["The pin moves backward, so each finding is listed under a commit that the new pin loses."]
    return Forecast(
        head=head,
        old_pin=old,
        new_pin=new,
        commits=timeline.last,
        findings=findings,
        culprits={commit.sha: commit for commit in xla.log("--no-walk", *named, "--")} if named else {},
        newest_clean=None if clean is None else timeline.commits[clean],
        edits=tuple(edits),
        patch=patch_of(tree, edits),
        notes=(*backward, *pin.notes, *unread),
        backward=bool(backward),
    )


@contextmanager
def timeline_of(xla: Repository, old: str, new: str) -> Iterator[Timeline]:
    """For a range whose length was checked already."""
    with xla.blob_reader() as read:
        yield Timeline(xla, read, old, new, _NO_LIMIT)


@contextmanager
def examining(
    consumer: Repository, trees: Mapping[str, Sequence[Patch]], xla: Repository, old: str, new: str
) -> Iterator[list[Examination]]:
    """Each of the consumer's trees, held against XLA from `old` to `new`. Its patches count only for what they add."""
    with timeline_of(xla, old, new) as timeline:
        read = [read_consumer(consumer, tree, patches) for tree, patches in trees.items()]
        for tree in read:
            tree.uses = [use for use in tree.uses if not isinstance(use.need, Applies)]
        yield [Examination(tree, timeline) for tree in read]


def _compare_trees(head: Consumer, base: str, patches: Sequence[Patch]) -> tuple[set[Need], set[str]]:
    """The needs that the head has and the base had not, and the headers that the base included in changed files."""
    repository = head.snapshot.repository
    changed = set(repository.run("diff-tree", "-r", "-z", "--name-only", base, head.snapshot.commit).split("\0"))
    before = {use.need for use in read_consumer(repository, base, patches, changed).uses}
    kept = {use.need for use in head.uses if use.file not in changed and use.name != use.file}
    # A word that only looks like an option counts if XLA once had it.
    needs = {use.need for use in head.uses if not isinstance(use.need, Option)}
    return needs - before - kept, {it.name for it in before if isinstance(it, Header)}


def _pinned(xla: Repository, pin: Pin) -> str:
    where = f" at {pin.url}" if pin.url else ""
    problem = f"{pin.written_in or pin.file} pins {pin.commit[:40]}{where}, which is not a commit of {xla.name}"
    remedy = "correct the pin, fetch it, or give the repository that has it as --upstream"
    return xla.require(pin.commit, problem, remedy)


def _in_order(findings: list[Finding]) -> tuple[Finding, ...]:
    """Certain ones first and deprecations last, with one finding for what is said twice of a place."""
    findings = sorted(findings, key=lambda it: (not it.certain, it.kind == "deprecated", it.file, it.line, it.name))
    alike = grouped(findings, lambda it: (it.kind, it.name, it.file, it.line, it.kind == "label" and it.detail))
    return tuple(same[0] for same in alike.values())

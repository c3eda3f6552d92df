"""Resolve a request's revisions and pins into the two ends of its range."""

from bot.history.sources import Sources
from bot.record.history import Ends, Subject
from workers.config.errors import UserError
from workers.git.ranges import fork_point_of, is_backward, require_on_branch, resolve_range
from workers.git.repository import Repository
from workers.pins import NoPinError, Pin, other_changes, repository_url
from workers.pins.projects import address_of


def resolve_ends(sources: Sources, base: str | None = None, head: str | None = None) -> Ends:
    """`base` and `head` replace the request's own, for a nightly that had to step back to find a passing state."""
    request = sources.request
    notes: list[str] = []
    if own := _consumers_own(sources):
        base, head = sources.consumer.require(f"{own}^", f"{own[:10]} has no parent", "give a later commit"), own
    elif head is None:
        base, head = _trees(sources)
        if merged := _as_merged(sources, base, head):
            base, head = merged
            notes.append(f"The pull request was built as CI builds it: merged into {base[:10]}, as {head[:10]}.")
    explicit = request.bad or (request.revision and not own)
    head_pin = _pin(sources, head, required=not explicit)
    base_pin = _pin(sources, base, required=not (explicit or request.good or request.mode == "fix"))
    url, xla = _upstream(sources, [pin for pin in (head_pin, base_pin) if pin])
    if head_pin:
        notes += (f"{copy.file} pins {copy.commit[:10]}, but {head_pin.file} decides." for copy in head_pin.disagreeing)
        notes += head_pin.notes
    good, bad = _range(sources, xla, base_pin, head_pin, notes)
    # With no pin update, the consumer's own commits are searched, and one alone leaves nothing to search.
    asks_for_culprit = request.mode == "culprit" and not request.is_nightly
    same_way = not (base_pin and head_pin) or base_pin.through == head_pin.through
    if good == bad and same_way and asks_for_culprit and sources.consumer.find(f"{head}^") == base:
        raise UserError(
            f"The XLA pin is {str(bad)[:10]} at the base and its one further commit, so there is nothing to bisect; "
            "give a range of XLA commits instead, as in `/bisect GOOD..BAD` or with --good and --bad."
        )
    project, revision = (None, None) if own else _on_the_way(sources, xla, head_pin)
    if request.revision and not (own or project):
        revision = xla.resolve(request.revision, "The commit to verify")
    if request.origin.kind == "comment":
        for given, commit in ((request.good, good), (request.bad, bad), (request.revision, revision)):
            if given and commit and not (project and commit == revision):
                require_on_branch(xla, commit)

    def state(commit: str | None, tree: str | None, pin: Pin | None) -> Subject | None:
        subject = Subject(xla=commit, tree=tree, environment=request.environment) if commit else None
        return sources.as_pinned(subject, tree, pin) if subject and tree else subject

    if project and head_pin:
        bad = bad or _pinned_commit(xla, head_pin)

    return Ends(
        upstream=url,
        good=good,
        bad=bad,
        revision=own or revision,
        revision_in=project,
        base=base,
        head=head,
        good_subject=state(good, base, base_pin) if base else state(good, head, head_pin),
        bad_subject=state(bad or revision, head, head_pin),
        other_changes=tuple(other_changes(sources.consumer, base, head, base_pin, head_pin)) if base and head else (),
        submodule=head_pin.file if head_pin and head_pin.format == "submodule" else None,
        notes=tuple(notes),
    )


def _consumers_own(sources: Sources) -> str | None:
    """The commit to verify, if it is the consumer's. A comment may not have any commit of the consumer run."""
    request = sources.request
    if not (request.revision and request.consumer) or request.origin.kind == "comment":
        return None
    own = sources.consumer.find(request.revision)
    return None if own is None or sources.open(request.settings.upstream).find(request.revision) else own


def _on_the_way(sources: Sources, xla: Repository, pin: Pin | None) -> tuple[str | None, str | None]:
    """The name of the project on the way that has the commit to verify, and that commit. XLA's own come first."""
    request = sources.request
    if pin and request.revision and not xla.find(request.revision):
        for link in pin.through:
            repository = sources.open(address_of(link.project, request.settings.via))
            if commit := repository.find(request.revision):
                if request.origin.kind == "comment":
                    require_on_branch(repository, commit)
                return link.name, commit
    return None, None


def _trees(sources: Sources) -> tuple[str | None, str | None]:
    request = sources.request
    if request.consumer is None:
        return None, None
    head = sources.consumer.resolve(request.head or "HEAD", "The head")
    if request.base is None:
        return None, head
    base = fork_point_of(sources.consumer, request.base, head)
    if base == head and not (request.is_nightly or request.good or request.mode != "culprit"):
        raise UserError(
            f"The head {head[:10]} adds nothing to the base; swap them, or give the pin update as the head."
        )
    return base, head


def _as_merged(sources: Sources, fork_point: str | None, head: str | None) -> tuple[str, str] | None:
    """The base's tip and the PR's merge into it. None if that merge is gone, is of another push, or adds nothing."""
    request = sources.request
    if not (request.merge and request.consumer):
        return None
    consumer = sources.open(request.consumer, request.merge)
    tip, merged = (consumer.find(f"{request.merge}^{parent}") for parent in (1, 2))
    return (tip, request.merge) if tip and merged == head and tip != fork_point else None


def _pin(sources: Sources, tree: str | None, *, required: bool) -> Pin | None:
    try:
        return sources.pin(tree) if tree else None
    except NoPinError as error:
        if required:
            raise NoPinError(
                f"{str(error).removesuffix('.')}, or give the XLA commits with --good and --bad."
            ) from None
        return None


def _upstream(sources: Sources, pins: list[Pin]) -> tuple[str, Repository]:
    """The configured repository that the head's pin is fetched from. Any other is never fetched."""
    request, settings = sources.request, sources.request.settings
    revisions = [request.good, request.bad, request.revision, *(pin.commit for pin in pins)]
    named = {(pin.url or "").lower() for pin in pins}
    forks = sorted(settings.forks, key=lambda fork: (repository_url(fork) or "").lower() not in named)
    upstream = sources.open(settings.upstream, *revisions)
    if not request.bad and not all(upstream.find(pin.commit) for pin in pins):
        for url in forks:
            fork = sources.open(url, *revisions)
            if all(fork.find(pin.commit) for pin in pins):
                return url, fork
    return settings.upstream, upstream


def _pinned_commit(xla: Repository, pin: Pin | None) -> str | None:
    if pin is None:
        return None
    where = f" at {pin.url}" if pin.url else ""
    problem = f"{pin.file} pins {pin.commit[:40]}{where}, which is not a commit of {xla.name}"
    remedy = "correct the pin, or list that repository under `forks` in the config (or give it as --upstream)"
    return xla.require(pin.commit, problem, remedy)


def _range(
    sources: Sources, xla: Repository, base_pin: Pin | None, head_pin: Pin | None, notes: list[str]
) -> tuple[str | None, str | None]:
    request = sources.request
    bad = xla.resolve(request.bad, "The bad commit") if request.bad else None
    if request.mode == "verify" and not request.good and base_pin is None:
        return None, None
    bad = bad or _pinned_commit(xla, head_pin)
    if bad is None:
        raise UserError("The range has no bad end; give --good and --bad, or --consumer with --base and --head.")
    if request.mode == "fix":
        if not request.good and (request.dependency or xla.resolve("HEAD") == bad):
            return bad, bad
        return resolve_range(xla, request.good or "HEAD", bad, find_fix=True)
    if request.good and not request.is_nightly:
        return resolve_range(xla, request.good, bad)
    good = xla.resolve(request.good, "The good commit") if request.good else _pinned_commit(xla, base_pin)
    if good is None and not request.is_nightly:
        raise UserError("The range has no good end; give one, as in `/bisect GOOD..BAD` or with --good.")
    if good and good != bad and (fork_point := xla.merge_base(good, bad)) not in (good, bad):
        if fork_point is None:
            is_backward(xla, good, bad)
        notes.append(f"The new pin does not descend from the old one, so the range starts at {str(fork_point)[:10]}.")
        good = fork_point
    return good, bad

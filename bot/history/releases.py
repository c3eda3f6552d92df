"""List a package's releases, and find what each was built from."""

import logging
import re
from collections import defaultdict
from contextlib import suppress
from datetime import date, timedelta
from http import HTTPStatus
from typing import Any, cast
from urllib.parse import urlsplit

from packaging.version import InvalidVersion, Version

from bot.history.ends import resolve_ends
from bot.history.lines import lay_out
from bot.history.sources import Sources
from bot.record.history import CONSUMER, Ends, Line, Stretch, Subject
from bot.record.releases import PackageQuestion, ReleaseSource
from workers.config.errors import UnavailableError, UserError
from workers.config.variables import redact
from workers.git.repository import Repository
from workers.indexes import configured_indexes
from workers.pins import NoPinError
from workers.presets.packages import package_of
from workers.trial import Artifact

_USUAL_TAGS = ("{name}-v{version}", "v{version}", "{version}", "{name}-{version}")
_MAIN_BRANCHES = ("origin/HEAD", "origin/main", "upstream/main", "main", "master", "HEAD")
_INDEX_SECONDS, _QUIET_DAYS, _LONGEST_ENTRY = 30, 3, 600
_OLDEST_PYTHON = 9
_LOWEST_PYTHON = re.compile(r"(?:>=|~=|==)\s*3\.(\d+)")
_NIGHTLY_DATE = re.compile(r"dev(20\d\d)(0\d|1[0-2])([0-3]\d)$")

Upload = tuple[date | None, str]
"""One file's day, and the Pythons that it is for."""


def list_artifacts(sources: Sources, asked: PackageQuestion, name: str) -> list[Artifact]:
    """Withdrawn releases are kept, since those are often the broken ones. Release candidates are left out."""
    installed = asked.installed if name == asked.name else None
    try:
        uploads = _uploads(name, package_of(sources.request.settings, name).nightly_index)
    except UnavailableError:
        if installed is None or asked.good:
            raise
        uploads = {}
    found = {
        version: _artifact(name, version, files)
        for version, files in uploads.items()
        if version.is_devrelease or not version.is_prerelease
    }
    if installed:
        found.setdefault(
            Version(installed.version), Artifact(package=name, version=installed.version, kind="installed")
        )
    if not found:
        raise UserError(f"The package index has no {name}; check the name, and the index that pip or uv uses.")
    return [found[version] for version in sorted(found)]


def _uploads(name: str, nightly_index: str | None) -> dict[Version, list[Upload]]:
    # It takes a quarter of a second to load, and most bisections have no package.
    from unearth import PackageFinder
    from unearth.auth import MultiDomainBasicAuth
    from unearth.fetchers import Fetcher, PyPIClient

    logging.getLogger("unearth").setLevel(logging.ERROR)
    indexes, uploads = configured_indexes(), defaultdict(list)
    refusals: list[tuple[str, int]] = []

    def note(reply: Any) -> None:
        # unearth only logs these, and goes on as if the index had no such package.
        if reply.status_code >= HTTPStatus.BAD_REQUEST:
            refusals.append((str(reply.url), reply.status_code))

    verify = (
        False if indexes.main and urlsplit(indexes.main).hostname in indexes.trusted_hosts else indexes.certificates
    )
    hooks, checked = {"response": [note]}, True if verify is None else verify
    with PyPIClient(timeout=_INDEX_SECONDS, follow_redirects=True, event_hooks=hooks, verify=checked) as session:
        session.auth = MultiDomainBasicAuth(prompting=False)
        main = [indexes.with_login(url) for url in filter(None, [indexes.main])]
        finder = PackageFinder(cast(Fetcher, session), index_urls=main, ignore_compatibility=True)
        for url in filter(None, (*indexes.further, nightly_index)):
            finder.add_index_url(indexes.with_login(url))
        if indexes.links_only:
            finder.sources.clear()
        for link in indexes.links:
            finder.add_find_links(link)
        # As for uv, an address with plain `http` is the choice of whoever configured it.
        session.iter_secure_origins = lambda: [("*", "*", "*")]  # type: ignore[method-assign]
        try:
            files = list(finder.find_all_packages(name, allow_yanked=True))
        except Exception as error:
            # The errors are those of whichever HTTP client the library has.
            raise UnavailableError(
                redact(f"Cannot list the releases of {name} ({error}); check the network, and pip's or uv's index.")
            ) from None
    for address, status in refusals:
        is_nightly = (
            nightly_index
            and urlsplit(address).path.startswith(urlsplit(nightly_index).path)
            and urlsplit(address).hostname == urlsplit(nightly_index).hostname
        )
        # A login that is sent only on request leaves a refusal behind, and an index need not have every package.
        is_harmless = status in (401, 403) if files else False
        if not is_harmless and (status != HTTPStatus.NOT_FOUND or is_nightly):
            remedy = "check its address and login, or try again later"
            raise UnavailableError(redact(f"The index answered {status} for {urlsplit(address).path}; {remedy}."))
    for file in files:
        with suppress(InvalidVersion):
            day = file.link.upload_time and file.link.upload_time.date()
            uploads[Version(file.version or "")].append((day, file.link.requires_python or ""))
    return uploads


def _artifact(name: str, version: Version, files: list[Upload]) -> Artifact:
    built = _NIGHTLY_DATE.search(str(version))
    uploaded = min((day.isoformat() for day, _ in files if day), default=None)
    lowest = [int(minor) for _, pythons in files for minor in _LOWEST_PYTHON.findall(pythons)]
    return Artifact(
        package=name,
        version=str(version),
        kind="nightly" if version.is_devrelease else "release",
        date="-".join(built.groups()) if built else uploaded,
        lowest_python=max(_OLDEST_PYTHON, min(lowest, default=0)),
    )


def source_of(sources: Sources, artifact: Artifact, *, good: bool, stamp: str | None) -> ReleaseSource:
    """The consumer's commit, with its pin and patches. `stamp` is the commit that the artifact itself names."""
    day = date.fromisoformat(artifact.date) if artifact.kind in ("nightly", "image") and artifact.date else None
    # The hour of a dated artifact's commit is unknown, so each end is taken on its safe side.
    edge = day + timedelta(days=-1 if good else 1) if day else None
    tree = stamp and sources.consumer.find(stamp)
    tree = tree or (_last_before(sources.consumer, edge) if edge else _tagged(sources, artifact))
    try:
        pin = sources.pin(tree)
    except NoPinError:
        return ReleaseSource(tree=tree, xla="")
    if artifact.kind == "image" and edge and not good:
        # An image is built from XLA's own main branch, which may be ahead of the pin.
        return ReleaseSource(tree=tree, xla=_last_before(sources.xla, edge))
    return ReleaseSource(
        tree=tree, xla=pin.commit, patches=sources.as_pinned(Subject(xla=pin.commit), tree, pin).patches
    )


def ends_between(sources: Sources, good: ReleaseSource, bad: ReleaseSource) -> Ends:
    """A release is often cut on a branch of its own, so the range starts where the two part."""
    base = sources.consumer.merge_base(good.tree, bad.tree)
    if base in (None, bad.tree):
        raise UserError("The bad release's commit is not later than the good one's; give `run` a --base and a --head.")
    ends = resolve_ends(sources, base, bad.tree)
    if base == good.tree:
        return ends
    note = f"The good release lies on a branch of its own, so the source builds start at {str(base)[:10]}."
    return ends.but(notes=(*ends.notes, note))


def _tagged(sources: Sources, artifact: Artifact) -> str:
    configured = package_of(sources.request.settings, artifact.package).tag
    forms = [configured] if configured else _USUAL_TAGS
    tags = [form.replace("{name}", artifact.package).replace("{version}", artifact.version) for form in forms]
    if found := next(filter(None, (sources.consumer.find(f"refs/tags/{tag}") for tag in tags)), None):
        return found
    raise UserError(f"{sources.consumer.name} has no tag {tags[0]}; fetch its tags, or set the package's `tag`.")


def _last_before(repository: Repository, day: date) -> str:
    """On the main branch, whichever branch the user's clone happens to be on."""
    tips = [repository.describe(sha) for sha in map(repository.find, _MAIN_BRANCHES) if sha]
    tip = max(tips, key=lambda commit: commit.date)
    if tip.date < (day - timedelta(_QUIET_DAYS)).isoformat():
        raise UserError(f"{repository.name} ends on {tip.date}, well before {day}; fetch its main branch.")
    if found := repository.run("rev-list", "-1", "--first-parent", f"--before={day}T00:00:00Z", tip.sha, "--"):
        return found
    raise UserError(f"{repository.name} has no commit from before {day}; fetch its whole history.")


def own_commits(sources: Sources, good: ReleaseSource, bad: ReleaseSource, setup: Subject) -> Line:
    """The package's commits up to the bad release, from where the good one branches off."""
    start = sources.consumer.merge_base(good.tree, bad.tree) or good.tree
    line = lay_out(sources, sources.consumer, CONSUMER, sources.request.consumer or "", start, bad.tree)
    return line.but(stretches=[Stretch(start=0, setups=(setup,))])


def project_commits(sources: Sources, good: str, bad: str) -> list[str]:
    asked = sources.request.package
    assert asked and asked.project
    listed = sources.open(asked.project.source.url).run(
        "rev-list", "--first-parent", "--reverse", f"{good}..{bad}", "--"
    )
    return listed.split()[:-1]


def changelog_entry(sources: Sources, good: str, bad: str, commit: str | None, word: str | None) -> str:
    """What `commit` added to the changelog, or else the entry between two trees that has `word`. May be empty."""

    def entries(older: str, newer: str) -> list[str]:
        diff = sources.consumer.run("diff", "-U0", older, newer, "--", "CHANGELOG.md")
        added = "\n".join(line[1:] for line in diff.splitlines() if line.startswith("+") and line[:3] != "+++")
        return [" ".join(entry.split()) for entry in re.split(r"(?m)^ *[*-] |^#.*", added) if entry.strip()]

    own = entries(f"{commit}^", commit) if commit else []
    named = [entry for entry in entries(good, bad) if word and word in entry.lower()]
    return max(named or own, key=len, default="")[:_LONGEST_ENTRY]

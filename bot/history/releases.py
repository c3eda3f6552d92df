"""List a package's releases, and find what each was built from."""

import logging
import re
from collections import defaultdict
from contextlib import suppress
from datetime import date, timedelta
from typing import cast

from packaging.version import InvalidVersion, Version

from bot.history.ends import resolve_ends
from bot.history.sources import Sources
from bot.record.history import Ends
from bot.record.releases import PackageQuestion, ReleaseSource
from workers.config.errors import UnavailableError, UserError
from workers.config.variables import redact
from workers.indexes import configured_indexes
from workers.presets.packages import package_of
from workers.trial import Artifact

_USUAL_TAGS = ("{name}-v{version}", "v{version}", "{version}", "{name}-{version}")
_INDEX_SECONDS = 30
_OLDEST_PYTHON = 9
_LOWEST_PYTHON = re.compile(r"(?:>=|~=|==)\s*3\.(\d+)")
_NIGHTLY_DATE = re.compile(r"dev(20\d\d)(0\d|1[0-2])([0-3]\d)$")

Upload = tuple[date | None, str]
"""One file's day, and the Pythons that it is for."""


def list_artifacts(sources: Sources, asked: PackageQuestion) -> list[Artifact]:
    """Withdrawn releases are kept, since those are often the broken ones. Release candidates are left out."""
    installed = asked.installed
    try:
        uploads = _uploads(asked.name, package_of(sources.request.settings, asked.name).nightly_index)
    except UnavailableError:
        if installed is None or asked.good:
            raise
        uploads = {}
    found = {
        version: _artifact(asked.name, version, files)
        for version, files in uploads.items()
        if version.is_devrelease or not version.is_prerelease
    }
    if installed:
        found.setdefault(
            Version(installed.version), Artifact(package=asked.name, version=installed.version, kind="installed")
        )
    if not found:
        raise UserError(f"The package index has no {asked.name}; check the name, and the index that pip or uv uses.")
    return [found[version] for version in sorted(found)]


def _uploads(name: str, nightly_index: str | None) -> dict[Version, list[Upload]]:
    # It takes a quarter of a second to load, and most bisections have no package.
    from unearth import PackageFinder
    from unearth.fetchers import Fetcher, PyPIClient

    logging.getLogger("unearth").setLevel(logging.ERROR)
    indexes, uploads = configured_indexes(), defaultdict(list)
    with PyPIClient(timeout=_INDEX_SECONDS) as session:
        main = filter(None, [indexes.main])
        finder = PackageFinder(cast(Fetcher, session), index_urls=main, ignore_compatibility=True)
        for url in filter(None, (*indexes.further, nightly_index)):
            finder.add_index_url(url)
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


def source_of(sources: Sources, artifact: Artifact, *, good: bool) -> ReleaseSource:
    """The consumer's commit, with its pin and patches."""
    dated = artifact.kind in ("nightly", "image") and artifact.date
    tree = _around(sources, date.fromisoformat(dated), before=good) if dated else _tagged(sources, artifact)
    pin = sources.pin(tree)
    return ReleaseSource(tree=tree, xla=pin.commit, patches=sources.patches(tree, pin))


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


def _around(sources: Sources, day: date, *, before: bool) -> str:
    """The hour of a nightly's commit is unknown, so each end is taken on its safe side."""
    edge = day + timedelta(days=-1 if before else 1)
    if found := sources.consumer.run("rev-list", "-1", "--first-parent", f"--before={edge}T00:00:00Z", "HEAD", "--"):
        return found
    raise UserError(f"{sources.consumer.name} has no commit from before {edge}; fetch its whole history.")

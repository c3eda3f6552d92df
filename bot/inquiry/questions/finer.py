"""Between two releases, with no build: the nightlies, the dated images, and the package's own commits."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from bot.history.releases import changelog_entry, own_commits
from bot.inquiry.hunting.hunt import Hunt
from bot.inquiry.hunting.mixing import installed_in
from bot.inquiry.hunting.shelf import Shelf
from bot.inquiry.proof.rule import prove
from bot.inquiry.questions.answering import answer
from bot.inquiry.questions.blame import pair_at
from bot.record.triage import Pair, Triage
from bot.record.verdict import Verdict
from workers.diagnosis import Diagnosis
from workers.presets.packages import package_of
from workers.trial import Artifact

OWN_COMMITS = "the package"


def proven_pair(shelf: Shelf, artifacts: Sequence[Artifact], activity: str, prior: Sequence[float] = ()) -> Pair | None:
    found = shelf.hunt(artifacts, activity, prior).run()
    return pair_at(found, artifacts, prove(found)) if found.sides else None


def narrow_by_nightlies(shelf: Shelf, triage: Triage) -> Triage:
    """Search the nightlies or the dated images between the two releases, where there are any."""
    if (pair := triage.releases) is None:
        return triage
    # Images are compared only with images, as they differ from wheels in more than their day.
    line = [pair.good, *shelf.nightlies_between(pair.good, pair.bad), pair.bad]
    if len(line) == 2 and package_of(shelf.case.request.settings, shelf.name).images:
        line = shelf.images_around(pair.good, pair.bad)
    if len(line) <= 2:
        return triage
    found = proven_pair(shelf, line, "Searching the nightlies")
    if found is None or (found.good, found.bad) == (pair.good, pair.bad):
        return triage.noting("The nightlies between the two releases did not narrow it.")
    return triage.but(nightlies=found)


def find_own_commit(shelf: Shelf, triage: Triage) -> Verdict | None:
    """Run the package's Python from a checkout, in the good release's environment. None if that proves no commit."""
    case, pair = shelf.case, triage.releases
    has_native_part = bool(package_of(case.request.settings, shelf.name).companions)
    if not (pair and triage.sources) or (has_native_part and triage.side != "jax"):
        return None
    if (held := installed_in(case, shelf.subject(pair.good))) is None:
        return None
    label = Artifact(package=shelf.name, version=shelf.name, kind="environment")
    setup = shelf.subject(pair.good).but(prebuilt=label, installation=held.but(mixed=has_native_part))
    line = case.line(OWN_COMMITS, partial(own_commits, good=triage.sources[0], bad=triage.sources[1], setup=setup))
    hunt = Hunt(case, line, f"Searching the commits of {shelf.name}", OWN_COMMITS, shelf.target)
    # With a side, a mixed run has shown already that the bad release's Python fails there.
    if not (triage.side or shelf.target.worse or hunt.track.visit(line.size, hunt.activity).failures):
        return None
    failures = shelf.target.failures
    prior = case.ranking(OWN_COMMITS, Diagnosis(failures=failures)).prior if failures else None
    verdict = answer(replace(hunt, prior=prior))
    return verdict if verdict.commit else None


def with_changelog(shelf: Shelf, triage: Triage, commit: str | None) -> Triage:
    """What the changelog says of the commit, or of the setting that cures it. It tells of deliberate changes."""
    setting = next((switch.name for switch in triage.switches if switch.name.startswith("jax_")), None)
    if triage.sources is None or not (commit or setting):
        return triage
    known, key = shelf.case.history.releases.changelog, f"{commit} {setting}"
    good, bad = (source.tree for source in triage.sources)
    read = partial(changelog_entry, good=good, bad=bad, commit=commit, word=setting and setting.removeprefix("jax_"))
    return triage.but(changelog=shelf.case.need("the changelog", known, key, read) or None)

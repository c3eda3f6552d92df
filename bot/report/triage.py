"""What the releases and the switches showed."""

import shlex
from textwrap import fill

from bot.record.history import CONSUMER, XLA
from bot.record.triage import Blamed, Pair, Switch, Triage, Variables
from bot.report.page import Page, bullets, paragraphs
from bot.report.words import count

_SWITCHES_SHOWN, _SUSPECTS_SHOWN = 4, 5
_SIDES = {
    "xla": "The failure comes and goes with jaxlib alone, which holds XLA. jax's Python is not the cause.",
    "jax": "The failure comes and goes with jax's Python alone, on the same jaxlib. XLA is not the cause.",
}
_ONLY_THERE = "It was seen to work in that release only. One that does not know the flag aborts."
_ONLY_TIMED = "This test may only measure time. A switch can make a program fast and wrong, so check the results too."


def as_assignments(variables: Variables) -> str:
    """As a shell takes them before a command."""
    return " ".join(f"{name}={shlex.quote(value)}" for name, value in variables)


def as_typed(switch: Switch) -> str:
    """What a user types to have the switch."""
    name, value = switch.variables[0]
    if not switch.needs_code:
        return as_assignments(switch.variables)
    literal = {"0": "False", "1": "True"}.get(value, value if value.isdigit() else f'"{value}"')
    return f'jax.config.update("{name.lower()}", {literal})'


def change_words(blamed: Blamed) -> str:
    """Such as "numpy 1.26.4 and 2.0.0"."""
    if blamed.kind == "project":
        return f"the project's commits {blamed.good[:10]} and {blamed.bad[:10]}"
    if not (blamed.good and blamed.bad):
        return (
            f"no {blamed.name} and {blamed.name} {blamed.bad}"
            if blamed.bad
            else f"{blamed.name} {blamed.good} and none"
        )
    return f"{'Python' if blamed.kind == 'python' else blamed.name} {blamed.good} and {blamed.bad}"


def triage_report(page: Page, triage: Triage, *, with_suspects: bool) -> str:
    return paragraphs(
        [
            _releases(page, triage),
            triage.side and _SIDES[triage.side],
            triage.changelog and f"The changelog says:\n\n{page.style.block(fill(triage.changelog, 100), 'text')}",
            _constraint(page, triage),
            _workarounds(page, triage),
            _offer(page, triage),
            _sources(page, triage) if with_suspects else None,
            _suspects(page, triage) if with_suspects else None,
            bullets(map(page.style.prose, triage.notes)),
        ]
    )


def fix_sentence(triage: Triage) -> str | None:
    if triage.fixed_in:
        evidence = f", where {count(triage.fix_passes, 'run')} passed and none failed" if triage.fix_passes else ""
        return f"It is fixed in {triage.fixed_in.name}{evidence}."
    return f"It is not fixed yet: {triage.still_fails_in.name} has it." if triage.still_fails_in else None


def early_findings(triage: Triage) -> list[str]:
    """One plain line for each thing that is known so far."""
    pair, best = triage.releases, next(iter(triage.switches), None)
    found = (
        pair and not pair.medians and f"{pair.good.name} passes, and {pair.bad.version} fails.",
        pair and pair.medians and f"{pair.bad.name} is worse than {pair.good.version}.",
        best and f"Workaround: {as_typed(best)}",
        fix_sentence(triage),
    )
    return [text for text in found if isinstance(text, str) and text]


def _releases(page: Page, triage: Triage) -> str:
    pairs = (("release", triage.releases), ("nightly", triage.nightlies))
    lines = [_pair(page, f"{kind} of {triage.package}", pair) for kind, pair in pairs if pair]
    if len(triage.blamed) > 1:
        changes = "; ".join(map(change_words, triage.blamed))
        lines.append(page.style.prose(f"It takes all of these changes, and passes without any one: between {changes}."))
    return bullets(filter(None, [*lines, page.style.prose(fix_sentence(triage) or "")]))


def _offer(page: Page, triage: Triage) -> str | None:
    """No module or input enters a comment."""
    if not (triage.blamed or triage.reproducer):
        return None
    offer = f"{page.style.code(f'xla-bisect report {page.bisection.id} --to DIR')} writes an issue to file"
    if (small := triage.reproducer) is None:
        return f"{offer}."
    sizes = f"{count(small.instructions, 'instruction')}, cut down from {small.original_instructions:,}"
    return f"{offer}, with a reproducer of {sizes}."


def _constraint(page: Page, triage: Triage) -> str | None:
    if triage.constraint is None:
        return None
    style, upgrade = page.style, triage.upgrade
    until = f"It can go once you require {triage.fixed_in.version} or later." if triage.fixed_in else None
    instead = f"Or upgrade to {style.code(upgrade.name)}, with which the test passes." if upgrade else None
    return paragraphs(
        [f"{style.strong('To avoid it')}, require:", style.block(triage.constraint, "text"), until, instead]
    )


def _pair(page: Page, kind: str, pair: Pair) -> str:
    good, bad = (page.style.code(each.version) for each in (pair.good, pair.bad))
    text = f"The last good {kind} is {good}, and the first bad one {bad}."
    if pair.medians:
        text += f" The metric's median goes from {pair.medians[0]:.4g} to {pair.medians[1]:.4g}."
    if pair.unjudged:
        listed = page.style.cell(", ".join(pair.unjudged))
        return f"{text} Those between them ({listed}) cannot be installed here, or fail another way."
    return text


def _workarounds(page: Page, triage: Triage) -> str | None:
    style = page.style
    if not triage.switches_tried or triage.failing is None:
        return None
    release = style.code(triage.failing.name)
    if not triage.switches:
        return f"None of the {triage.switches_tried} switches that were tried cures {release}."
    best, *others = triage.switches[:_SWITCHES_SHOWN]
    cures = f"{len(triage.switches)} of the {triage.switches_tried} switches tried"
    return paragraphs(
        [
            f"{style.strong('Workaround')} for {release}:",
            style.block(as_typed(best), "text"),
            f"That {_effect(page, triage, best)}",
            _ONLY_THERE if best.variables[0][0] == "XLA_FLAGS" and best.kind != "pass" else None,
            _ONLY_TIMED if triage.only_timed and not all(each.same_output for each in (best, *others)) else None,
            f"In all, {cures} cure it. The next narrowest:" if others else None,
            bullets(f"{style.code(as_typed(each))} {_effect(page, triage, each)}" for each in others),
        ]
    )


def _effect(page: Page, triage: Triage, switch: Switch) -> str:
    does = {
        "default": "sets a changed default back",
        "pass": "disables a pass" + " that changes nothing in the good release" * switch.new,
        "feature": "switches a feature off",
        "level": "lowers a level",
    }[switch.kind]
    text = f"{does}, and passed {count(switch.passes, 'run')}."
    if switch.reproduces is None or triage.releases is None:
        return text
    good = page.style.code(triage.releases.good.version)
    return f"{text} With the new default, {good} {'fails too' if switch.reproduces else 'still passes'}."


def _sources(page: Page, triage: Triage) -> str | None:
    if triage.sources is None:
        return None
    good, bad = triage.sources
    consumer = f"{triage.package} from {page.sha(good.tree, CONSUMER)} to {page.sha(bad.tree, CONSUMER)}"
    if triage.side == "jax" or not bad.xla:
        return f"The change lies in {consumer}."
    if good.xla == bad.xla:
        return f"The change lies in {consumer}. Both pin XLA at {page.sha(good.xla)}."
    return f"The change lies in {consumer}, or in XLA from {page.sha(good.xla)} to {page.sha(bad.xla)}."


def _suspects(page: Page, triage: Triage) -> str | None:
    if not triage.suspects:
        return None
    listing = bullets(
        f"{'XLA' if each.repository == XLA else triage.package} {page.commit(each.commit, each.repository)} "
        f"({each.probability:.0%}): {page.style.prose('; '.join(each.reasons[:3]) or 'no clue points to it')}"
        for each in triage.suspects[:_SUSPECTS_SHOWN]
    )
    return f"{page.style.strong('Suspects, all unproven')}:\n\n{listing}"


def triage_json(triage: Triage, asked: str) -> dict[str, object]:
    """Scripts rely on these keys."""
    found = {
        "blamed": [each.model_dump() for each in triage.blamed],
        "side": triage.side,
        "constraint": triage.constraint,
        "constraint_until": triage.fixed_in and triage.fixed_in.version,
        "upgrade": triage.upgrade and f"{triage.upgrade.package}=={triage.upgrade.version}",
        "changelog": triage.changelog,
        "reproducer": triage.reproducer
        and triage.reproducer.model_dump(include={"instructions", "original_instructions"})
        | {"needs_inputs": bool(triage.reproducer.inputs)},
    }
    if asked and asked != triage.package:
        triage = Triage(package=asked)  # The other keys are about the package that was asked about.
    releases, nightlies, sources = triage.releases, triage.nightlies, triage.sources
    return found | {
        "package": triage.package or None,
        "last_good": releases and releases.good.version,
        "first_bad": releases and releases.bad.version,
        "fixed_in": triage.fixed_in and triage.fixed_in.version,
        "still_fails_in": triage.still_fails_in and triage.still_fails_in.version,
        "unjudged": list(releases.unjudged) if releases else [],
        "last_good_nightly": nightlies and nightlies.good.version,
        "first_bad_nightly": nightlies and nightlies.bad.version,
        "sources": sources
        and {end: {CONSUMER: s.tree, XLA: s.xla} for end, s in zip(("good", "bad"), sources, strict=True)},
        "backend": triage.backend,
        "programs": triage.programs,
        "switches": [
            {
                "variables": dict(switch.variables),
                "typed": as_typed(switch),
                "kind": switch.kind,
                "name": switch.name,
                "passes": switch.passes,
                "reproduces": switch.reproduces,
                "only_timed": triage.only_timed and not switch.same_output,
            }
            for switch in triage.switches
        ],
        "suspects": [
            {
                "commit": each.commit.sha,
                "probability": each.probability,
                "reasons": list(each.reasons),
                "repository": each.repository,
                "title": each.commit.title,
            }
            for each in triage.suspects
        ],
    }

"""Evidence from what an error says: its names and words, in the lines that commits add and remove."""

from bot.suspects.changes import Diffs, Use, find_uses
from bot.suspects.clues import Clues, Needle, Sort
from bot.suspects.evidence import Family, Scoreboard
from bot.suspects.places import SAME_FILE, Span, is_test, path_fit

_WEIGHTS = {Sort.NAME: 4.0, Sort.PHRASE: 2.0, Sort.REVISION: 8.0, Sort.USE: 4.0, Sort.FLAG: 2.0, Sort.PASS: 2.0}


def _changed_home(uses: list[Use]) -> tuple[str, str] | None:
    """The header that a definition leaves, and the one that it goes to."""
    headers = [use for use in uses if use.path.endswith(".h")]
    left, entered = ([use.path for use in headers if use.defined * sign > 0] for sign in (-1, 1))
    return (left[0], entered[0]) if left and entered and left[0] != entered[0] else None


def _fit(uses: list[Use], needle: Needle, clues: Clues, fixing: bool) -> tuple[float, str]:
    """How well one commit's uses of a needle explain the error, and the reason in words."""

    def closeness(use: Use) -> float:
        if needle.sort is Sort.USE and use.path.rpartition("/")[0] in (n.path.rpartition("/")[0] for n in clues.files):
            return 0.2  # its own package, not a new user
        if any(path_fit(named.path, use.path) >= SAME_FILE for named in clues.files[:3]):
            return 3.0
        return 0.3 if is_test(use.path) else 1.0

    best = max(uses, key=lambda use: (closeness(use), abs(use.defined), use.added + use.removed))
    added, removed = sum(use.added for use in uses), sum(use.removed for use in uses)
    defined = sum(use.defined for use in uses)
    name = f'the error\'s words "{needle.text}"' if needle.sort is Sort.PHRASE else needle.text
    if clues.lacks_something and (defined > 0 if fixing else defined < 0):
        path = next(use.path for use in uses if use.defined * defined > 0)
        return 6.0, f"{'adds' if fixing else 'removes'} a definition of {name} in {path}"
    if clues.lacks_something and not fixing and (homes := _changed_home(uses)):
        return 6.0, f"moves the definition of {name} from {homes[0]} to {homes[1]}"
    if needle.sort is Sort.FLAG and clues.refuses_flag and added != removed:
        verb = "adds" if added > removed else "removes"
        return (6.0 if (added > removed) == fixing else 0.1) * closeness(best), f"{verb} the flag {name} in {best.path}"
    if needle.sort is Sort.PASS:
        verb = "adds" if added > removed else "takes out" if added < removed else "moves or changes"
        return (0.1 if is_test(best.path) else 1.0 if added else 0.5), f"{verb} the pass {name} in {best.path}"
    if added == removed:
        verb = "changes lines with" if added else "changes code within"
        return 0.3 * closeness(best), f"{verb} {name} in {best.path}"
    # A break tends to bring the name in, and a fix to take it out.
    strength = 1.0 if (added < removed) == fixing else 0.6 if clues.lacks_something else 0.3
    if needle.sort is Sort.REVISION and strength < 1:
        strength = 0.05
    return strength * closeness(best), f"{'adds' if added > removed else 'removes'} {name} in {best.path}"


def _without_moves(found: dict[str, list[Use]], span: Span) -> dict[str, list[Use]]:
    """The diff of a moved file holds all its lines, though none of them is new."""
    kept = {c.sha: [use for use in found[c.sha] if not c.moves(use.path)] for c in span.changes if c.sha in found}
    return {sha: uses for sha, uses in kept.items() if uses}


def add_texts(evidence: Scoreboard, span: Span, clues: Clues, diffs: Diffs | None = None) -> None:
    """Suspect the commits whose diffs add or remove the error's names and phrases. Reads `diffs` if not given."""
    order = {change.sha: index for index, change in enumerate(span.changes)}
    uses = diffs.uses if diffs else find_uses(span.repository, span.changes, clues.needles)
    for needle, found in uses.items():
        by_commit = _without_moves(found, span) if clues.at_run_time else found
        commits = sorted((sha for sha in by_commit if sha in order), key=order.__getitem__)
        fits = {sha: _fit(by_commit[sha], needle, clues, span.fixing) for sha in commits}
        introduced = len(commits) > 1 and not any(use.removed or use.inside for use in by_commit[commits[0]])
        if introduced and not span.fixing and needle.sort is not Sort.USE:
            # Later commits only spread a name that this one may have introduced.
            strength, reason = fits[commits[0]]
            fits[commits[0]] = 2 * strength, f"{reason}, before any other commit of the range"
        if needle.relation:
            fits = {sha: (strength, f"{reason}; {needle.relation}") for sha, (strength, reason) in fits.items()}
        vague = needle.sort in (Sort.USE, Sort.PASS)
        evidence.add(Family.TEXT, needle.weight * _WEIGHTS[needle.sort], fits, vague=vague)

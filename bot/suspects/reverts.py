"""Which commits say that they revert another."""

import re

from workers.git.repository import Repository

_CLAIM = re.compile(
    r"\b(?:reverts?|reverting|roll(?:ing|s)?[ -]?back)(?: of)?:?(?: commit)?:?\s+"
    r"(?:https://\S{1,200}/commit/|[\w.-]{1,100}/[\w.-]{1,100}@)?([0-9a-f]{7,40})\b",
    re.IGNORECASE,
)


def claimed_reverts(message: str) -> list[str]:
    """The hashes, full or short, that a commit message says it reverts."""
    return [found.lower() for found in _CLAIM.findall(message)]


def reverts(repository: Repository, older: str, newer: str) -> dict[str, str]:
    """For each reverted commit, the first commit in `older..newer` that says it reverts it."""
    log = repository.run("log", "--first-parent", "--reverse", "-z", "--format=%H%n%B", f"{older}..{newer}", "--")
    claims = [(named, entry[:40]) for entry in log.split("\0") for named in claimed_reverts(entry[41:])]
    full = full_hashes(repository, [named for named, _ in claims])
    return {full[named]: reverter for named, reverter in reversed(claims) if named in full}


def full_hashes(repository: Repository, names: list[str]) -> dict[str, str]:
    """Those of `names` that are exactly one commit of the repository, with that commit."""
    answers = repository.look_up_each((f"{name}^{{commit}}" for name in names), "objectname")
    return {name: answer for name, answer in zip(names, answers, strict=True) if " " not in answer}

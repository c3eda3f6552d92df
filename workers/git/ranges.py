"""Turn two revisions into a range of commits, or say what is wrong with them."""

from workers.config.errors import UserError
from workers.git.repository import BRANCHES_AND_TAGS, Commit, Repository


def resolve_range(repository: Repository, good: str, bad: str, *, find_fix: bool = False) -> tuple[str, str]:
    """The full hashes of the two ends. Refuses ends that are in the wrong order for the question."""
    good, bad = repository.resolve(good, "The good commit"), repository.resolve(bad, "The bad commit")
    if is_backward(repository, good, bad) == find_fix:
        return good, bad
    if find_fix:
        raise UserError(
            f"The good commit {good[:10]} is older than the bad commit {bad[:10]}, and a fix comes after the failure; "
            "swap them, or search for the break instead."
        )
    raise UserError(
        f"The good commit {good[:10]} is newer than the bad commit {bad[:10]}; "
        "swap them, or ask for the fix (--find-fix)."
    )


def is_backward(repository: Repository, good: str, bad: str) -> bool:
    """Whether the bad commit is the older one. Refuses two that are equal or unrelated."""
    if good == bad:
        raise UserError(f"The good and the bad commit are both {good[:10]}; give one that passes and one that fails.")
    base = repository.merge_base(good, bad)
    if base not in (good, bad):
        remedy = f"try their merge base {base[:10]} as the good one" if base else "give two commits of one branch"
        problem = f"{good[:10]} and {bad[:10]} are unrelated, as neither descends from the other"
        raise repository.missing_history(problem, remedy)
    return base == bad


def fork_point_of(consumer: Repository, base: str, head: str) -> str:
    """The commit at which `head` parts from the revision `base`."""
    if found := consumer.merge_base(consumer.resolve(base, "The base"), head):
        return found
    raise consumer.missing_history("The base and the head share no history", "give two commits of one branch")


def commits_between(repository: Repository, older: str, newer: str, limit: int) -> list[Commit]:
    """The first-parent commits after `older` up to `newer`, led by the parent of the first of them.

    That is `older` itself, unless it came in through a merge: proof needs each commit's real parent.
    """
    newest_first = repository.log(f"--max-count={limit + 1}", f"{older}..{newer}", "--")
    if len(newest_first) > limit:
        raise UserError(f"The range holds over {limit:,} commits; narrow it, or raise `limits.range_commits`.")
    if not newest_first:
        return [repository.describe(older)]
    parent = repository.log("--skip=1", "-1", newest_first[-1].sha, "--")
    if not parent:
        problem = f"{older[:10]} is not on the main line of {newer[:10]}"
        raise repository.missing_history(problem, "give a commit that is")
    return [*parent, *reversed(newest_first)]


def descendants(repository: Repository, older: str, newer: str) -> list[str]:
    """The first-parent commits up to `newer` that descend from `older`, oldest first."""
    span = f"{older}..{newer}"
    return repository.run("rev-list", "--first-parent", "--ancestry-path", "--reverse", span, "--").split()


def require_on_branch(repository: Repository, commit: str) -> None:
    """Refuse a commit that is on no branch or tag. GitHub also serves the untrusted commits of forks by hash."""
    if not repository.run("for-each-ref", "--count=1", f"--contains={commit}", *BRANCHES_AND_TAGS):
        raise UserError(
            f"{commit[:10]} is on no branch of {repository.name}; "
            "give a merged commit, or list its repository under `forks` in the config."
        )

"""The bot's short replies. The report itself is worded in `bot.report`."""

from urllib.parse import quote

from bot.report.escape import code
from workers.config.settings import Repo

_SEE_HELP = "`/bisect help` lists the commands."
_COMMANDS = {
    "/bisect": "Find the XLA commit that breaks this PR's pin update",
    "/bisect JOB": "The same, for the failure of the CI job with this name or address",
    "/bisect GOOD..BAD": "Search between two XLA commits or tags; `..HEAD` searches from the old pin to XLA's head",
    "/bisect verify COMMIT": "Build one commit and its parent; `#N` is the commit that landed an XLA pull request",
    "/bisect fix": "Find the later commit that fixes it",
    "/bisect all": "Find the culprit of every failure in the range",
    "/bisect workaround": "Also try a patch that adapts this project, then picking the fix or reverting the culprit",
    "/bisect status": "Say how far the bisection is",
    "/bisect cancel": "Stop it",
    "/bisect resume": "Go on with a cancelled one, keeping its builds",
    "/bisect retry": "Run it again without trusting stored trials",
}
_FORMS = {
    "culprit": "A range takes two commits, the older one first: `/bisect GOOD..BAD`.",
    "fix": "Write `/bisect fix`, `/bisect fix BAD`, or `/bisect fix BAD..FIXED`.",
    "verify": "Name one commit: `/bisect verify COMMIT`, or `/bisect verify COMMIT GOOD..BAD`.",
}

NEEDS_RANGE = "An issue has no pin update to search; give the XLA commits as `/bisect GOOD..BAD`."
NOTHING_RUNNING = "No bisection is running here; start one with `/bisect`."
NOTHING_YET = "There has been no bisection here; start one with `/bisect`."
STILL_RUNNING = "The bisection is still running; wait for its verdict, or `/bisect cancel` it before a retry."
NOT_CANCELLED = "No cancelled bisection is left here to go on with; `/bisect retry` runs the latest one again."
CLOSED_MEANWHILE = "This PR was closed before the bisection could start; ask again with `/bisect` if you still want it."

PULL_CLOSED = "The pull request was closed."
SUPERSEDED = "A push changed the pin, so a new bisection has superseded this one."
SUPERSEDED_IN_FORK = "A push changed the pin and superseded this bisection; comment /bisect to search the new range."

TRACKING_TITLE = "Nightly failures found by xla-bisect"
TRACKING_BODY = (
    "Each comment below is the bisection of one nightly failure that no pull request brought in, and says when that "
    "nightly is green again. Close this issue at any time: the next such failure opens a new one."
)


def _names(names: list[str]) -> str:
    return ", ".join(code(name) for name in names)


def help_text(repo: Repo) -> str:
    """The table of commands, and the names that this repository has for the options."""
    rows = "\n".join(f"| `{command}` | {meaning} |" for command, meaning in _COMMANDS.items())
    options = {"env": list(repo.environments), "test": list(repo.tests), "dependency": list(repo.dependencies)}
    choices = [f"Add `{option}=NAME` to choose one of {_names(names)}." for option, names in options.items() if names]
    if repo.comment_scripts:
        choices.append("`/bisect 0.6.1..0.6.2` with a `python` code block searches the releases with that script.")
    return "\n\n".join([f"| Command | Meaning |\n| --- | --- |\n{rows}", *choices])


def too_long(limit: int) -> str:
    return f"That command is over {limit:,} characters; put it on a line of its own."


def not_understood(word: str) -> str:
    return (
        f"{code(word, 80)} is neither an option nor a tag or a commit hash of 7 to 40 digits; "
        f"write `/bisect` or `/bisect GOOD..BAD`. {_SEE_HELP}"
    )


def no_such_job(typed: str, failed: list[str]) -> str:
    """For words that are no option, and that name none of the jobs that failed."""
    remedy = f"name one of {_names(failed[:20])}" if failed else "give a failed job's address, or leave it out"
    return f"{code(typed, 200)} is neither an option nor a job that failed here; {remedy}. {_SEE_HELP}"


def machine_failed(job: str) -> str:
    return f"{code(job)} failed because of its machine, which no commit causes; run it again."


def contradiction(word: str) -> str:
    return f"{code(word, 80)} contradicts another word of the command; keep one of them. {_SEE_HELP}"


def takes_nothing(action: str) -> str:
    return f"This command takes no commits or options; write just `/bisect {action}`."


def wrong_commits(mode: str) -> str:
    """For a command with too many or too few commits."""
    return _FORMS[mode]


def unknown_name(kind: str, typed: str, known: list[str]) -> str:
    """For an environment, test or dependency that the config lacks."""
    remedy = f"choose one of {_names(known)}" if known else "ask the bot's operator to add it"
    return f"No {kind} named {code(typed, 80)} is configured; {remedy}."


def not_allowed(user: str) -> str:
    return f"{code(user)} has no write permission here, which `/bisect` needs; ask a maintainer to comment."


def too_many(user: str, limit: int) -> str:
    return f"{code(user)} has used the {limit} commands that one person gets in an hour; try again later."


def could_not(problem: str) -> str:
    return f"That did not work: {code(problem, 1000)}"


def cancelled_by(user: str) -> str:
    return f"Cancelled by {user}. `/bisect resume` goes on from here."


def status(bisections: list[tuple[str, str | None]]) -> str:
    """One line for each bisection, from its headline and the address of its comment."""
    return "\n".join(f"- {headline}" + (f" ([report]({url}))" if url else "") for headline, url in bisections)


def green_again(url: str | None) -> str:
    """Says that the nightly passes. `url` is escaped, since a status's sender can write anything there."""
    link = f" ([run]({quote(url, safe=':/?&=#%;')}))" if url and url.startswith(("https://", "http://")) else ""
    return f"**The nightly is green again**{link}."

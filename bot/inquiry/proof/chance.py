"""Signs that a build's failures may be accidents, so that a proof needs more of them than a plain history's does."""

import re

from bot.inquiry.evidence.judge import diagnoses_of, judge
from bot.inquiry.hunting.track import Track

# A commit can cause these errors, so they are no fault of the infrastructure. More often an index or the network does.
_FROM_OUTSIDE = re.compile(
    r"find a version|no matching distribution|unable to locate package|failed to (?:fetch|download|connect)"
    r"|connection (?:reset|refused|closed|aborted|timed out)|network is unreachable|(?:service|temporarily) unavailable"
    r"|bad gateway|too many requests|stale file handle|input/output error|text file busy",
    re.IGNORECASE,
)


def accidents_with_the_target(track: Track) -> int:
    """How often the target itself was seen where a pass contradicts it."""
    return sum(any(judge([t], track.target).failures for t in each.failed) for each in track.case.trust.incidents)


def may_be_chance(track: Track, at: int) -> bool:
    """Whether anything in the record is unlike a history in which the commit at `at` breaks the build for good."""
    case = track.case
    logs = (log for trial in case.trials for log in diagnoses_of(trial))
    # A log that a user gave is one more sighting of the target, and says that it is meant.
    unasked = (log for log in logs if not (case.request.target and track.target.sighting(log)))
    passes_later = any(track.best(later)[1].passes for later in track.visited if later > at)
    return bool(case.trust.incidents) or passes_later or any(_FROM_OUTSIDE.search(log.key.error) for log in unasked)

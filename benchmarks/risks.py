"""Check the ranking's risks against history: how often the commits of each band of risk were reverted.

Usage: python -m benchmarks.risks CLONE OLDER NEWER
"""

import argparse
from bisect import bisect
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from statistics import mean

from bot.suspects.changes import read_changes, read_diffs
from bot.suspects.defaults import read_flips
from bot.suspects.places import Paths, Span
from bot.suspects.reverts import claimed_reverts, reverts
from bot.suspects.risks import risks_of
from workers.git.repository import Repository

BANDS = (0, 0.3, 1, 2, 5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path)
    parser.add_argument("older")
    parser.add_argument("newer")
    options = parser.parse_args()
    repository = Repository.open(options.clone)
    older, newer = repository.resolve(options.older), repository.resolve(options.newer)
    changes = read_changes(repository, f"{older}..{newer}")
    flips = read_flips(Span(repository, older, newer, changes, fixing=False), Paths(changes))
    # Any flip counts, since over so long a range one that was reverted would never stand.
    flips = [replace(flip, stands=True) for flip in flips]
    risks = risks_of(changes, read_diffs(repository, changes, []).lines, flips, None)
    reverted, bands = reverts(repository, older, "HEAD"), defaultdict(list)
    for change in changes:
        if not claimed_reverts(change.message):
            bands[BANDS[bisect(BANDS, risks[change.sha][0]) - 1]].append(change.sha in reverted)
    print("| Risk from | Commits | Reverted |\n| --- | --- | --- |")
    for band, outcomes in sorted(bands.items()):
        print(f"| {band} | {len(outcomes):,} | {mean(outcomes):.1%} |")


if __name__ == "__main__":
    main()

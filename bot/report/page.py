"""What every part of one report needs: the style, and how commits and trials are named."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from bot.record.bisection import Bisection, trial_number
from bot.record.history import CONSUMER, XLA, Subject, Suspect
from bot.record.releases import RELEASES
from bot.report.links import Links
from bot.report.style import Style
from bot.report.words import count
from workers.config.settings import DEFAULT_UPSTREAM
from workers.git.repository import Commit
from workers.pins.projects import address_of

_HOSTED = re.compile(r"(?:(https?://)|ssh://git@|git@)([\w.-]+(?::\d+(?=/))?)[:/]([\w./-]+?)(?:\.git)?/?")


def web_address(url: str | None) -> str | None:
    """Where a browser finds a repository, from its git address. None for a path."""
    found = _HOSTED.fullmatch(url or "")
    return f"{found[1] or 'https://'}{found[2]}/{found[3]}" if found else None


def worth_listing(suspects: Iterable[Suspect]) -> list[Suspect]:
    """Leaves out those whose chance would be shown as 0%."""
    return [suspect for suspect in suspects if round(suspect.probability, 2)]


def paragraphs(parts: Iterable[str | None]) -> str:
    """Join the parts that are not empty."""
    return "\n\n".join(filter(None, parts))


def bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)


@dataclass
class Page:
    bisection: Bisection
    style: Style
    links: Links | None = None

    @cached_property
    def _commits(self) -> dict[str, Commit]:
        return {commit.sha: commit for line in self.bisection.history.lines.values() for commit in line.commits}

    def known(self, sha: str) -> Commit:
        """The commit with its title and author, if the history holds it."""
        return self._commits.get(sha) or Commit(sha=sha)

    def address(self, repository: str) -> str | None:
        """The web address of XLA, the consumer, a project on the way or a dependency."""
        request, ends = self.bisection.request, self.bisection.history.ends
        if repository == XLA:
            # An upstream given as a path is a local clone of XLA.
            return web_address(ends.upstream if ends else request.settings.upstream) or DEFAULT_UPSTREAM
        on_the_way = (each for trial in self.bisection.trials for each in trial.subject.via if each.name == repository)
        if via := next(on_the_way, None):
            return web_address(address_of(via.project, request.settings.via)) or address_of(via.project, {})
        recipe = request.settings.dependencies.get(repository)
        return web_address(request.consumer if repository == CONSUMER else recipe.url if recipe else None)

    def sha(self, sha: str, repository: str = XLA) -> str:
        """A short hash, linked to its commit."""
        if repository == RELEASES:
            return self.style.cell(sha)
        address = self.address(repository)
        return self.style.link(self.style.code(sha[:10]), address and f"{address}/commit/{sha}")

    def commit(self, commit: Commit, repository: str = XLA) -> str:
        """A linked short hash, and the title if it is known."""
        title = commit.title or self.known(commit.sha).title
        return self.sha(commit.sha, repository) + (f" {self.style.code(title)}" if title else "")

    def trial(self, trial_id: str | None) -> str:
        """A trial's number, linked to its log."""
        if trial_id is None:
            return "no build"
        address = self.links.trial(self.bisection.id, trial_id) if self.links else None
        return self.style.link(trial_number(trial_id), address)

    def conditions(self, subject: Subject) -> str:
        """How a subject departs from the head's own tree, patches and environment."""
        ends, patches = self.bisection.history.ends, self.bisection.history.patches
        usual, parts = ends.bad_subject if ends else None, []
        if ends is None or usual is None or subject.prebuilt:
            return ""
        if subject.tree != usual.tree:
            parts.append("base tree" if subject.tree == ends.base else f"tree {str(subject.tree)[:10]}")
        parts += [f"{name} {at[:10]}" for name, at in subject.on_the_way.items() if usual.on_the_way.get(name) != at]
        if subject.patches != usual.patches and ends.good_subject and subject.patches == ends.good_subject.patches:
            parts.append("base patches")
        else:
            for word, ours, theirs in (("without", usual, subject), ("with", subject, usual)):
                if names := [patches[key].name for key in ours.patches if key not in theirs.patches]:
                    listed = self.style.cell(", ".join(names)) if len(names) < 3 else count(len(names), "patch file")
                    parts.append(f"{word} {listed}")
        if subject.environment != usual.environment:
            parts.append(self.style.cell(subject.environment))
        return ", ".join(parts)

    def suspects(self, suspects: Iterable[Suspect], repository: str = XLA) -> str:
        """A list of suspects with their chances and reasons. Empty if none is worth listing."""
        return bullets(
            f"{self.commit(self.known(suspect.commit), repository)} ({suspect.probability:.0%}): "
            + self.style.prose("; ".join(suspect.reasons[:3]))
            for suspect in worth_listing(suspects)
        )

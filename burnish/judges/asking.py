"""Checks that a model answers, and how several of them share each call."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from math import ceil
from operator import or_
from typing import NoReturn

from pydantic import Field

from burnish.judges.ballots import Ballot, Poll, Tally, TooLongError, wording
from burnish.judges.check import Check, Judging
from burnish.judges.passages import Excerpts, passages_of
from burnish.judges.voting import Rule, RuleName
from burnish.language.sentences import sentences
from burnish.models import Model
from burnish.records import Finding, Usage

ROOM = 24_000
LOCAL_ROOM = 4000


class ModelCheck(Check):
    """A subclass words a ballot, and reads its findings from the count."""

    votes: int = Field(5, ge=1, le=25)
    rule: RuleName = "majority"
    search_votes: int = Field(1, ge=1, le=25)

    @abstractmethod
    def ballot(self, judging: Judging) -> Ballot: ...

    @abstractmethod
    def findings(self, judging: Judging, tallies: Mapping[str, Tally], poll: Poll) -> Finding | Sequence[Finding]:
        """`poll` takes any further ballots."""

    def run(self, judging: Judging) -> NoReturn:
        raise NotImplementedError("The judge puts a model's checks to it together: see `sit`.")

    def rule_for(self, panel: int, *, searching: bool) -> Rule:
        """Each model of a panel gets as many votes, or the first would outvote the second."""
        votes = min(self.search_votes, self.votes) if searching else self.votes
        return Rule(votes if votes == 1 else ceil(votes / panel) * panel, self.rule)

    def further_ballots(self, judging: Judging) -> int:
        """The most that `findings` may take."""
        return 0


def excerpts(judging: Judging) -> Excerpts:
    """All of the sources if they fit in one call, and otherwise the passages nearest to the draft."""
    return passages_of(judging.sources).best_for(sentences(judging.output), judging.room) if judging.sources else {}


def room_of(panel: Sequence[Model]) -> int:
    """How many characters of sources one call shows. A small model reads slowly, and has a small context."""
    return min(min(LOCAL_ROOM, model.spec.context) if model.spec.is_small else ROOM for model in panel)


def sittings(checks: Mapping[str, ModelCheck], judging: Judging, panel: Sequence[Model]) -> list[list[str]]:
    """The names of the checks that share calls, so that the sources and the draft are paid for once.

    They share only if they vote alike and may see the same fields. A small model gets one check at a time.
    """
    groups: list[tuple[object, set[str], list[str]]] = []
    for name, check in checks.items():
        fields = set(check.required_fields) - {"sources"}
        kind, keys = (check.votes, check.rule, check.search_votes, fields), set(check.ballot(judging).asks)
        group = next((group for group in groups if group[0] == kind and not group[1] & keys), None)
        if group is None or any(model.spec.is_small for model in panel):
            groups.append(group := (kind, set(), []))
        group[1].update(keys)
        group[2].append(name)
    return [names for *_, names in groups]


def sit(checks: Sequence[ModelCheck], judging: Judging, poll: Poll) -> list[Finding | Sequence[Finding]]:
    """Each check's findings. Servers do not say how much fits, so a refused request is halved until it does."""
    ballots = [ballot for check in checks if (ballot := check.ballot(judging)).asks]
    try:
        tallies = poll.take(reduce(or_, ballots)) if ballots else {}
        return [check.findings(judging, tallies, poll) for check in checks]
    except TooLongError:
        shown = min(judging.room, sum(map(len, passages_of(judging.sources).texts.values())))
        return sit(checks, replace(judging, room=shown // 2), poll)


def worst_case(check: ModelCheck, judging: Judging, draft_bytes: int, panel: Sequence[Model]) -> Usage:
    """Every vote cast, with the draft shown twice: whole, and sentence by sentence."""
    system, user = wording(check.ballot(judging), judging.case.text, "")
    size = len(f"{system}{user}".encode()) * 11 // 10 + 2 * draft_bytes
    votes = [
        panel[number % len(panel)].worst_case(size)
        for number in range(check.rule_for(len(panel), searching=False).votes)
    ]
    return sum(votes, Usage()) * (1 + check.further_ballots(judging))

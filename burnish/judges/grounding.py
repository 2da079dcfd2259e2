"""Whether each sentence of a draft rests on its sources."""

from collections import Counter
from collections.abc import Mapping
from math import ceil
from typing import Literal

from pydantic import Field

from burnish.judges.asking import LOCAL_ROOM, ModelCheck, excerpts
from burnish.judges.ballots import Ask, Ballot, Poll, Tally
from burnish.judges.check import Judging
from burnish.judges.passages import Excerpts, passages_of
from burnish.language.sentences import sentences
from burnish.records import Case, Draft, Finding, Flag

AT_ONCE = 40
FEW_AT_ONCE = 10
MOST_QUOTED = 5
_LABELS = Ask({"supported": 1, "no_claim": 1, "unsupported": 0, "contradicted": 0}, cites=True)
_INSTRUCTIONS = """\
Label each of the `sentences` by the numbered `sources` and the request alone, not by what you know:
"supported" if they state or imply all of it; "contradicted" if they conflict with any of it; "unsupported" if it \
claims anything that they do not; "no_claim" if it asserts no fact, like a greeting, a question or advice.
Give each under its key, as "s1": {"source": the number of the nearest source or 0, "answer": "..."}. \
Add a "reason" only to one that is contradicted or unsupported."""


class Grounding(ModelCheck):
    """The score is the share of the sentences that make a claim which are supported."""

    kind: Literal["grounding"] = "grounding"
    dimension: str = "grounding"
    each_turn: bool = True
    contradiction_blocks: bool = True
    max_source_chars: int = Field(200_000, ge=1)
    """How much of the sources is read, the nearest passages first, before a sentence counts as unsupported."""

    @property
    def required_fields(self) -> tuple[str, ...]:
        return ("sources",)

    @property
    def can_block(self) -> bool:
        return self.blocking or self.contradiction_blocks

    def missing_field(self, case: Case, draft: Draft | None = None) -> str | None:
        return None if case.sources or "tool_results" in case or (draft and draft.tool_results) else "sources"

    def ballot(self, judging: Judging) -> Ballot:
        return _ballot(next(iter(_batches(judging)), {}), excerpts(judging))

    def further_ballots(self, judging: Judging) -> int:
        read = min(self.max_source_chars, sum(len(source.text) for source in judging.sources))
        return max(0, ceil(read / judging.room) - 1)

    def findings(self, judging: Judging, tallies: Mapping[str, Tally], poll: Poll) -> Finding:
        texts = passages_of(judging.sources).texts
        results = [pair for batch in _batches(judging) for pair in self._label(judging, batch, tallies, poll)]
        if unknown := next((tally for _, tally in results if tally.score is None), None):
            return Finding(None, unknown.reasons)
        claims = [(sentence, tally) for sentence, tally in results if _label_of(tally) != "no_claim"]
        flags = tuple(
            Flag(sentence, _label_of(tally), texts.get(_cited(tally), ""), tally.reasons)
            for sentence, tally in claims
            if not tally.score
        )
        closest = max((tally.counts for _, tally in results), key=min, default=None)
        fix = judging.say("State only what the sources say.", "출처에 있는 내용만 쓰세요.")
        score = 1 - len(flags) / len(claims) if claims else 1
        blocks = self.contradiction_blocks and any(flag.label == "contradicted" for flag in flags)
        feedback = _feedback(judging, flags, len(claims)) if claims else ""
        return Finding(score, feedback, fix, blocking=blocks, flags=flags, votes=closest)

    def _label(
        self, judging: Judging, batch: dict[str, str], first: Mapping[str, Tally], poll: Poll
    ) -> list[tuple[str, Tally]]:
        """What the passages shown so far leave unsupported is tried against the next nearest."""
        passages = passages_of(judging.sources)
        tallies = {key: first[key] for key in batch if key in first}
        seen = excerpts(judging) if tallies else {}
        while sum(map(len, seen.values())) < self.max_source_chars:
            left = {
                key: text
                for key, text in batch.items()
                if key not in tallies or _label_of(tallies[key]) == "unsupported"
            }
            shown = passages.best_for(list(left.values()), judging.room, seen) if left else {}
            if not shown and len(tallies) == len(batch):
                break
            later = poll.take(_ballot(left, shown))
            tallies |= {key: new for key, new in later.items() if key not in tallies or _label_of(new) != "unsupported"}
            seen = seen | shown
        return [(text, tallies[key]) for key, text in batch.items()]


def _batches(judging: Judging) -> list[dict[str, str]]:
    keyed = [(f"s{number}", text) for number, text in enumerate(sentences(judging.output), 1)]
    size = AT_ONCE if judging.room > LOCAL_ROOM else FEW_AT_ONCE
    return [dict(keyed[at : at + size]) for at in range(0, len(keyed), size)]


def _ballot(batch: dict[str, str], shown: Excerpts) -> Ballot:
    return Ballot(_INSTRUCTIONS, dict.fromkeys(batch, _LABELS), {"sentences": batch}, shown)


def _label_of(tally: Tally) -> str:
    return next((label for label, _ in Counter(vote.answer for vote in tally.winners).most_common(1)), "")


def _cited(tally: Tally) -> int:
    return next((vote.source for vote in tally.winners if vote.source and vote.answer == _label_of(tally)), 0)


def _feedback(judging: Judging, flags: tuple[Flag, ...], claims: int) -> str:
    grounded = claims - len(flags)
    lines = [
        judging.say(
            f"{grounded} of {claims} claims rest on the sources.", f"주장 {claims}개 중 {grounded}개에 근거가 있습니다."
        )
    ]
    for flag in flags[:MOST_QUOTED]:
        if flag.label == "contradicted":
            told = judging.say(f'"{flag.text}" is contradicted', f'"{flag.text}": 출처와 어긋납니다')
            lines.append(f'{told} ("{flag.evidence}").' if flag.evidence else f"{told}.")
        else:
            lines.append(judging.say(f'"{flag.text}" is unsupported.', f'"{flag.text}": 출처에 근거가 없습니다.'))
        lines.append(flag.reason)
    return " ".join(filter(None, lines))

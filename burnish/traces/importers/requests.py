"""The one stage that every format shares: each of a conversation's requests becomes a trace."""

import time
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from burnish.language.corrections import is_correction
from burnish.language.leaks import mask_leaks
from burnish.records import Attempt, Case, Draft, Step, Trace, Turn, digest
from burnish.records.steps import STEP_CHARS, clipped, last_reply
from burnish.traces.importers.conversations import Conversation, Skipped
from burnish.traces.importers.evidence import lasting_errors, verdict_of
from burnish.traces.importers.exchanges import Exchange, exchanges_of
from burnish.traces.importers.masking import Masker, changed_step, each_text
from burnish.traces.importers.skills import unwrapped

EARLIER_TURNS = 6
TEXT_CHARS = 100_000
"""Of a request or a reply. Earlier turns, and tools' arguments and results, keep `STEP_CHARS`."""
SEARCHED = 10
"""How many earlier exchanges are searched for secrets that this one may repeat."""
_COUNTED = 20_000


@dataclass(eq=False)
class _Masked:
    """An exchange's steps, the request first. They are masked once, and only if a trace needs them."""

    exchange: Exchange
    masker: Masker
    found: Counter[str] = field(default_factory=Counter)

    @cached_property
    def steps(self) -> tuple[Step, ...]:
        self.masker.found = self.found
        steps = Step("user", text=self.exchange.asked.text), *self.exchange.steps
        return tuple(changed_step(step, self.masker.text) for step in steps)


@dataclass(eq=False)
class Request:
    name: str
    group: str
    scripted: bool
    task: Case | None
    own: _Masked
    earlier: tuple[_Masked, ...]

    @property
    def skills(self) -> list[str]:
        return self.own.exchange.skills

    @property
    def size(self) -> int:
        return len(self.own.exchange.asked.text) + sum(len(step.text) for step in self.own.exchange.steps)

    @cached_property
    def correction(self) -> str | None:
        reply, following = self.own.exchange.reply, self.own.exchange.next
        if not following or (following.earlier and following.earlier[-1].content.strip() != reply.strip()):
            return None
        return following.text if is_correction(following.text, reply) else None

    @cached_property
    def errors(self) -> list[int]:
        """The steps' numbers, of which the request has the first. A benchmark's reward is all that counts for it."""
        return [] if self.task else [number + 1 for number in lasting_errors(self.own.exchange.steps)]

    @property
    def is_answered(self) -> bool:
        exchange = self.own.exchange
        if not exchange.steps:
            return bool(self.task)
        is_over = exchange.reply and (exchange.next or exchange.steps[-1].kind == "message")
        return bool(is_over or exchange.asked.scores or self.errors or self.correction)

    @cached_property
    def revision(self) -> str:
        """How far it had gone, and a digest of the scores, which people may change later."""
        asked, steps = self.own.exchange.asked, self.own.exchange.steps
        reach = len(steps) + (self.correction is not None) + len(asked.scores)
        return f"{reach}-{digest([asked.scores, asked.expected]) if asked.scores or asked.expected else ''}"

    def supersedes(self, stored: str | None) -> bool:
        """Logs overlap, so an older copy of a request must not replace a newer one."""
        reach, dash, _ = (stored or "").partition("-")
        return bool(dash) and stored != self.revision and int(self.revision.partition("-")[0]) >= int(reach)

    def trace_id(self, skill: str) -> str:
        return digest(f"{skill}\0{self.name}".encode(errors="replace"))

    def trace(self, skill: str) -> tuple[Trace, Counter[str]]:
        """With a count of what was masked in it."""
        masker, asked = self.own.masker, self.own.exchange.asked
        *before, steps = [masked.steps for masked in (*self.earlier, self.own)]
        masker.found = Counter()  # what follows is counted with the request that it is part of
        correction = self.correction and masker.again(masker.text(self.correction))
        turns = self._turns(before)
        masker.found = found = self.own.found.copy()

        def mask(text: str, name: str = "") -> str:
            return masker.again(masker.text(text, name))

        scores = [score._replace(name=mask(score.name), comment=mask(score.comment)) for score in asked.scores]
        expected = each_text(asked.expected, mask)
        steps = tuple(self._stored(step) for step in steps)
        if self.task:
            case = replace(self.task, input=steps[0].text, fields=each_text(self.task.fields, mask))
        else:
            said = (*turns, Turn("user", steps[0].text)) if turns else steps[0].text
            case = Case(said, self.name[:12], expected, group=self.group, origin="production")
        attempt = Attempt(Draft(last_reply(steps), steps), verdict_of(steps, self.errors, correction, scores))
        return Trace(self.trace_id(skill), skill, 0, "imported", case, (attempt,), {}, asked.at or time.time()), found

    def _stored(self, step: Step) -> Step:
        most = STEP_CHARS if step.kind == "tool" and not self.task else TEXT_CHARS
        return changed_step(step, lambda text, _: clipped(self.own.masker.again(text), most))

    def _turns(self, before: list[tuple[Step, ...]]) -> list[Turn]:
        masker, said = self.own.masker, list[tuple[Literal["user", "assistant"], str]]()
        if given := self.own.exchange.asked.earlier:
            said = [(turn.role, masker.text(unwrapped(turn.content)[0])) for turn in given[-2 * SEARCHED :]]
        else:
            for steps in before[-EARLIER_TURNS // 2 :]:
                said += [("user", steps[0].text), ("assistant", last_reply(steps))]
        kept = said[-EARLIER_TURNS:]
        return [Turn(role, clipped(masker.again(text), STEP_CHARS)) for role, text in kept if text.strip()]


def requests_of(conversation: Conversation) -> Iterator[Request | Skipped]:
    masker, earlier, times = Masker(), deque[_Masked](maxlen=SEARCHED), Counter[str]()
    group = conversation.lineage and _safe(conversation.lineage)
    for exchange in exchanges_of(conversation):
        if isinstance(exchange, Skipped):
            yield exchange
            continue
        if exchange.opens:
            earlier.clear()
        # A named conversation may still be running, so only how the answer began can be part of the request's name.
        content = _content(exchange, 1 if conversation.lineage and not conversation.task else None)
        group = group or f"chat:{content[:16]}"
        if len(times) > _COUNTED:
            times = Counter(dict(times.most_common(_COUNTED // 2)))
        times[content] += 1
        name = digest(f"{group} {content} {times[content]}".encode())
        yield Request(
            name, group, conversation.scripted, conversation.task, own := _Masked(exchange, masker), tuple(earlier)
        )
        earlier.append(own)


def _content(exchange: Exchange, steps: int | None) -> str:
    parts = [step.text if step.kind != "tool" else f"{step.name}{step.inputs}" for step in exchange.steps[:steps]]
    return digest("\0".join([exchange.asked.key, exchange.asked.text, *parts]).encode(errors="replace"))


def _safe(lineage: str) -> str:
    """A chat may be named after a phone number. Masked, it must still differ from the others."""
    masked = clipped(mask_leaks(lineage.encode(errors="replace").decode()), 200)
    return lineage if masked == lineage else f"{masked}-{digest(lineage.encode(errors='replace'))[:8]}"

"""Has a model write a skill, checks or cases. It reads train requests only, and nothing private stays in its text."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Annotated, Any

from pydantic import BaseModel, Field, StringConstraints

from burnish.experiments.learning.asking import Author, UnusableError
from burnish.experiments.learning.tasks import request_of
from burnish.language.leaks import find_leaks
from burnish.language.similarity import similarities
from burnish.records import Case, Trace
from burnish.records.codec import strings_in
from burnish.records.steps import clipped
from burnish.skills.document import BODY
from burnish.skills.guards import Guards
from burnish.skills.privacy import Privacy
from burnish.skills.targets.description import MOST_CHARS, TriggerGuards

SAME = 0.7
"""A new case that is this like another, or like a real request, is dropped."""

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=3)]


class DraftedSkill(BaseModel):
    name: str = Field(pattern=r"^[a-z0-9]+(-[a-z0-9]+)*$", max_length=64)
    description: Text = Field(max_length=MOST_CHARS)
    instructions: Text


class _Question(BaseModel):
    ask: Text
    fix: Text


class _Checks(BaseModel):
    questions: list[_Question] = Field(min_length=1, max_length=8)
    max_words: int | None = Field(0, ge=0)
    banned_phrases: list[Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]] = []


class _Requests(BaseModel):
    requests: list[Text] = Field(min_length=1)


class Drafting:
    def __init__(self, author: Author, traces: Sequence[Trace], train: Sequence[Trace], safe: Sequence[str]) -> None:
        self._author, self._train = author, sorted(train, key=lambda trace: trace.failure is None)
        self._real = [trace.case.turns[-1].content for trace in traces]
        self._shown, self._clip, self._batch = (4, 300, 5) if author.is_small else (20, 1500, 20)
        self._privacy = Privacy(safe)
        said: defaultdict[str, str] = defaultdict(str)
        for trace in train:
            attempt = trace.attempts[0]
            asked = "\n".join([trace.case.text, attempt.verdict.feedback])
            said[trace.case.group or trace.id] += f"{asked}\n"
            tools = strings_in([[step.inputs, step.text] for step in attempt.draft.calls.values()])
            self._privacy.add_private([asked, *tools])
            self._privacy.add_drafts(trace.case.key, [attempt.draft.output])
        self._privacy.allow_shared(said.values())
        self.written: list[str] = []

    def skill(self, known: Mapping[str, str]) -> DraftedSkill:
        """Its name may be one of the `known` skills', which then covers the task."""

        def objection(skill: DraftedSkill) -> str | None:
            if skill.name in known:
                return None
            return (
                Guards().refusal({BODY: ""}, {BODY: skill.instructions})
                or TriggerGuards().refusal({BODY: ""}, {BODY: skill.description})
                or self._private(skill.name.replace("-", " "), skill.description, skill.instructions)
            )

        listed = "\n".join(f"- {name}: {clipped(text, 200)}" for name, text in known.items())
        others = f"<skills>\n{listed}\n</skills>\n\n" if known and not self._author.is_small else ""
        drafted = self._author.ask("skill", others + self._exchanges(), DraftedSkill, objection)
        self._privacy.add_safe([drafted.description, drafted.instructions])
        return drafted

    def checks(self, instructions: str) -> list[dict[str, Any]]:
        """Only kinds that run no code. A fix may be copied into the skill, so it is guarded like one."""

        def objection(checks: _Checks) -> str | None:
            text = "\n".join(strings_in(checks.model_dump(exclude={"max_words"})))
            quoted = {BODY: f"{instructions}\n\n{text}"}
            return Guards(max_chars=len(quoted[BODY])).refusal({BODY: instructions}, quoted) or self._private(text)

        material = f"<instructions>\n{clipped(instructions, 10 * self._clip)}\n</instructions>\n\n{self._exchanges()}"
        drafted = self._author.ask("checks", material.strip(), _Checks, objection)
        questions = [question.model_dump() for question in drafted.questions]
        checks: list[dict[str, Any]] = [{"kind": "rubric", "weight": len(questions), "questions": questions}]
        if drafted.max_words:
            checks.append({"kind": "length", "max_words": drafted.max_words})
        if drafted.banned_phrases:
            checks.append({"kind": "banned_phrases", "phrases": drafted.banned_phrases})
        return checks

    def requests(self, about: str, count: int) -> list[str]:
        """Up to `count` that are unlike each other, the real ones, and all that were written before."""
        real = "\n".join(f"<real>{request_of(trace, self._clip)}</real>" for trace in self._train[: self._shown // 2])
        own: list[str] = []
        for _ in range(2 + 2 * count // self._batch):
            if len(own) >= count:
                break
            earlier = "\n".join(f"- {clipped(' '.join(text.split()), 120)}" for text in own[-3 * self._batch :])
            parts = [clipped(about, 10 * self._clip), real, earlier and f"Written already:\n{earlier}"]
            material = "\n\n".join([*filter(None, parts), f"Write {min(self._batch, count - len(own))} requests."])
            with suppress(UnusableError):
                given = self._author.ask("cases", material, _Requests).requests
                own += self._new([text for text in given if not self._private(text)], own)
        self.written += own[:count]
        return own[:count]

    def _new(self, texts: Sequence[str], own: Collection[str]) -> list[str]:
        every = [*self._real, *self.written, *own, *texts]
        kept = list(range(start := len(every) - len(texts)))
        alike, keys = similarities(every, start) >= SAME, [Case(text).key for text in every]
        for at in range(start, len(every)):
            if not any(alike[at - start, other] or keys[at] == keys[other] for other in kept):
                kept.append(at)
        return [every[at] for at in kept[start:]]

    def _private(self, *texts: str) -> str | None:
        if any(kind == "secret" for kind, _ in find_leaks("\n".join(texts), secrets_only=True)):
            return "it holds what looks like a secret"
        lifted = ", ".join(f'"{part}"' for part in self._privacy.all_lifted("\n".join(texts))[:10])
        return f"it copies {lifted} from real conversations, and must say that in general words" if lifted else None

    def _exchanges(self) -> str:
        shown = []
        for trace in self._train[: self._shown]:
            lines = {"Request": request_of(trace, self._clip), "Answer": clipped(trace.last_draft, self._clip)}
            lines |= {"What went wrong": clipped(trace.failure.feedback, self._clip)} if trace.failure else {}
            shown.append(
                "\n".join(["<exchange>", *(f"{label}: {text}" for label, text in lines.items()), "</exchange>"])
            )
        return "\n\n".join(shown)

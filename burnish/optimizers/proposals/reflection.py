"""Edits from the reflector's diagnosis of the failures."""

import re
from collections import Counter, defaultdict
from itertools import accumulate
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, Field, ValidationError

from burnish.errors import ModelError
from burnish.models import Model
from burnish.models.reply import object_schema
from burnish.optimizers.proposals.evidence import Evidence, NoEditsError
from burnish.optimizers.proposals.groups import most_telling
from burnish.records import Edit, Rollout, Turn
from burnish.records.codec import fields_as_text
from burnish.records.steps import clipped, transcript
from burnish.skills.edits import as_rule
from burnish.skills.guards import Form
from burnish.skills.privacy import is_excerpt, particulars, shares_phrase

COPIED_WORDS = 7
LOCAL_RULE_CHARS = 240
FAILURE_CHARS = 48_000
"""The most that a request's failures hold together, so that long ones are fewer."""
_REWRITE = (
    "If the instructions are wrong throughout, and only then, give one edit whose action is "
    '"rewrite" and whose `text` is the whole of the new instructions.'
)


def _schema(text: str, most: int) -> dict[str, Any]:
    """A small model is held to this, so it can quote only lines that the instructions have."""
    rule = {"type": "string", "minLength": 15, "maxLength": LOCAL_RULE_CHARS}
    forms = [object_schema({"action": {"const": "add"}, "text": rule})]
    if lines := list(dict.fromkeys(line.strip() for line in text.splitlines() if line.strip()))[-40:]:
        forms.append(object_schema({"action": {"const": "replace"}, "old": {"enum": lines}, "text": rule}))
        forms.append(object_schema({"action": {"const": "delete"}, "old": {"enum": lines}}))
    edits = {"type": "array", "items": {"anyOf": forms}, "minItems": 1, "maxItems": most}
    return object_schema({"diagnosis": {"type": "string", "maxLength": 400}, "edits": edits})


class _Change(BaseModel):
    action: Literal["add", "replace", "delete", "rewrite"]
    old: str | None = None
    text: str | None = None
    failures: Any = Field(None, alias="for")

    def mends(self, shown: list[Rollout]) -> tuple[str, ...]:
        """A good edit is not lost for numbering its failures oddly, or not at all."""
        named = set(re.findall(r"\d+", str(self.failures)))
        return tuple(rollout.case.id for number, rollout in enumerate(shown, 1) if str(number) in named)


class _Reflection(BaseModel):
    diagnosis: str = ""
    edits: list[_Change]


class _Room(NamedTuple):
    """How many drafts a request shows, and how many characters of each text."""

    failures: int
    passes: int
    clip: int

    def cut(self, text: str) -> str:
        return clipped(text, self.clip)


class Reflection:
    def __init__(self, model: Model, form: Form = "skill") -> None:
        self._model, self._form = model, form
        brief = Path(__file__).with_name("briefs") / f"{'skill' if form == 'sections' else form}.md"
        # The task is said again at the end: after pages of drafts, a small model would write one more.
        self._prompt, self._task = brief.read_text(encoding="utf-8").split("\n---\n")
        # A small model reads slowly, and has a small context.
        self._most = _Room(3, 0, 300) if model.spec.is_small else _Room(40, 2, 3000)
        self._rooms: defaultdict[str, _Room] = defaultdict(lambda: self._most)
        """By component, since those are reflected on at once, and a replay must ask the same of each."""
        self._most_edits = 3 if model.spec.is_small else 6

    def prompt_bytes(self, skill_bytes: int) -> int:
        """About the most that a request holds."""
        each = 3 * self._most.clip
        return (
            len(self._prompt) + skill_bytes + min(FAILURE_CHARS, self._most.failures * each) + self._most.passes * each
        )

    def edits(self, evidence: Evidence, setbacks: list[tuple[Edit, str]]) -> list[Edit]:
        room = self._rooms[evidence.component]
        telling = most_telling(evidence.failures, room.failures)
        lengths = accumulate(len(self._show(evidence, failure)) for failure in telling)
        shown = telling[: sum(length <= FAILURE_CHARS for length in lengths)]
        if not shown:
            return []
        try:
            request = [Turn("user", self._material(evidence, shown, setbacks))]
            said = evidence.caller.ask(self._model, self._prompt, request, _schema(evidence.text, self._most_edits))
            reply = _Reflection.model_validate(said.json())
        except ValidationError:
            raise NoEditsError("the reflector's reply is not in the form asked for", broken=True) from None
        except ValueError as error:
            raise NoEditsError(f"the reflector's reply is unusable: {error}", broken=True) from None
        except ModelError as error:  # most likely the request was too long
            self._rooms[evidence.component] = _Room(max(1, len(shown) // 2), 0, max(300, room.clip // 2))
            raise NoEditsError(str(error), broken=True) from None
        specifics = [f"{rollout.case.text}\n{rollout.draft.output}" for rollout in shown]
        edits = []
        for change in reply.edits[: self._most_edits]:
            if change.action == "rewrite" and not evidence.may_rewrite:
                continue
            text = "" if change.action == "delete" else change.text or ""
            old = "" if change.action in ("add", "rewrite") else change.old or ""
            blank = change.action != "delete" and not text.strip()
            if not blank and self._is_general(change.action, text, evidence.text, specifics):
                cases = change.mends(shown)
                edits.append(Edit(change.action, evidence.component, "reflector", text, old, reply.diagnosis, cases))
        if not edits:
            raise NoEditsError("the reflector only repeated the skill, or copied from a case")
        return edits

    def _is_general(self, action: str, text: str, skill: str, specifics: list[str]) -> bool:
        """A phrase from a case is no rule, and nor is what the skill says already."""
        if self._form == "code":  # it shares names and phrases with its tests, and the sealed ones catch what is rote
            return True
        if action == "add" and is_excerpt(as_rule(text), [skill, *specifics]):
            return False
        if self._model.spec.is_small:
            # It tends to answer a case where it should make a rule. A text at the schema's limit ends mid-word.
            named = particulars(text) - particulars(skill)
            if len(text) >= LOCAL_RULE_CHARS or any(sum(name in case for case in specifics) == 1 for name in named):
                return False
        # Wording from one case fits that case alone. Wording from several is the very fault to name.
        holders = sum(shares_phrase(text, case, COPIED_WORDS, unless_in=skill) for case in specifics)
        return holders != 1 or len(specifics) == 1

    def _material(self, evidence: Evidence, failures: list[Rollout], setbacks: list[tuple[Edit, str]]) -> str:
        room = self._rooms[evidence.component]
        passes = [rollout for rollout in evidence.rollouts if not rollout.verdict.faults][: room.passes]
        older = most_telling(evidence.older, len(failures) // 4)
        faults = Counter(finding.check for rollout in evidence.failures for finding in rollout.verdict.faults)
        tally = ", ".join(f"{check} {count}" for check, count in faults.most_common())
        spare = evidence.max_chars - len(evidence.text)
        parts = [
            f"<instructions>\n{evidence.text.strip()}\n</instructions>",
            *self._beside(evidence),
            f"They may grow by {spare:,} characters at most. Faults in {len(evidence.rollouts)} drafts: {tally}.",
            *(f"<failure {n}>\n{self._show(evidence, r)}\n</failure>" for n, r in enumerate(failures, 1)),
            *(f"<earlier_version_failure>\n{self._show(evidence, r)}\n</earlier_version_failure>" for r in older),
            *(f"<success>\n{self._show(evidence, rollout)}\n</success>" for rollout in passes),
        ]
        if tried := [(edit, why) for edit, why in setbacks if edit.source == "reflector"][-room.failures :]:
            listed = "\n".join(f"- {edit.action}: {room.cut(edit.text or edit.old)} ({why})" for edit, why in tried)
            parts.append(f"These edits were tried already. Propose others.\n{listed}")
        parts += [_REWRITE] if evidence.may_rewrite and not self._model.spec.is_small else []
        return "\n\n".join([*parts, self._task.strip().format(self._most_edits)])

    def _beside(self, evidence: Evidence) -> list[str]:
        """The other texts that the same model reads."""
        room, components = self._rooms[evidence.component], evidence.parent.components
        if self._form == "skill" or len(components) == 1:
            return []
        if self._model.spec.is_small:
            return [f"These instructions are those of {evidence.component}."]
        others = "\n".join(f"{name}: {text.strip()}" for name, text in components.items() if name != evidence.component)
        named = f"These instructions are those of {evidence.component}. Leave the others to their own edits."
        return [f"{named}\n<others>\n{clipped(others, 4 * room.clip)}\n</others>"]

    def _show(self, evidence: Evidence, rollout: Rollout) -> str:
        lines = {"Input": "\n".join(turn.content for turn in rollout.case.prompt)}
        room, steps, several = self._rooms[evidence.component], rollout.draft.steps, len(evidence.parent.components) > 1
        if several and (stage := evidence.stage_of(rollout)):
            lines["This step was given"] = fields_as_text(stage.inputs)
            lines["This step wrote"] = fields_as_text(stage.outputs)
        lines = {label: room.cut(text) for label, text in lines.items()}
        if sum(step.kind != "stage" for step in steps) > 2:  # more than a question and its answer
            label = f"Steps, where the instructions are {evidence.component}'s" if several else "Steps"
            lines[label] = "\n" + clipped("\n".join(transcript(steps, 2 * room.clip)), 3 * room.clip)
        lines |= {"Draft": room.cut(rollout.draft.output), "Feedback": room.cut(rollout.verdict.feedback)}
        return "\n".join(f"{label}: {text}" for label, text in lines.items() if text or label == "Draft")

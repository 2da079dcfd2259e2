"""The default runner: the skill's body is the system message, and the case is the conversation."""

import json
from typing import Literal

from burnish.agent.runner import retry_request
from burnish.files.settings import Settings
from burnish.models import Caller, Model
from burnish.records import Attempt, Case, Components, Draft, Turn, Usage
from burnish.skills.document import BODY
from burnish.skills.examples import split_examples

CUT_OFF = "It was cut off before its end."
FILTERED = "The provider's content filter stopped it."


class ChatSettings(Settings):
    kind: Literal["chat"] = "chat"
    examples: Literal["inline", "turns"] = "inline"
    """`turns` sends the skill's worked examples as earlier turns of the conversation."""


class ChatRunner:
    def __init__(self, model: Model, settings: ChatSettings) -> None:
        self.model = model
        self.settings = settings

    def draft(self, components: Components, case: Case, caller: Caller, failed: Attempt | None) -> Draft:
        system, turns = components[BODY], []
        if self.settings.examples == "turns":
            system, examples = split_examples(system)
            turns = [turn for given, output in examples for turn in (Turn("user", given), Turn("assistant", output))]
        turns += case.prompt
        if failed:
            previous = failed.draft.output if failed.draft.output.strip() else "(no answer)"
            turns += [Turn("assistant", previous), Turn("user", retry_request(failed))]
        reply = caller.ask(self.model, system, turns)
        return Draft(reply.text, fault=FILTERED if reply.filtered else CUT_OFF if reply.cut_off else None)

    def worst_case(self, skill_bytes: int, case: Case) -> Usage:
        turns = [{"role": turn.role, "parts": [{"type": "text", "text": turn.content}]} for turn in case.prompt]
        return self.model.worst_case(skill_bytes + len(json.dumps(turns, ensure_ascii=False).encode()) + 200)

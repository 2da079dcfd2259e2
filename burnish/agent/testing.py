"""A script's runner. A case is one of its tests, and the draft says how that went."""

from typing import Any

from burnish.agent.runner import Costs
from burnish.agent.scripts import ScriptTests
from burnish.judges.choice import PASSED
from burnish.models import Caller, Model
from burnish.records import Attempt, Case, Components, Draft, Step, to_json
from burnish.skills.targets.script import CODE, ScriptSettings


class ScriptRunner:
    unmetered = False
    draft_tokens = 0

    def __init__(self, tests: ScriptTests, settings: ScriptSettings) -> None:
        self.tests, self._settings = tests, settings
        self.models: list[Model] = []

    def draft(self, components: Components, case: Case, caller: Caller, failed: Attempt | None) -> Draft:
        caller.operation.check_running()
        outcome = caller.once(lambda _: to_json(self.tests.run(case.id, components[CODE], caller.operation.stopping)))
        return Draft(PASSED if outcome["passed"] else "failed", (Step("message", text=outcome["message"]),))

    def turns(self, case: Case) -> int:
        return 1

    def costs(self, skill_bytes: int, case: Case, *, typical: bool = False) -> Costs:
        return []

    def describe(self) -> dict[str, Any]:
        return self._settings.model_dump() | {"tests": self.tests.digest}

"""A pipeline as one runner and one judge, for `eval`, `evolve` and `compare`."""

from collections.abc import Sequence
from typing import Any

from burnish.agent.pipeline.steps import Pipeline
from burnish.agent.runner import Costs, SelfJudging, attempt
from burnish.agent.runners import AgentRunner
from burnish.errors import describe
from burnish.judges import Judge
from burnish.judges.judge import BYTES_PER_TOKEN, Purpose
from burnish.ledger.redaction import redact
from burnish.models import Caller, Model
from burnish.records import Attempt, Case, Components, Draft, Verdict
from burnish.skills.pipeline import components_of

_ANY = "Any."


class PipelineJudge(Judge):
    """Every step's checks, each named after its step."""

    def __init__(self, pipeline: Pipeline, judges: Sequence[Judge]) -> None:
        *earlier, last = judges
        vars(self).update(vars(last.with_checks({})))
        self.pipeline = pipeline
        self.judges = [j.with_checks({n: c for n, c in j.checks.items() if not c.offline}) for j in earlier] + [last]
        named = zip(pipeline.steps, self.judges, strict=True)
        self.checks = {f"{step.name}.{name}": check for step, judge in named for name, check in judge.checks.items()}

    @property
    def panel(self) -> list[Model]:
        return list(dict.fromkeys(model for judge in self.judges for model in judge.panel))

    def judge(self, case: Case, draft: Draft, caller: Caller, purpose: Purpose = "measure") -> Verdict:
        return Verdict.unmeasured("pipeline", "A text alone shows none of the steps. Score it with a step's skill.")

    def obstacle(self, case: Case, checks: object = None) -> str | None:
        try:
            cases = _imagined(self.pipeline, case, _ANY)
        except Exception as error:
            return redact(f"it cannot be prepared. It raised {describe(error)}")
        # A skill's own `prepare` may need the real output of the step before.
        asked = zip(self.pipeline.steps, self.judges, cases, strict=True)
        found = (
            (step, judge.obstacle(own)) for at, (step, judge, own) in enumerate(asked) if not (at and judge.prepares)
        )
        return next((f"at the step '{step.name}', {obstacle}" for step, obstacle in found if obstacle), None)

    def costs(self, case: Case, draft_tokens: int, turns: int = 1) -> Costs:
        first, *later = self.judges
        judges = [first, *(judge.unprepared() for judge in later)]
        each = zip(judges, _imagined(self.pipeline, case, "x" * draft_tokens * BYTES_PER_TOKEN), strict=True)
        return [cost for judge, own in each for cost in judge.costs(own, draft_tokens, turns)]

    def describe(self) -> dict[str, Any]:
        return {"steps": [judge.describe() for judge in self.judges]}


class PipelineRunner(SelfJudging):
    """A rollout is each step's first draft, up to the first that fails: in service, no later step would see it."""

    def __init__(self, pipeline: Pipeline, runners: Sequence[AgentRunner[Any]]) -> None:
        self._pipeline, self._runners = pipeline, runners
        self.models = list(dict.fromkeys(model for runner in runners for model in runner.models))
        self.unmetered = any(runner.unmetered for runner in runners)

    def attempt(
        self, judge: PipelineJudge, components: Components, case: Case, caller: Caller, purpose: Purpose
    ) -> Attempt:
        cases: list[Case] = []
        attempts: list[Attempt] = []
        for step, runner, own in zip(self._pipeline.steps, self._runners, judge.judges, strict=True):
            cases.append(self._pipeline.next_case(case, [tried.draft.output for tried in attempts]))
            texts = components_of(step.gate.skill.name, components)
            attempts.append(attempt(runner, own, texts, cases[-1], caller.at(step.name), purpose=purpose))
            if not attempts[-1].verdict.passed:
                break
        return self._pipeline.joined(judge.judges, cases, attempts)

    @property
    def draft_tokens(self) -> int:
        return max(runner.draft_tokens for runner in self._runners)

    def turns(self, case: Case) -> int:
        return self._runners[0].turns(case)

    def costs(self, skill_bytes: int, case: Case, *, typical: bool = False) -> Costs:
        cases = _imagined(self._pipeline, case, "x" * (1200 if typical else self.draft_tokens * BYTES_PER_TOKEN))
        each = zip(self._runners, cases, strict=True)
        return [cost for runner, own in each for cost in runner.costs(skill_bytes, own, typical=typical)]

    def describe(self) -> dict[str, Any]:
        each = zip(self._pipeline.steps, self._runners, strict=True)
        return {
            "steps": [
                [step.gate.skill.name, step.template, list(step.sources), runner.describe()] for step, runner in each
            ]
        }


def _imagined(pipeline: Pipeline, case: Case, output: str) -> list[Case]:
    return [pipeline.next_case(case, [output] * at) for at in range(len(pipeline.steps))]

"""What each step of a pipeline is given, and the steps' attempts as one record."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from burnish.agent.gate import SkillGate
from burnish.judges import Judge
from burnish.judges.judge import prepared
from burnish.records import Attempt, Case, Draft, Finding, Source, Step, Usage, Verdict
from burnish.records.cases import ANSWERS
from burnish.skills.document import BODY
from burnish.skills.pipeline import component_name

PLACEHOLDER = re.compile(r"\{([\w.-]+)\}")

_CONVERSATION = ("user_turns", "simulated_user")


@dataclass(frozen=True)
class PipelineStep:
    name: str
    template: str | None
    """Of its input. By default that is the output of the step before."""
    sources: tuple[str, ...]
    """Earlier steps, whose outputs it must keep to."""
    gate: SkillGate
    sealed_judge: Judge

    def component(self, actor: str = "") -> str:
        """The name in the pipeline of the step's skill, or of one of its agents."""
        return component_name(self.gate.skill.name, actor or BODY)


@dataclass(frozen=True)
class Pipeline:
    steps: tuple[PipelineStep, ...]
    prepare: Callable[[Case], Mapping[str, Any]] | None

    def next_case(self, case: Case, outputs: Sequence[str]) -> Case:
        """For the step that follows these outputs. Only the first talks with the user, and only the last is held
        to the case's answers.
        """
        step, case = self.steps[len(outputs)], prepared(case, self.prepare)
        texts = {"input": case.text} | dict(zip((step.name for step in self.steps), outputs, strict=False))
        given = outputs[-1] if outputs else case.input
        if step.template is not None:
            given = PLACEHOLDER.sub(lambda found: texts[found[1]], step.template)
        is_last = step is self.steps[-1]
        hidden = (*(() if is_last else ANSWERS), *(_CONVERSATION if outputs else ()))
        return replace(
            case,
            input=given,
            expected=case.expected if is_last else None,
            sources=(*case.sources, *(Source(texts[name]) for name in step.sources)),
            fields={name: value for name, value in case.fields.items() if name not in hidden},
        )

    def joined(self, judges: Sequence[Judge], cases: Sequence[Case], attempts: Sequence[Attempt]) -> Attempt:
        """One attempt at each step that was reached. A step that was not scores 0, so each one mended shows."""
        steps: list[Step] = []
        findings: list[Finding] = []
        for at, (step, case, tried) in enumerate(zip(self.steps, cases, attempts, strict=False)):
            before, own = len(steps), [inner for inner in tried.draft.steps if inner.kind != "user"]
            steps += [replace(inner, actor=step.component(inner.actor)) for inner in own]
            steps.append(
                Step(
                    "stage",
                    step.component(tried.draft.author),
                    inputs={"input": case.text},
                    outputs={"output": tried.draft.output},
                )
            )
            numbers = [n for n, inner in enumerate(tried.draft.steps, 1) if inner.kind != "user"]
            for finding in tried.verdict.findings:
                blamed = (
                    self._blamed(finding, at, judges[at], cases, attempts) if finding in tried.verdict.faults else ""
                )
                number = before + numbers.index(finding.step) + 1 if finding.step in numbers else len(steps)
                findings.append(replace(finding, check=f"{step.name}.{finding.check}", actor=blamed, step=number))
        last, usages = attempts[-1], [tried.draft.usage for tried in attempts if tried.draft.usage]
        total = sum(tried.verdict.score or 0 for tried in attempts) / len(self.steps)
        verdict = Verdict(
            last.verdict.status, None if last.verdict.score is None else round(total, 12), tuple(findings)
        )
        seconds = sum(tried.draft.seconds or 0 for tried in attempts)
        draft = Draft(
            last.draft.output, tuple(steps), last.draft.fault, sum(usages, Usage()) if usages else None, seconds
        )
        return Attempt(draft, verdict, sum(tried.seconds for tried in attempts))

    def _blamed(self, fault: Finding, at: int, judge: Judge, cases: Sequence[Case], attempts: Sequence[Attempt]) -> str:
        """The step that brought the fault in. A wrong final answer could be any step's, so it is no one's."""
        check = judge.checks.get(judge.owner(fault) or "")
        if check and check.offline and not (check.reads_steps or check.inheritable):
            return ""

        def origin_of(here: int) -> int:
            if judge.repeats_fault(fault, cases[at], cases[here].prompt[-1].content):
                for feeder in self._feeders(here):
                    if judge.repeats_fault(fault, cases[at], attempts[feeder].draft.output):
                        return origin_of(feeder)
            return here

        origin = origin_of(at)
        return self.steps[origin].component((fault.actor if origin == at else "") or attempts[origin].draft.author)

    def _feeders(self, at: int) -> list[int]:
        """The steps whose outputs this one is given, the latest first."""
        step = self.steps[at]
        read = (
            [before.name for before in self.steps[at - 1 : at]]
            if step.template is None
            else PLACEHOLDER.findall(step.template)
        )
        return [earlier for earlier in reversed(range(at)) if self.steps[earlier].name in (*read, *step.sources)]

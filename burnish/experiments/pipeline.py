"""A pipeline as the subject of experiments. Each of its skills is a component."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from burnish.agent.pipeline.scoring import PipelineJudge, PipelineRunner
from burnish.agent.pipeline.serving import PipelineGate
from burnish.agent.pipeline.steps import Pipeline, PipelineStep
from burnish.agent.runners import AgentRunner
from burnish.experiments.runs import new_run_id
from burnish.experiments.subject import Subject
from burnish.files.code import UserCode
from burnish.models import Operation
from burnish.optimizers.evaluator import Evaluator
from burnish.records import Candidate, Components
from burnish.skills.guards import Guards
from burnish.skills.pipeline import components_of
from burnish.skills.versions import VersionedSkill


@dataclass(frozen=True)
class PipelineSubject(Subject):
    pipeline: Pipeline
    members: tuple[Subject, ...]

    def gate(self) -> PipelineGate:
        for step, member in zip(self.pipeline.steps, self.members, strict=True):
            step.gate.judge.require_online(member.eval_folder / "eval.yaml")
        self.connect()
        return PipelineGate(self.skill, self.pipeline, self.ledger)

    def side_effect(self, components: Components) -> str | None:
        """Each changed skill must still pass its own pinned cases."""
        operation = Operation(f"pinned-{new_run_id()}", self.ledger.calls, halts=True)
        for member in {member.name: member for member in self.members}.values():
            changed = Candidate(components_of(member.name, components))
            pinned = [case for case in member.file_cases() if case.pinned]
            if pinned and changed.id != member.candidate(member.skill.live()).id:
                evaluator = Evaluator(
                    member.runner, member.sealed_judge, operation.at(member.name), member.workers, len(pinned)
                )
                if broken := next(
                    (r.case.id for r in evaluator.evaluate(changed, pinned) if not r.verdict.passed), None
                ):
                    return f"With that candidate, '{member.name}' does not pass its pinned case '{broken}'."
        return None


def pipeline_subject(
    skill: VersionedSkill,
    steps: Sequence[PipelineStep],
    members: Sequence[Subject],
    prepare: UserCode | None,
    folder: Path,
) -> PipelineSubject:
    """Where its skills' settings for a search differ, the strictest holds. The reflector is the last skill's."""
    pipeline, last = Pipeline(tuple(steps), prepare.call if prepare else None), members[-1]
    guards = [member.guards for member in members]
    return PipelineSubject(
        skill,
        PipelineRunner(pipeline, [member.runner for member in members if isinstance(member.runner, AgentRunner)]),
        PipelineJudge(pipeline, [step.gate.judge for step in steps]),
        PipelineJudge(pipeline, [step.sealed_judge for step in steps]),
        last.reflector,
        0,
        all(member.replays_requests for member in members),
        Guards(
            max_chars=min(each.max_chars for each in guards),
            frozen_sections=tuple(dict.fromkeys(title for each in guards for title in each.frozen_sections)),
            allow=tuple(name for name in last.guards.allow if all(name in each.allow for each in guards)),
        ),
        tuple(name for name in last.sources if all(name in member.sources for member in members)),
        "\n".join([prepare.source if prepare else "", *(member.prepare_source for member in members)]),
        last.concurrency,
        folder,
        last.root,
        last.ledger,
        pipeline,
        tuple(members),
    )

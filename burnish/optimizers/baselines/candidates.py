"""From a library's texts to candidates, and from rollouts to what its reflector is shown."""

from burnish.records import Candidate, Case, Edit, Rollout, Step
from burnish.skills.edits import apply_edit


def edited(parent: Candidate, edit: Edit) -> Candidate:
    text = apply_edit(parent.components[edit.component], edit)
    return Candidate(parent.components | {edit.component: text}, parent.id, (*parent.edits, edit))


def rewritten(parent: Candidate, component: str, text: str, reason: str = "") -> Candidate:
    return edited(parent, Edit("rewrite", component, "reflector", text, reason=reason))


def input_of(case: Case) -> str:
    """All that the writer was given, as one text."""
    turns = case.prompt
    return turns[0].content if len(turns) == 1 else "\n".join(f"{turn.role}: {turn.content}" for turn in turns)


def steps_of(rollout: Rollout, candidate: Candidate, component: str) -> list[Step]:
    """The component's part in a draft. Where no step is told apart, that is the whole draft."""
    steps = [step for step in rollout.draft.steps if step.component == component]
    if steps or (rollout.draft.steps and len(candidate.components) > 1):
        return steps
    return [Step(component, {"input": input_of(rollout.case)}, {"output": rollout.draft.output})]

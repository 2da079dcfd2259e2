"""From a library's texts to candidates, and from rollouts to what its reflector is shown."""

from collections.abc import Iterable

from burnish.optimizers.search import Search
from burnish.records import Candidate, Case, Edit, Rollout, Step
from burnish.records.cases import turns_as_text
from burnish.records.steps import transcript
from burnish.skills.guards import Guards

TRANSCRIPT_CHARS = 6000


def edited(parent: Candidate, edit: Edit, guards: Guards | None = None) -> Candidate:
    text = (guards or Guards()).apply(parent.components[edit.component], [edit])
    return Candidate(parent.components | {edit.component: text}, parent.id, (*parent.edits, edit))


def rewritten(parent: Candidate, component: str, text: str, reason: str = "") -> Candidate:
    return edited(parent, Edit("rewrite", component, "reflector", text, reason=reason))


def with_allowed(search: Search, parent: Candidate, edits: Iterable[Edit], refused: set[Edit]) -> Candidate:
    """An edit that a guard refuses is left out, so that it does not sink the rest. It is recorded once."""
    child = parent
    for edit in edits:
        tried = edited(child, edit, search.guards)
        if not (refusal := search.refusal(tried)):
            child = Candidate(tried.components, parent.id, tried.edits)
        elif edit not in refused:
            refused.add(edit)
            search.refuse(tried, refusal, edit.source)
    return child


def no_change(parent: Candidate) -> Candidate:
    """Stands in the record for a proposal that never came."""
    return Candidate(parent.components, parent.id, parent.edits)


def input_of(case: Case) -> str:
    """All that the writer was given, as one text."""
    return turns_as_text(case.prompt)


def steps_of(rollout: Rollout, candidate: Candidate, component: str) -> list[Step]:
    """The component's stages in a draft. Where none is told apart, that is the whole draft, with an agent's steps."""
    draft = rollout.draft
    stages = [step for step in draft.stages if component in (step.actor, step.actor.partition("/")[0])]
    if stages or (draft.stages and len(candidate.components) > 1):
        return stages
    told = {"steps": "\n".join(transcript(draft.steps, TRANSCRIPT_CHARS))} if len(draft.steps) > 2 else {}
    return [Step("stage", component, inputs={"input": input_of(rollout.case)}, outputs=told | {"output": draft.output})]

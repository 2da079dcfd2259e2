"""Worked examples from the train split of the cases file. This needs no reflector."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from random import Random

from burnish.judges import Judge
from burnish.judges.choice import MISSED
from burnish.optimizers.proposals.evidence import Evidence, Source
from burnish.records import Case, Draft, Edit, Verdict
from burnish.records.codec import as_text, fields_as_text
from burnish.skills.edits import as_rule
from burnish.skills.examples import split_examples
from burnish.skills.guards import Form

AT_ONCE = 2
SHORT_AT_ONCE = 5
SHORT_OUTPUT_CHARS = 40
MOST_EXAMPLES = 16
MOST_CHARS = 2000
MOST_JUDGED = 12
MOST_REQUEST_CHARS = 200
Pair = tuple[Case, str, str, str]
"""A case, its input, an output, and where that came from."""


class WorkedExamples:
    """An example's output is a draft, or the case's `expected`. Either must pass every check."""

    def __init__(self, train: Sequence[Case], judge: Judge, random: Random) -> None:
        own = [case for case in train if case.origin == "file" and len(case.turns) == 1 and not case.is_conversation]
        self._cases = random.sample(own, len(own))
        self._are_labels = all(len(as_text(case.expected)) <= SHORT_OUTPUT_CHARS for case in own)
        self._judge = judge
        self._verdicts: dict[str, Verdict] = {}

    def edits(self, evidence: Evidence, setbacks: list[tuple[Edit, str]]) -> list[Edit]:
        shown = split_examples(evidence.text)[1]
        taken = {given for given, _ in shown} | {edit.old for edit, _ in setbacks if edit.action == "example"}
        outputs = {output for _, output in shown}
        edits: list[Edit] = []
        for case, given, output, origin in self._varied_pairs(evidence, taken, outputs):
            if len(shown) + len(edits) >= MOST_EXAMPLES:
                break
            edits.append(Edit("example", evidence.component, "examples", output, given, f"{origin} {case.id}"))
            taken.add(given)
            outputs.add(output)
            if len(edits) >= (SHORT_AT_ONCE if len(output) <= SHORT_OUTPUT_CHARS else AT_ONCE):
                break
        return edits

    def _varied_pairs(self, evidence: Evidence, taken: set[str], outputs: set[str]) -> Iterator[Pair]:
        """A classifier gets every label before it gets any twice."""
        yield from self._pairs(evidence, taken, outputs)
        outputs.clear()
        yield from self._pairs(evidence, taken, outputs)

    def _pairs(self, evidence: Evidence, taken: set[str], outputs: set[str]) -> Iterator[Pair]:
        """A writer imitates its own best drafts more surely than others' prose. Labels are taught where it errs."""

        def new(given: str, output: str) -> bool:
            return given not in taken and bool(output) and output not in outputs and len(given + output) <= MOST_CHARS

        expected, drafts = self._expected(evidence, new), self._drafts(evidence, new)
        return chain(expected, drafts) if self._are_labels else chain(drafts, expected)

    def _expected(self, evidence: Evidence, new: Callable[[str, str], bool]) -> Iterator[Pair]:
        if len(evidence.parent.components) > 1:
            return
        # A case that the proposal is about to be tried on would flatter it.
        cases = [case for case in self._cases if case.id not in evidence.trial_cases] or self._cases
        failed = {rollout.case.id for rollout in evidence.failures}
        allowance = len(self._verdicts) + MOST_JUDGED
        for case in sorted(cases, key=lambda case: case.id not in failed):
            given, output = case.prompt[0].content.strip(), as_text(case.expected).strip()
            if new(given, output) and (case.id in self._verdicts or len(self._verdicts) < allowance):
                if case.id not in self._verdicts:
                    self._verdicts[case.id] = self._judge.judge(case, Draft(output), evidence.caller.at(case.id))
                if _flawless(self._verdicts[case.id]):
                    yield case, given, output, "the expected output of train case"

    def _drafts(self, evidence: Evidence, new: Callable[[str, str], bool]) -> Iterator[Pair]:
        usable = {case.id for case in self._cases}
        for rollout in sorted(evidence.rollouts, key=lambda rollout: rollout.case.id in evidence.trial_cases):
            given, output = rollout.case.prompt[0].content.strip(), rollout.draft.output.strip()
            if len(evidence.parent.components) > 1:
                step = evidence.stage_of(rollout)
                given, output = (fields_as_text(step.inputs), fields_as_text(step.outputs)) if step else ("", "")
            if rollout.case.id in usable and _flawless(rollout.verdict) and new(given, output):
                yield rollout.case, given, output, "a passing draft for train case"


class MissedRequests:
    """For a description: short train requests that it was for, and that went elsewhere."""

    def edits(self, evidence: Evidence, setbacks: list[tuple[Edit, str]]) -> list[Edit]:
        missed = [r.case for r in evidence.failures if any(f.check.endswith(f".{MISSED}") for f in r.verdict.faults)]
        taken, aims = {edit.old for edit, _ in setbacks}, tuple(case.id for case in missed)
        room = min(MOST_REQUEST_CHARS, evidence.max_chars - len(evidence.text) - len('. For example: ""'))
        own = [case for case in missed if case.origin == "file" and len(case.turns) == 1]
        fitting = [case for case in own if len(case.text) <= room and as_rule(case.text) not in evidence.text]
        return [
            Edit("example", evidence.component, "examples", "", case.text.strip(), f"train case {case.id}", aims)
            for case in sorted(fitting, key=lambda case: len(case.text))
            if case.text.strip() not in taken
        ][:1]


def examples_for(form: Form, train: Sequence[Case], judge: Judge, random: Random) -> Source | None:
    return (
        WorkedExamples(train, judge, random) if form == "skill" else MissedRequests() if form == "description" else None
    )


def _flawless(verdict: Verdict) -> bool:
    return verdict.passed and all(finding.passed for finding in verdict.findings)

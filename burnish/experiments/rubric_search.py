"""Evolve a rubric's wording until the judge agrees with people, with the search and sealed test that skills get."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import yaml

from burnish.errors import InputError, ModelError, suggestion
from burnish.experiments.calibration import journalled, labels_for
from burnish.experiments.labels import Label, Rows
from burnish.experiments.proof import Outcome, SealedTest, can_prove
from burnish.experiments.report import Options, Rollouts, Validation
from burnish.experiments.splitting import assign, families, keys_of, split_of
from burnish.experiments.stages import check_terms, choose, sealed_test
from burnish.experiments.subject import Subject
from burnish.files.atomic import write_atomically
from burnish.judges import Check, Judge, Judging
from burnish.judges.judge import Purpose
from burnish.judges.rubric import Rubric
from burnish.models import Caller
from burnish.optimizers import Problem, load_optimizer
from burnish.optimizers.evaluator import Evaluator
from burnish.records import Attempt, Candidate, Case, Components, Draft, Edit, Event, Finding, Progress, Usage, digest
from burnish.skills.diff import DiffLine, labelled_diff

FALSE_ALARM = 0.5
"""Enough to pass, so that the rule against a falling pass rate refuses a rubric that misses more."""
WORDING = "rubric"
_QUESTION = re.compile(r"^(q\d+)\. (.+)\n?", re.MULTILINE)


@dataclass(frozen=True)
class RubricReport:
    """A right verdict scores 1, a false alarm a half, and a miss 0. The pass rate is the share that is no miss."""

    run: str
    skill: str
    check: str
    outcome: Outcome
    reason: str
    candidate_path: str | None
    """The check as YAML, to put in `eval.yaml`."""
    edits: tuple[Edit, ...]
    lines: tuple[DiffLine, ...]
    rollouts: Rollouts
    validation: Validation
    test: SealedTest
    usage: dict[str, Usage]


def as_wording(rubric: Rubric) -> str:
    questions = "".join(f"{key}. {' '.join(question.ask.split())}\n" for key, question in rubric.keyed.items())
    return f"{questions}\n{rubric.guidance}".strip() + "\n"


def reworded(rubric: Rubric, wording: str) -> Rubric | None:
    """None if a question was lost."""
    asks = _QUESTION.findall(wording)[: len(rubric.questions)]
    if [key for key, _ in asks] != list(rubric.keyed):
        return None
    questions = tuple(rubric.keyed[key].model_copy(update={"ask": ask}) for key, ask in asks)
    return rubric.model_copy(update={"questions": questions, "guidance": _QUESTION.sub("", wording, len(asks)).strip()})


@dataclass(frozen=True)
class _Judging:
    """The runner. Its draft is the judge's verdict on a labelled draft, with the reasons."""

    judge: Judge
    name: str
    rubric: Rubric
    labels: dict[str, Label]
    purpose: Purpose

    def draft(self, components: Components, case: Case, caller: Caller, failed: Attempt | None) -> Draft:
        if (rubric := reworded(self.rubric, components[WORDING])) is None:
            return Draft("", fault="The rubric must keep one line for each of its questions.")
        label = self.labels[case.id]
        apart = _labelled_apart(label, self.name)
        others = {} if apart else {name: check for name, check in self.judge.checks.items() if not check.offline}
        verdict = self.judge.with_checks(others | {self.name: rubric}).judge(
            label.case, label.draft, caller, self.purpose
        )
        if verdict.score is None:
            raise ModelError(verdict.error, lasting=False)
        concerned = [f for f in verdict.findings if self.name in apart or f.check in apart]
        passed = all(finding.passed for finding in concerned) if apart else verdict.passed
        return Draft("\n".join(["pass" if passed else "fail", *(f.feedback for f in verdict.findings if f.feedback)]))


class _Agrees(Check):
    kind: str = "agrees"

    def run(self, judging: Judging) -> Finding:
        if judging.output.startswith(label := judging.case["label"]):
            return Finding(1)
        score = FALSE_ALARM if label == "pass" else 0
        return Finding(score, f"The verdict is wrong: people said {label}. {judging.case.get('note', '')}".strip())


def evolve_rubric(
    subject: Subject,
    rows: Rows | None,
    check: str | None,
    options: Options,
    listener: Callable[[Event], None],
    *,
    resume: bool,
) -> RubricReport:
    labels, judge = labels_for(subject, rows)
    name, rubric = _rubric(judge, check)
    shelf, by_id = (
        f"{subject.name}/labels",
        {digest([label.case.content_digest, label.draft.output]): label for label in labels},
    )
    cases = [_as_case(key, label, name) for key, label in by_id.items()]
    table, generation = subject.ledger.splits.extend(
        shelf, lambda stored: assign(cases, [], stored, "The labels"), store=True
    )
    family = families(cases)
    placed = [replace(case, split=split_of(case, table), group=family[keys_of(case)[0]]) for case in cases]
    train, val, test = (tuple(case for case in placed if case.split == split) for split in ("train", "val", "test"))
    if not (train and val and test):
        raise InputError(
            f"The labels give {len(train)} train, {len(val)} val and {len(test)} test cases. Add new ones."
        )
    optimizer = load_optimizer(options.optimizer, subject.root)
    check_terms(optimizer, options.budget, ("reflector",), len(train), len(val))

    models, uncapped = [*judge.panel, subject.reflector], replace(options, max_tokens=None, max_cost=None)
    shape = [generation, placed, judge.describe(), name, uncapped, [model.spec.behaviour for model in models]]
    operation = journalled(
        subject, "rubric", shape, subject.budget(options.max_tokens, options.max_cost, runs=False), resume=resume
    )
    run = operation.name
    operation.require_prices(models)
    if operation.budget.capped:  # half as much again allows for the rubric's growth
        labelled = (by_id[case.id] for case in test)
        worst = (cost for one in labelled for _, cost in judge.costs(one.case, len(one.draft.output.encode()) // 6 + 1))
        operation.budget.set_aside(sum(worst, Usage()) * 3)
    listener(Progress("loading"))
    operation.probe(models)

    agrees, seed = Judge([_Agrees()], threshold=FALSE_ALARM), Candidate({WORDING: as_wording(rubric)})

    def evaluator(purpose: Purpose, limit: int) -> Evaluator:
        runner, step = (
            _Judging(judge, name, rubric, by_id, purpose),
            partial(Progress, "search" if purpose == "search" else "test"),
        )
        return Evaluator(
            runner, agrees, operation.at(purpose), subject.judge_workers, limit, lambda *at: listener(step(*at))
        )

    searching, proving = evaluator("search", options.budget), evaluator("measure", 2 * len(test))
    problem = Problem(seed, train, val, reflector=subject.reflector, sources=("reflector",), random_seed=options.seed)
    choice = choose(optimizer, problem, searching, listener)
    operation.budget.set_aside(Usage())
    spend = partial(subject.ledger.splits.spend_look, shelf, generation, run, partial(can_prove, test))
    proof, wording = sealed_test(proving, seed, choice, test, (), spend), choice.candidate.components[WORDING]
    path = subject.state_folder / "candidates" / run / "rubric.yaml"
    if better := choice.gained and reworded(rubric, wording):
        entry = [{"kind": "rubric", **better.model_dump(mode="json", exclude_defaults=True, exclude={"optional"})}]
        write_atomically(path, yaml.safe_dump(entry, sort_keys=False, allow_unicode=True).encode())
    return RubricReport(
        run,
        subject.name,
        name,
        proof.outcome,
        proof.reason.replace("live skill", "present rubric").replace(
            "fewer sealed cases pass", "it misses more bad drafts"
        ),
        str(path) if better else None,
        choice.candidate.edits,
        tuple(labelled_diff(seed.components[WORDING], wording, (name, "the candidate"), choice.candidate.edits)),
        Rollouts(choice.rollouts, proving.rollouts),
        choice.validation,
        proof.test,
        subject.ledger.calls.usage(run),
    )


def _rubric(judge: Judge, wanted: str | None) -> tuple[str, Rubric]:
    rubrics = {name: check for name, check in judge.checks.items() if isinstance(check, Rubric)}
    names: Sequence[str] = [name for name in rubrics if wanted in (None, name)]
    if len(names) != 1:
        raise InputError(f"--evolve needs one rubric, named with --check. {suggestion(wanted or '', rubrics)}")
    return names[0], rubrics[names[0]]


def _labelled_apart(label: Label, check: str) -> dict[str, bool]:
    return {name: good for name, good in label.by_check.items() if f"{name}.".startswith(f"{check}.")}


def _as_case(key: str, label: Label, check: str) -> Case:
    asked = "\n".join(turn.content for turn in label.case.prompt)
    fields = {
        "label": "pass" if all(_labelled_apart(label, check).values() or [label.good]) else "fail",
        "note": label.note,
    }
    text = f"The text to judge:\n{label.draft.output}\n\nIt was written for this request:\n{asked}"
    return Case(text, key, split=label.case.split, group=label.group, fields=fields, origin=label.case.origin)

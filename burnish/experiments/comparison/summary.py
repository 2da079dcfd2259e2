"""A comparison's figures, read from the ledger, so that they are the same however often it stopped."""

from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any

from burnish.errors import InputError, suggestion
from burnish.experiments.comparison.plan import ComparisonPlan
from burnish.experiments.comparison.results import Arm, ArmRun, Comparison, Live, Marks, ScoreCell, SealedScores
from burnish.experiments.dataset import Dataset
from burnish.experiments.proof import MOST_UNMEASURED
from burnish.ledger import Ledger
from burnish.records import Candidate, Case, Usage, from_json, total_by_role
from burnish.skills.examples import split_examples
from burnish.skills.versions import VersionedSkill
from burnish.stats import seeded_difference, seeded_mean

ONE_SEED = "With one seed, the intervals leave out how much a search varies from run to run. Raise --seeds."


def anonymous(cases: Sequence[Case]) -> list[Case]:
    return sorted(cases, key=lambda case: case.content_digest)


def demos_in(candidate: Candidate) -> int:
    return sum(len(split_examples(text)[1]) for text in candidate.components.values())


def find_comparison(ledger: Ledger, target: VersionedSkill, run: str | None) -> Record:
    """By its id or, given none, the skill's latest."""
    skill = target.name
    known = [stored.id for stored in ledger.runs.of(skill, "comparison")]
    if not known:
        raise InputError(f"'{skill}' has no comparison. Start one with: burnish compare {skill} --budget 200")
    if run is not None and run not in known:
        raise InputError(f"There is no comparison '{run}' of '{skill}'. {suggestion(run, known[:10])}")
    return Record(ledger, target, run or known[0])


class Record:
    """A stored comparison, as far as the last seed that every arm has finished."""

    def __init__(self, ledger: Ledger, skill: VersionedSkill, name: str) -> None:
        stored = ledger.runs.get(name)
        assert stored is not None
        self._ledger, self._stored = ledger, stored
        self._plan = from_json(ComparisonPlan, stored.plan)
        self._data = from_json(Dataset, ledger.runs.cases(name))
        self._children = ledger.runs.within(name)
        terms = self._plan.options
        finished = [from_json(ArmRun, child.report) for child in self._children if child.report]
        runs = {(run.optimizer, run.seed): run for run in finished}
        self._seeds = tuple(seed for seed in terms.seeds if all((arm, seed) in runs for arm in terms.optimizers))
        if not self._seeds:
            raise InputError(
                f"Comparison {name} has not finished its first seed. "
                f"If it has stopped, go on with: burnish compare {stored.skill} --resume"
            )
        self._arms = {arm: tuple(runs[arm, seed] for seed in self._seeds) for arm in terms.optimizers}
        content = skill.version(self._plan.version).content
        self._live = Candidate(skill.parse(content).components)
        self._text = content.removeprefix(skill.parse(content).head).decode()

    def sealed_scores(self) -> SealedScores:
        numbers: dict[str | None, int] = {}
        groups = tuple(numbers.setdefault(case.group, len(numbers)) for case in anonymous(self._data.test))
        arms = {arm: tuple(self._marks(run.candidate).scores for run in runs) for arm, runs in self._arms.items()}
        return SealedScores(groups, self._seeds, self._marks(self._live.id).scores, arms)

    def score_table(self) -> Iterator[tuple[ArmRun, ScoreCell]]:
        """Every rollout of the searches, on train and validation cases."""
        for runs in self._arms.values():
            for run in runs:
                yield from ((run, from_json(ScoreCell, c)) for c in self._ledger.runs.attachment(run.run, "scores"))

    def summary(self) -> Comparison:
        terms, scores, text = self._plan.options, self.sealed_scores(), self._text
        live = Live(
            **self._standing([self._live.id], scores.groups),
            length=self._live.size,
            demos=demos_in(self._live),
            version=self._plan.version,
            candidate=self._live.id,
            text=text,
        )
        arms = {name: self._arm(name, scores) for name in terms.optimizers}
        return Comparison(
            run=self._stored.id,
            skill=self._stored.skill,
            status=self._stored.status,
            budget=terms.budget,
            seeds=self._seeds,
            seeds_left=tuple(seed for seed in terms.seeds if seed not in self._seeds),
            reference=terms.optimizers[0],
            cases=self._data.sizes,
            models=self._plan.models,
            live=live,
            arms=arms,
            usage=total_by_role(self._ledger.calls.usage(run.id) for run in (self._stored, *self._children)),
            warnings=tuple(self._warnings(live, arms)),
        )

    def _arm(self, name: str, scores: SealedScores) -> Arm:
        runs, table, reference = self._arms[name], scores.arms[name], self._plan.options.optimizers[0]
        usage = total_by_role(run.usage for run in runs)
        spent = sum(usage.values(), Usage())
        return Arm(
            **self._standing([run.candidate for run in runs], scores.groups),
            length=fmean(run.length for run in runs),
            demos=fmean(run.demos for run in runs),
            difference=None if name == reference else seeded_difference(table, scores.arms[reference], scores.groups),
            gain=seeded_difference(table, [scores.live], scores.groups),
            rollouts=fmean(run.rollouts for run in runs),
            tokens=spent.tokens / len(runs),
            tokens_by_role={role: used.tokens / len(runs) for role, used in usage.items()},
            cost=None if spent.cost is None else spent.cost / len(runs),
            seconds=round(fmean(run.seconds for run in runs), 3),
            runs=runs,
        )

    def _standing(self, candidates: Sequence[str], groups: Sequence[int]) -> dict[str, Any]:
        rows = [self._marks(candidate) for candidate in candidates]
        estimate, measured = seeded_mean([row.scores for row in rows], groups), sum(row.measured for row in rows)
        return {
            "test": estimate.mean if estimate else None,
            "interval": estimate.interval if estimate else None,
            "pass_rate": sum(row.passed for row in rows) / measured if measured else None,
            "measured": measured,
            "total": len(rows) * len(groups),
        }

    def _marks(self, candidate: str) -> Marks:
        return from_json(Marks, self._ledger.runs.attachment(self._stored.id, f"marks/{candidate}"))

    def _warnings(self, live: Live, arms: dict[str, Arm]) -> Iterator[str]:
        if len(self._seeds) < (planned := len(self._plan.options.seeds)):
            yield f"The comparison is unfinished. Every arm has run {len(self._seeds)} of the {planned} seeds."
        if len(self._seeds) == 1:
            yield ONE_SEED
        for name, row in {"The live skill": live, **arms}.items():
            if row.measured < (1 - MOST_UNMEASURED) * row.total:
                yield f"{name}: only {row.measured} of {row.total} sealed drafts were measured. Its score may mislead."
        for name, arm in arms.items():
            if troubled := [run for run in arm.runs if run.trouble and run.candidate == live.candidate]:
                yield f"{name} kept the live skill with seed {troubled[0].seed}. {troubled[0].trouble}"

"""All that an optimizer can see and do. It is built without the test cases, so it cannot return one."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from random import Random

from burnish.errors import BudgetError, BurnishError, InputError, RefusedError
from burnish.ledger.redaction import redact
from burnish.models import Model
from burnish.optimizers.evaluator import Cell, Evaluator, mean_score, paired_gains
from burnish.optimizers.frontier import Standing, best_by_case, case_frontier, trade_offs
from burnish.optimizers.problem import Problem, Sizes
from burnish.optimizers.proposals import Evidence, Proposer
from burnish.records import Candidate, CandidateJudged, Case, EditSource, Event, Rollout, RoundEnded, Usage
from burnish.records.codec import strings_in
from burnish.records.drafts import RECORDED
from burnish.skills.privacy import Privacy

NEEDS_REFLECTOR = "This optimizer needs the reflector, which is not among the sources of edits."
MOST_UNMEASURED = 0.25
NEGLIGIBLE = 0.01
"""A longer skill must lead on validation by more than this to be chosen over a shorter one."""


class Search:
    def __init__(
        self,
        problem: Problem,
        evaluator: Evaluator,
        sizes: Sizes,
        emit: Callable[[Event], None] = lambda event: None,
        admit: Callable[[Candidate], None] = lambda candidate: None,
    ) -> None:
        """`admit` is called before a candidate's rollouts, and raises `BudgetError` if it could not be proved."""
        self.seed, self.traces, self.pinned = problem.seed, problem.traces, problem.pinned
        self.train = (*problem.pinned, *problem.train)
        self.random_seed = problem.random_seed
        self.minibatch = sizes.minibatch
        self.val = tuple(Random(self.random_seed).sample(problem.val, sizes.validated))
        self.round = 0
        self.budget, self.workers, self.caller = evaluator.limit, evaluator.workers, evaluator.caller
        self.judge = evaluator.judge
        self._evaluator, self._emit, self._admit = evaluator, emit, admit
        self.guards, self._reflector = problem.guards, problem.reflector
        self.proposer = Proposer(problem, self.judge)
        self._errors: list[str] = []
        self._allowed: set[str] = set()
        self._train_ids = {case.id for case in self.train}
        self._sources: dict[str, EditSource] = {}
        self._pool: dict[str, Candidate] = {}
        self._refusals: Counter[str] = Counter()
        self._seen: dict[int, Rollout] = {}
        self._checks = evaluator.judge.wording
        own_cases = (text for case in self.train if case.origin == "file" for text in _texts(case))
        self._privacy = Privacy(
            ["Rules Examples Input Output Sources", self._checks, *self.seed.components.values(), *own_cases]
        )
        for trace in self.traces:
            self._note(trace, self.seed)
        for case in (*self.train, *self.val):
            if case.origin == "production":
                self._privacy.add_private(_texts(case))

    @property
    def rollouts_left(self) -> int:
        """Less a few that are kept back, to try the finalists on the pinned cases."""
        limit = self._evaluator.limit
        return limit - min(2 * len(self.pinned), limit // 10) - self._evaluator.rollouts

    @property
    def trouble(self) -> str:
        """What may have kept the search from a gain."""
        told = [self.proposer.trouble]
        if cap := self.caller.operation.budget.reached:
            told.append(f"The search was cut short by {cap}.")
        if errors := self._errors:
            told.append(f"{len(errors)} rollouts could not be measured, the last because of {errors[-1]}")
        for refusal, count in self._refusals.most_common(1):
            told.append(
                f"{count} proposals were refused because {refusal}." if count > 2 and refusal not in told[0] else ""
            )
        return " ".join(filter(None, told))

    @property
    def reflector(self) -> Model:
        """For an optimizer that words its own requests. Ask it through `caller.at(...)`, so that a resume is free."""
        if self._reflector is None:
            raise InputError(NEEDS_REFLECTOR)
        return self._reflector

    def run(self, explore: Callable[[Search], Candidate]) -> Candidate:
        """The optimizer's choice, measured on the validation cases."""
        try:
            self.validate(self.seed)
            self.end_round([self.seed])
            if not isinstance(chosen := explore(self), Candidate):
                raise InputError(f"The optimizer returned {type(chosen).__name__}, and must return a Candidate.")
            self.validate(chosen)
        except BudgetError:
            chosen = self.leader()
        return self._passing_the_pins(chosen) if self.pinned and chosen.id != self.seed.id else chosen

    def _passing_the_pins(self, chosen: Candidate) -> Candidate:
        """`chosen` or, if it fails a pinned case, the best other candidate that passes them all."""
        better = [candidate for candidate in self._pool.values() if self.score(candidate) > self.score(self.seed)]
        with suppress(BudgetError):
            for candidate in [chosen, *sorted(better, key=self.score, reverse=True)]:
                if all(rollout.verdict.passed for rollout in self.evaluate(candidate, self.pinned)):
                    return candidate
        return chosen

    def evaluate(self, candidate: Candidate, cases: Sequence[Case], repeat: int = 0) -> list[Rollout]:
        """What was run before costs nothing."""
        return self.fill([Cell(candidate, case, repeat) for case in cases])

    def sample(self, pairs: Sequence[tuple[Candidate, Case]]) -> list[Rollout]:
        """A new rollout for each pair, all at once, whether or not it was run before."""
        return self.fill(self._evaluator.unrun(pairs))

    def fill(self, cells: Sequence[Cell]) -> list[Rollout]:
        candidates = {cell.candidate.id: cell.candidate for cell in cells}.values()
        for candidate in candidates:
            if refusal := self.refusal(candidate):
                raise RefusedError(f"A guard refused the optimizer's candidate: {refusal}.")
            self._admit(candidate)
        rollouts = self._evaluator.fill(cells)
        for cell, rollout in zip(cells, rollouts, strict=True):
            if id(rollout) not in self._seen:
                self._seen[id(rollout)] = rollout
                self._errors += [rollout.verdict.error] if rollout.verdict.score is None else []
                self._note(rollout, cell.candidate)
        errors = self._errors
        if len(errors) > max(2, MOST_UNMEASURED * len(self._seen)) or len(errors) == len(self._seen) > 0:
            raise BurnishError(f"{len(errors)} of {len(self._seen)} rollouts could not be measured. {errors[-1]}")
        for candidate in candidates:
            known = self._evaluator.known(candidate)
            if candidate.id not in self._pool and all(case.id in known for case in self.val):
                self._pool[candidate.id] = candidate
                judged = CandidateJudged(self.round, candidate, "accepted", score=self.score(candidate))
                self._judged(replace(judged, fate="seed") if candidate.id == self.seed.id else judged)
        return rollouts

    def validate(self, candidate: Candidate) -> list[Rollout]:
        """Only a validated candidate can lead."""
        return self.evaluate(candidate, self.val)

    def validation(self, candidate: Candidate) -> list[Rollout]:
        """Empty when the candidate has not been validated."""
        known = self._evaluator.known(candidate)
        return [known[case.id] for case in self.val] if candidate.id in self._pool else []

    def score(self, candidate: Candidate) -> float:
        """The validation mean. A case that was not measured counts as no change from the seed."""
        baseline = self.validation(self.seed)
        measured = sum(rollout.verdict.score is not None for rollout in baseline)
        gain = sum(paired_gains(baseline, self.validation(candidate))) / max(measured, 1)
        return round((mean_score(baseline) or 0) + gain, 12)

    def leader(self) -> Candidate:
        """The shortest of the candidates that beat the seed and are level with the best; or else the seed."""
        scores = {name: self.score(candidate) for name, candidate in self._pool.items()}
        better = [self._pool[name] for name, score in scores.items() if score > scores[self.seed.id]]
        level = [candidate for candidate in better if scores[candidate.id] >= max(scores.values()) - NEGLIGIBLE]
        return min(level, key=lambda candidate: candidate.size, default=self.seed)

    def frontier(self, also: Sequence[Candidate] = ()) -> list[Standing]:
        """The validated candidates that lead on some case, or in score for their tokens and time. The best is first."""
        rollouts = {name: self.validation(candidate) for name, candidate in self._pool.items()}
        table = {
            name: {r.case.id: r.verdict.score for r in row if r.verdict.score is not None}
            for name, row in rollouts.items()
        }
        wins, standings = Counter(chain.from_iterable(best_by_case(table).values())), {}
        for name, row in rollouts.items():
            used, candidate = sum((rollout.usage for rollout in row), Usage()), self._pool[name]
            each = round(used.tokens / len(row), 1), round(used.seconds / len(row), 3)
            standings[name] = Standing(candidate, self.score(candidate), *each, wins[name])
        kept = {*case_frontier(table, {name: standing.score for name, standing in standings.items()})}
        kept |= {c.id for c in (*also, *(standing.candidate for standing in trade_offs([*standings.values()])))}
        return sorted((standing for name, standing in standings.items() if name in kept), key=lambda s: -s.score)

    def keep_back(self, rollouts: int) -> None:
        """Under a cap on tokens or money, leave room for this many rollouts, at twice their mean cost so far."""
        used = sum(self.caller.operation.usage.values(), Usage())
        self.caller.operation.budget.kept_back = used * (2 * rollouts / max(1, self._evaluator.rollouts))

    def refusal(self, candidate: Candidate) -> str | None:
        if candidate.id in self._pool:
            return None
        if candidate.id not in self._allowed:
            if refusal := self.guards.refusal(self.seed.components, candidate.components, self._checks):
                return refusal
            if any(redact(text) != text for text in candidate.components.values()):
                return "it contains a key from the environment"
            self._allowed.add(candidate.id)
        if lifted := self._privacy.lifted("\n".join(candidate.components.values())):
            return f'it copies "{lifted}" from production traces'
        return None

    def evidence(self, parent: Candidate, rollouts: Sequence[Rollout], component: str) -> Evidence:
        """What a source of edits may see: `rollouts` and the parent's others on train cases, and production's."""
        recent = [rollout for rollout in rollouts if rollout.case.id in self._train_ids]
        earlier = [rollout for name, rollout in self._evaluator.known(parent).items() if name in self._train_ids]
        traces = self.traces if parent.id == self.seed.id else ()
        by_case: dict[str, Rollout] = {}
        for rollout in (*traces, *recent, *reversed(earlier)):
            by_case.setdefault(rollout.case.key, rollout)
        return Evidence(
            parent,
            component,
            tuple(rollout for rollout in by_case.values() if rollout.verdict.score is not None),
            frozenset(rollout.case.id for rollout in recent),
            self.guards.cap(self.seed.components[component]),
            self.caller.at("propose", self.round, parent.id, component),
            () if traces else self.traces,
        )

    def propose(self, parent: Candidate, rollouts: Sequence[Rollout], component: str) -> Candidate | None:
        """A few small edits to one component, which pass the guards. `rollouts` are the parent's on train cases."""
        evidence = self.evidence(parent, rollouts, component)
        for proposal in self.proposer.propose(evidence, self.refusal):
            if proposal.refusal is None:
                self._sources[proposal.candidate.id] = proposal.source
                return proposal.candidate
            self.refuse(proposal.candidate, proposal.refusal, proposal.source)
        return None

    def refuse(self, candidate: Candidate, reason: str, source: EditSource = "reflector") -> None:
        """Record a proposal that was dropped before any rollout."""
        self._refusals[reason] += 1
        self._emit(CandidateJudged(self.round, candidate, "refused", source, reason))

    def announce(self, candidate: Candidate) -> None:
        """Record a candidate that is run only for what it tells of others."""
        self._emit(CandidateJudged(self.round, candidate, "tried"))

    def accept(self, candidate: Candidate, reason: str, source: EditSource | None = None) -> None:
        """Record a candidate that the optimizer builds on without validating it."""
        self._judged(CandidateJudged(self.round, candidate, "accepted", source, reason))

    def reject(self, candidate: Candidate, reason: str, source: EditSource | None = None) -> None:
        self._judged(CandidateJudged(self.round, candidate, "rejected", source, reason))

    def end_round(
        self, frontier: Sequence[Candidate], leader: Candidate | None = None, score: float | None = None
    ) -> None:
        """`leader` is what the optimizer would return now, and `score` its estimate if it is not validated."""
        leader, usage = leader or self.leader(), dict(self.caller.operation.usage)
        best, names = self.score(leader) if score is None else score, tuple(c.id for c in frontier)
        self._emit(RoundEnded(self.round, leader.id, best, names, self._evaluator.rollouts, usage))
        self.round += 1

    def _judged(self, event: CandidateJudged) -> None:
        if source := self._sources.get(event.candidate.id):
            parent = self._pool.get(event.candidate.parent or "", self.seed)
            helped = event.score is not None and event.score > self.score(parent)
            self.proposer.learn(event.candidate, source, helped=helped)
        self._emit(replace(event, source=source or event.source or _only_source(event.candidate)))

    def _note(self, rollout: Rollout, candidate: Candidate) -> None:
        findings = rollout.verdict.findings
        steps = rollout.draft.steps
        written = [
            rollout.draft.output,
            *strings_in([[s.outputs, s.text if s.kind == "message" else ""] for s in steps]),
        ]
        if rollout.case.origin == "production":
            said = strings_in([[s.inputs, s.text] for s in steps if s.kind in ("user", "tool")])
            said += [finding.feedback for finding in findings if finding.dimension == RECORDED]
            self._privacy.add_private([*_texts(rollout.case), *said])
            self._privacy.add_drafts(rollout.case.key, written, "\n".join(candidate.components.values()))
            self._privacy.add_safe(f.fix for f in findings if self._evaluator.judge.is_stock_fix(f))
            self._privacy.add_safe(name for step in steps for name in (step.actor, step.name, *step.inputs))
        elif rollout.case.id in self._train_ids:
            self._privacy.add_safe([*written, *(finding.fix for finding in findings)])


def _only_source(candidate: Candidate) -> EditSource | None:
    sources = {edit.source for edit in candidate.edits}
    return sources.pop() if len(sources) == 1 else None


def _texts(case: Case) -> list[str]:
    return [*(turn.content for turn in case.prompt), *strings_in([case.expected, case.fields])]

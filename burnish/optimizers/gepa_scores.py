"""Rollouts as GEPA's engine takes them."""

from gepa.core.adapter import EvaluationBatch

from burnish.optimizers.evaluator import mean_score
from burnish.records import Candidate, Rollout

Batch = EvaluationBatch[Rollout, Rollout]


class Scores:
    """The engine needs a number in every cell. An unmeasured one repeats the parent's, so it moves nothing."""

    def __init__(self) -> None:
        self._latest: dict[tuple[str | None, str], float] = {}

    def batch(self, candidate: Candidate, rollouts: list[Rollout]) -> Batch:
        scores, mean = [], mean_score(rollouts) or 0.0
        for rollout in rollouts:
            if (score := rollout.verdict.score) is None:
                score = self._latest.get((candidate.parent, rollout.case.id), mean)
            self._latest[candidate.id, rollout.case.id] = score
            scores.append(score)
        return EvaluationBatch(rollouts, scores, rollouts)

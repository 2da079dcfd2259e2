"""One optimizer's search in one world, through Burnish's own evaluator, judge, guards and proposer."""

from dataclasses import dataclass

import burnish
from benchmarks.simulation.reflector import Reflector
from benchmarks.simulation.worlds import TRAIN, World, check
from burnish.experiments.stages import choose
from burnish.models import Model, ModelSpec, Operation
from burnish.optimizers import Problem
from burnish.optimizers.evaluator import Evaluator
from burnish.records import Candidate, CandidateJudged, Draft, RoundEnded


@dataclass(frozen=True)
class Point:
    rollouts: int
    tokens: int
    score: float
    """The true score of what the optimizer would return."""


def tokens(*texts):
    return sum(map(len, texts)) // 4


class _Models:
    """The writer as a runner, and the reflector as a DSPy engine. Millions of calls are too many for HTTP."""

    def __init__(self, world, seed):
        self.world, self.reflect, self.spent = world, Reflector(world.kind, seed), []

    def __deepcopy__(self, memo):
        return self

    def draft(self, components, case, caller, failed):
        output = self.world.write(components["body"], case.input)
        self.spent.append(tokens(components["body"], case.input, output))
        return Draft(output)

    def complete(self, request):
        from dspy import lm15

        asked = "\n".join(part.text for message in request.messages for part in message.parts)
        reply = self.reflect(request.system or "", asked)
        usage = lm15.Usage(input_tokens=tokens(request.system or "", asked), output_tokens=tokens(reply))
        self.spent.append(usage.input_tokens + usage.output_tokens)
        return lm15.Response(None, "simulated", lm15.Message.assistant(reply), "stop", usage)


def trial(optimizer, kind, seed, budget):
    """A point for the end of each round, and a last one for what it returned."""
    import dspy

    world = World(kind, seed)
    models, texts, curve = _Models(world, seed), {}, []
    reflector = Model.of("reflector", dspy.BaseLM("simulated", engine=models))
    reflector.spec = ModelSpec(model="simulated", price={"input": 0, "output": 0})
    reflector.backoff.patience = 0

    def listen(event):
        if isinstance(event, CandidateJudged):
            texts[event.candidate.id] = event.candidate.components["body"]
        elif isinstance(event, RoundEnded) and event.leader in texts:
            curve.append(Point(event.rollouts, sum(models.spent), world.true_score(texts[event.leader])))

    train, val = tuple(world.cases[:TRAIN]), tuple(world.cases[TRAIN:])
    problem = Problem(Candidate({"body": world.seed_skill}), train, val, reflector=reflector, random_seed=seed)
    evaluator = Evaluator(models, burnish.Judge([check], threshold=1), Operation().at("search"), 1, budget)
    choice = choose(optimizer, problem, evaluator, listen)
    return [*curve, Point(choice.rollouts, sum(models.spent), world.true_score(choice.candidate.components["body"]))]

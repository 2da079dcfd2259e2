"""A pipeline of equal steps over a simulated writer, whose verifier has a given recall and false-alarm rate."""

from random import Random

import yaml

from tests import world

NAME = "chain"
CHECKS = [{"kind": "regex", "pattern": "looks fine$"}]


def writer(success, recall, false_alarm, seed=0, retry_success=None):
    """A draft says whether it is right, and how it will look to the verifier. An earlier error is handed on."""
    random = Random(seed)

    def write(request):
        retried = len(request.messages) > 2 and retry_success is not None
        right = random.random() < (retry_success if retried else success)
        blocked = random.random() < (false_alarm if right else recall)
        spoiled = not right or "wrong" in request.messages[1]["content"]
        return f"{'wrong' if spoiled else 'right'}, looks {'bad' if blocked else 'fine'}"

    return write


def build(root, url, steps, retries, **settings):
    world.build(root, url, checks=CHECKS, retries=retries, prepare=None, **settings)
    listed = [{"skill": world.SKILL, "name": f"step{number}"} for number in range(1, steps + 1)]
    (root / "pipelines").mkdir(exist_ok=True)
    (root / "pipelines" / f"{NAME}.yaml").write_text(yaml.safe_dump({"steps": listed}))
    return root


def shares(results):
    """Correct, silent error, handed to a person, and the mean of the generations."""
    ends = [result.output[:5] if result.status == "shipped" else "held" for result in results]
    return *(ends.count(end) / len(ends) for end in ("right", "wrong", "held")), sum(
        len(r.attempts) for r in results
    ) / len(ends)

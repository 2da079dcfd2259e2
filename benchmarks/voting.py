"""A replay of Topical-Chat's recorded GPT-3.5 ratings through the product's voting."""

import argparse
import json
from random import Random
from statistics import fmean
from types import SimpleNamespace

from benchmarks.harness import conclude, read_set, row, table
from burnish.judges.ballots import Ask, Ballot, Poll
from burnish.judges.voting import Rule
from burnish.models import Reply

PASS_AT = {"groundedness": 0.5, "naturalness": 2.5, "coherence": 2.5}
DRAWS = 50
BALLOT = Ballot("", {"q": Ask({"yes": 1, "no": 0})})


class Recorded:
    """Stands where the models would, and answers each call with the next recorded vote."""

    def __init__(self, votes):
        self.votes, self.calls = votes, 0

    def at(self, *place):
        return self

    def sample(self, *request):
        self.calls += 1
        return [Reply(json.dumps({"q": {"answer": self.votes[self.calls - 1]}}), cut_off=False)]


def replay(votes, rule):
    recorded, model = (
        Recorded(votes),
        SimpleNamespace(concurrency=1, takes_samples=False, spec=SimpleNamespace(is_small=False)),
    )
    return Poll([model], rule, recorded, "", "").take(BALLOT)["q"].score, recorded.calls


def by_all_five(votes):
    """Written apart from the product's rule. A reply with no rating abstains."""
    passes, fails = votes.count(True), votes.count(False)
    return float(passes > fails) if passes + fails >= 3 else None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    random, draws = Random(0), []
    for item in read_set(parser.parse_args().data, "topical_chat"):
        for dimension, cut in PASS_AT.items():
            ratings = [
                r for prompt in ("analyze_rate", "rate_explain") for r in item["samples"][dimension].get(prompt, ())
            ]
            votes = [None if rating is None else rating >= cut for rating in ratings]
            draws += [random.sample(votes, 5) for _ in range(DRAWS if len(votes) >= 5 else 0)]
    table(f"{len(draws):,} draws of five votes", "Calls", "Differs from five full votes")
    row("Five full votes, as ADK casts them", "5.00", "-")
    found = {}
    for title, name in (("Majority of five, stopping early", "majority"), ("Lead of two", "lead_of_two")):
        results = [replay(votes, Rule(5, name)) for votes in draws]
        differs = fmean(score != by_all_five(votes) for (score, _), votes in zip(results, draws, strict=True))
        found[name] = fmean(calls for _, calls in results), differs
        row(title, f"{found[name][0]:.2f}", f"{differs:.2%}")
    row("One vote", "1.00", f"{fmean(votes[0] != by_all_five(votes) for votes in draws):.2%}")
    conclude(
        {
            "the same verdict at 3.5 calls or fewer": found["majority"][0] <= 3.5 and found["majority"][1] == 0,
            "lead of two at 2.6 or fewer": found["lead_of_two"][0] <= 2.6,
        }
    )


if __name__ == "__main__":
    main()

"""How well word overlap follows people's similarity scores in Korean, beside ADK's `response_match_score`."""

from tempfile import TemporaryDirectory

import numpy as np
from scipy.stats import pearsonr, spearmanr

import burnish
from benchmarks import peers
from benchmarks.harness import conclude, read_set, row, table

OPPOSITES = ("환불이 가능합니다", "환불이 불가능합니다")
RESAMPLES = 2000


def resamples(rows):
    """Row numbers, drawn by group."""
    groups = {}
    for number, one in enumerate(rows):
        groups.setdefault(one["group"], []).append(number)
    members, chance = list(groups.values()), np.random.default_rng(0)
    for _ in range(RESAMPLES):
        yield [number for drawn in chance.integers(len(members), size=len(members)) for number in members[drawn]]


def main():
    given = peers.arguments(__doc__)
    rows = read_set(given.data, "klue_sts")
    pairs = [*((one["sentence1"], one["sentence2"]) for one in rows), OPPOSITES]
    judge = burnish.Judge([{"kind": "overlap"}])
    ours = np.array([judge({"input": "Say it.", "expected": reference}, output).score for reference, output in pairs])
    with TemporaryDirectory() as scratch:
        jobs = [{"reference": reference, "output": output} for reference, output in pairs]
        theirs = np.array(peers.drive(peers.install(given.peers or scratch, "adk"), "adk_rouge", jobs))
    people, targets = np.array([one["score"] for one in rows]), {}
    table(
        f"klue_sts, {len(rows)} pairs", "Burnish `overlap`", "ADK `response_match_score`", "Difference", "95% interval"
    )
    for name, correlate in {"Pearson": pearsonr, "Spearman": spearmanr}.items():
        (own, peer), *drawn = (
            [correlate(scores[at], people[at]).statistic for scores in (ours, theirs)]
            for at in (np.arange(len(rows)), *resamples(rows))
        )
        low, high = np.percentile([first - second for first, second in drawn], [2.5, 97.5])
        row(name, f"{own:.3f}", f"{peer:.3f}", f"{own - peer:+.3f}", f"{low:+.3f} to {high:+.3f}")
        targets[f"a higher {name} correlation than ADK's"] = own > peer
    row(" against ".join(OPPOSITES), f"{ours[-1]:.2f}", f"{theirs[-1]:.2f}", "", "")
    conclude(targets)


if __name__ == "__main__":
    main()

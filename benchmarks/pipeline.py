"""`plan` beside the real pipeline, over a simulated writer on loopback: six steps, each right 9 times in 10."""

import tempfile
import time
from math import isclose
from pathlib import Path

from scipy.stats import binomtest, ttest_1samp

import burnish
from benchmarks.harness import conclude, model_process, row, table
from tests import chain

STEPS, SUCCESS, REQUESTS = 6, 0.9, 2000
VERIFIERS = ((0, 0, 0), (0.8, 0.05, 0), (0.8, 0.05, 2), (0.8, 0.05, 5), (0.95, 0.05, 2), (0.8, 0.2, 2))


def told(*figures):
    return "{:.1f} / {:.1f} / {:.1f} / {:.2f}".format(*(100 * share for share in figures[:3]), figures[3])


def main():
    table("Recall, false alarms, retries", "`plan`", "The pipeline", "Lowest p-value of the four")
    lowest, cpu = [], []
    for seed, (recall, false_alarm, retries) in enumerate(VERIFIERS):
        with (
            tempfile.TemporaryDirectory() as root,
            model_process(chain.writer(SUCCESS, recall, false_alarm, seed)) as url,
        ):
            workspace, started = burnish.Workspace(chain.build(Path(root), url, STEPS, retries)), time.process_time()
            results = workspace.run_batch(chain.NAME, [f"Request {number}." for number in range(REQUESTS)])
        plan, found = burnish.plan(STEPS, SUCCESS, recall, false_alarm, retries), chain.shares(results)
        cpu.append((time.process_time() - started) / (found[3] * REQUESTS))
        planned = plan.correct, plan.silent_error, plan.escalated, plan.generations
        chances = [
            binomtest(round(share * REQUESTS), REQUESTS, chance).pvalue
            for share, chance in zip(found[:3], planned, strict=False)
        ]
        counts = [len(result.attempts) for result in results]
        lowest.append(
            min(
                *chances,
                ttest_1samp(counts, plan.generations).pvalue
                if len(set(counts)) > 1
                else isclose(counts[0], plan.generations),
            )
        )
        row(
            f"{recall:.0%}, {false_alarm:.0%}, {retries}" if recall else "No verifier",
            told(*planned),
            told(*found),
            f"{lowest[-1]:.3f}",
        )
    print(f"\nA generation takes {1000 * min(cpu):.1f} to {1000 * max(cpu):.1f} ms of CPU.")
    conclude({"no figure differs, at 5% over all of them": min(lowest) > 0.05 / (4 * len(VERIFIERS))})


if __name__ == "__main__":
    main()

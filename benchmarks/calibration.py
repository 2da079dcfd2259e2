"""A replay of LLMBar's recorded verdicts through `calibrate`, against its published accuracies and scikit-learn."""

import argparse
import json
import tempfile
from pathlib import Path

from sklearn.metrics import cohen_kappa_score

import burnish
from benchmarks.harness import conclude, read_set, row, table
from tests import world

SHOWN = ("GPT-4/Vanilla", "ChatGPT/Vanilla")
REPLAY = "def recorded(case, output):\n    return float('nan') if 'verdict' not in case else case['verdict'] == 1\n"


def labels(items, setting):
    """The first output is the draft, and it is good if people preferred it. Each order of the pair is one row."""
    return [
        {
            "input": item["id"],
            "output": item["output_1"].strip() or "-",
            "label": item["label"] == 1,
            "verdict": verdict,
        }
        for item in items
        for verdict in item["verdicts"][setting]
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    data = parser.parse_args().data
    items = read_set(data, "llmbar")
    published = json.loads(Path(data, "llmbar", "published_statistics.json").read_bytes())
    table("Judge", "Subset", "Published accuracy", "`calibrate`", "scikit-learn's kappa", "`calibrate`")
    accuracy_gaps, kappa_gaps = [], []
    with tempfile.TemporaryDirectory() as scratch:
        checks = [{"kind": "python", "function": "replay.py:recorded"}]
        workspace = burnish.Workspace(world.build(Path(scratch), None, checks=checks, prepare=None))
        world.eval_file(workspace, "replay.py").write_text(REPLAY)
        for subset, settings in published.items():
            for setting, figures in settings.items():
                chosen = [item for item in items if item["subset"] == subset and setting in item["verdicts"]]
                if not chosen:
                    continue
                rows = labels(chosen, setting)
                result = workspace.calibrate(world.SKILL, rows, repeats=1)
                # The authors count a reply with no verdict as wrong. Burnish counts it as unmeasured.
                accuracy = 100 * result.judge.agreement.value * result.judge.measured / result.labels
                kappa = cohen_kappa_score(
                    *zip(*((r["label"], r["verdict"] == 1) for r in rows if r["verdict"]), strict=True)
                )
                expected = float(figures["correct_average"].split("=")[-1].strip(" %"))
                accuracy_gaps.append(abs(accuracy - expected))
                kappa_gaps.append(abs(result.judge.kappa.value - kappa))
                if setting in SHOWN:
                    row(
                        setting,
                        subset,
                        f"{expected:.1f}",
                        f"{accuracy:.1f}",
                        f"{kappa:.4f}",
                        f"{result.judge.kappa.value:.4f}",
                    )
    print(
        f"\nThe largest gaps over {len(kappa_gaps)} judges and subsets: {max(accuracy_gaps):.1g}, {max(kappa_gaps):.1g}"
    )
    conclude({"the published accuracies": max(accuracy_gaps) < 0.05, "scikit-learn's kappa": max(kappa_gaps) < 1e-9})


if __name__ == "__main__":
    main()

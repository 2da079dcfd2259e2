"""The demo on a real model, for three seeds. With `--reflection`, once, with a 1.7B reflector as the only source."""

import argparse
import json
import tempfile
from pathlib import Path
from statistics import fmean

from benchmarks.harness import BURNISH, conclude, row, table, timed
from burnish.models.weights import find_weights

WRITER, REFLECTOR = (f"HuggingFaceTB/SmolLM2-{size}-Instruct" for size in ("360M", "1.7B"))


def demo(seed, *options):
    with tempfile.TemporaryDirectory() as scratch:
        run = timed(BURNISH, "demo", scratch, "--json", "--seed", seed, *options)
    report = json.loads(run.out)
    test, sources = report["test"], [edit["source"] for edit in report["edits"]]
    score = rate = "-"
    if test["n"]:
        score = "{live:.2f} to {candidate:.2f} ({interval[0]:+.2f} to {interval[1]:+.2f})".format(**test)
        rate = "{live_pass_rate:.1%} to {candidate_pass_rate:.1%} of {n}".format(**test)
    edits = ", ".join(f"{sources.count(source)} {source}" for source in dict.fromkeys(sources)) or "none"
    row(seed, report["outcome"], rate, score, edits, f"{run.seconds:.0f}", f"{run.megabytes / 1000:.1f}")
    return run, report


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reflection", action="store_true")
    reflection = parser.parse_args().reflection
    for name in (WRITER, REFLECTOR)[: 1 + reflection]:
        find_weights(name, "Q8_0", Path())  # the download and its conversion are not timed
    table("Seed", "Outcome", "Sealed pass rate", "Sealed score (95% interval of the gain)", "Edits", "Seconds", "GB")
    if reflection:
        _, report = demo(0, "--reflector", f"local/{REFLECTOR}", "--sources", "reflector")
        return print(json.dumps({name: report[name] for name in ("reason", "validation", "edits")}, indent=2))
    runs, reports = zip(*map(demo, range(3)), strict=True)
    before, after = (fmean(r["test"][f"{side}_pass_rate"] or 0 for r in reports) for side in ("live", "candidate"))
    return conclude(
        {
            "every seed promotes": all(report["version"] == 2 for report in reports),
            f"from under 20% to at least 80% ({before:.1%} to {after:.1%})": before < 0.2 and after >= 0.8,
            "5 minutes and 3 GB": all(run.seconds <= 300 and run.megabytes <= 3000 for run in runs),
        }
    )


if __name__ == "__main__":
    main()

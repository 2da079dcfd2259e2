"""The grounding check on a real model, beside the recorded scores of published detectors on the same rows."""

import argparse
import time
from collections import Counter
from random import Random

from sklearn.metrics import balanced_accuracy_score, roc_auc_score

import burnish
from benchmarks.harness import read_set, row, table

MODEL = {"model": "local/HuggingFaceTB/SmolLM2-1.7B-Instruct", "quantization": "Q4_0"}
ASKED = "Report what the sources say."


def sample(rows, label, each):
    """Equally many of each label, and one row from a group."""
    rows = list({r["group"]: r for r in Random(0).sample(rows, len(rows))}.values())
    return [r for value in sorted({*map(label, rows)}) for r in [r for r in rows if label(r) == value][:each]]


def wice(judge, data, size):
    rows = [r for r in read_set(data, "wice") if "gpt-4-0613" in r["predictions"]]
    rows = sample(rows, lambda r: r["label"] == "supported", size // 2)
    ours = [
        judge({"input": ASKED, "sources": ["\n".join(r["source_sentences"])]}, r["text"]).findings[0].score
        for r in rows
    ]
    rows = [
        r | {"predictions": {"Burnish": s, **r["predictions"]}}
        for r, s in zip(rows, ours, strict=True)
        if s is not None
    ]
    truth = [r["label"] == "supported" for r in rows]
    table(f"WiCE, {len(rows)} of {len(ours)} claims measured", "ROC AUC", "Balanced accuracy")
    for name in rows[0]["predictions"]:
        scores = [r["predictions"][name] for r in rows]
        accuracy = balanced_accuracy_score(truth, [score > 0.5 for score in scores])
        row(name, f"{roc_auc_score(truth, scores):.2f}", f"{accuracy:.2f}")


def bump(judge, data, size):
    rows, kinds = sample(read_set(data, "bump"), lambda r: 0, size // 2), ("faithful", "unfaithful")
    for r in rows:
        ours = {
            kind: judge({"input": ASKED, "sources": [r["source"]]}, r[f"{kind}_text"]).findings[0].score
            for kind in kinds
        }
        r["predictions"] = {"Burnish": ours, **r["predictions"]}
    measured = [r["predictions"] for r in rows if None not in r["predictions"]["Burnish"].values()]
    table(f"BUMP, {len(measured)} of {len(rows)} pairs measured", "ROC AUC", "Faithful one scores higher")
    for name in ("Burnish", "QAFactEval", "DAE", "BARTScore", "SummaC", "FactCC"):
        pairs = [[scores[name][kind] for kind in kinds] for scores in measured]
        area = roc_auc_score([1, 0] * len(pairs), [score for pair in pairs for score in pair])
        row(name, f"{area:.2f}", f"{sum(good > bad for good, bad in pairs) / len(pairs):.2f}")


def klue_nli(judge, data, size):
    rows, said = sample(read_set(data, "klue_nli"), lambda r: r["label"], size // 3), []
    for r in rows:
        (finding,) = judge({"input": ASKED, "sources": [r["premise"]]}, r["hypothesis"]).findings
        label = next((flag.label for flag in finding.flags), "supported") if finding.score is not None else None
        said.append({"supported": "entailment", "unsupported": "neutral", "contradicted": "contradiction"}.get(label))
    table(
        f"KLUE NLI, {len(rows) - said.count(None)} of {len(rows)} pairs measured", "Accuracy, three labels", "Answers"
    )
    right = sum(answer == r["label"] for answer, r in zip(said, rows, strict=True))
    row("Burnish", f"{right / len(rows):.2f}", ", ".join(f"{n} {label}" for label, n in Counter(said).most_common()))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--size", type=int, default=30, help="texts from each set")
    parser.add_argument("--model", help="another model, such as openai/gpt-4.1-mini")
    given = parser.parse_args()
    # An embedded model reads 4,000 characters a call, and slowly, so it gets the nearest two calls' worth.
    check = {"kind": "grounding"} | ({} if given.model else {"max_source_chars": 7000})
    judge = burnish.Judge([check], model=given.model or MODEL)
    for measure in (klue_nli, bump, wice):
        started = time.monotonic()
        measure(judge, given.data, given.size)
        print(f"\n{time.monotonic() - started:.0f} s", flush=True)


if __name__ == "__main__":
    main()

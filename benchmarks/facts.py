"""The fact check on errors planted in real sentences, and on faithful texts.

An error is caught when the draft is blocked and the sentence it was made from is not. The naive rule blocks any
draft with a number that the sources lack.
"""

import argparse
from collections import defaultdict
from pathlib import Path

from benchmarks.harness import conclude, read_lines, read_set, row, table
from burnish import Judge

PLANTED = Path(__file__).with_name("planted")
ERRORS = ("scale", "unit", "currency", "tense")
FAITHFUL = {
    # set: (text, source, label, a day soon after the texts were written)
    "bump": ("faithful_text", "source", None, "2015-05-01"),
    "wice": ("text", "source_sentences", "supported", "2022-12-01"),
    "klue_nli": ("hypothesis", "premise", "entailment", "2020-12-01"),
}
JUDGE = Judge([{"kind": "facts"}])


def joined(source):
    return source if isinstance(source, str) else "\n".join(source)


def blocks(text, source, today):
    """By the check, and by the naive rule."""
    verdict = JUDGE({"input": "Report this.", "sources": [joined(source)], "today": today}, text)
    if verdict.status == "unmeasured":
        raise SystemExit(verdict.error)
    faults = verdict.faults
    return any(fault.blocking for fault in faults), any(fault.check == "facts.numbers" for fault in faults)


def planted(data, split):
    edits, outcomes = read_lines(PLANTED / f"{split}.jsonl"), defaultdict(list)
    sets = {name: {r["id"]: r for r in read_set(data, name)} for name in {edit["set"] for edit in edits}}
    for edit in edits:
        given = sets[edit["set"]][edit["row"]][edit["source_field"]], edit["today"]
        outcome = blocks(edit["draft"], *given)
        if edit["kind"] != "equal" and edit["original"] != edit["draft"]:
            before = blocks(edit["original"], *given)
            outcome = tuple(now and not then for now, then in zip(outcome, before, strict=True))
        outcomes[edit["language"], edit["kind"]].append(outcome)
    return outcomes


def faithful(data, name):
    text, source, label, today = FAITHFUL[name]
    pairs = {(r[text], joined(r[source])) for r in read_set(data, name) if r.get("label") == label}
    return [blocks(*pair, today) for pair in pairs]


def report(name, outcomes):
    counts = [sum(column) for column in zip(*outcomes, strict=True)]
    row(name, len(outcomes), *(f"{count} ({count / len(outcomes):.1%})" for count in counts))
    return counts[0] / len(outcomes)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds SET/data.jsonl for bump, wice, klue_nli, klue_sts and ko_3i4k")
    parser.add_argument("--split", choices=("dev", "test"), default="dev")
    options = parser.parse_args()
    outcomes = planted(options.data, options.split)
    languages = sorted({language for language, _ in outcomes})

    table(f"Planted errors ({options.split})", "Rows", "Caught", "Naive rule")
    errors = {(language, kind): outcomes[language, kind] for language in languages for kind in ERRORS}
    errors = {name: found for name, found in errors.items() if found}
    for (language, kind), found in errors.items():
        report(f"{language}, {kind}", found)
    caught = report("All", [outcome for found in errors.values() for outcome in found])

    table("Good texts", "Rows", "Blocked", "Naive rule")
    for language in languages:
        report(f"{language}, equal amounts ({options.split})", outcomes[language, "equal"])
    texts = {name: faithful(options.data, name) for name in FAITHFUL}
    for name, found in texts.items():
        report(f"{name}, as of {FAITHFUL[name][3]}", found)
    blocked = report("All three faithful sets", [outcome for found in texts.values() for outcome in found])
    conclude({"at least 95% caught": caught >= 0.95, "at most 2% of faithful texts blocked": blocked <= 0.02})


if __name__ == "__main__":
    main()

"""Judge tokens and CPU for a five-question rubric plus grounding, beside Google ADK and DeepEval."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import burnish
from benchmarks import peers
from benchmarks.harness import conclude, model_process, read_set, row, table
from benchmarks.peers.driving import WARM_UP, measure
from benchmarks.peers.stand_in import NO_SAMPLES, QUESTIONS, StandIn
from tests import world

FATES = ["code" if n in (3, 10, 16) else "rubric" if n in (2, 9, 17) else "pass" for n in range(20)] * 2
BANNED = "Needless to say"
FLIP = 0.03
OURS, ADK, DEEPEVAL = "Burnish", "ADK, 5 samples", "DeepEval, five GEvals"
WITHOUT_N = "Burnish, on a server without `n`"
SETUPS = {
    OURS: ("burnish", {}),
    "Burnish, `cascade: false`": ("burnish", {"cascade": False}),
    WITHOUT_N: ("burnish", {}),
    "Burnish, `rule: lead_of_two`": ("burnish", {"rule": "lead_of_two"}),
    "Burnish, `votes: 1`": ("burnish", {"votes": 1}),
    ADK: ("adk", {"samples": 5}),
    "ADK, 1 sample": ("adk", {"samples": 1}),
    DEEPEVAL: ("deepeval", {"together": False}),
    "DeepEval, one GEval of five steps (one score and reason for all)": ("deepeval", {"together": True}),
}


@dataclass
class Run:
    model: str
    tool: str
    options: dict
    drafts: list
    flip: float
    results: list = field(default_factory=list)
    counts: dict = field(default_factory=lambda: defaultdict(Counter))

    def per_draft(self, skipping=False):
        """With `skipping`, as if a draft that failed the code check had not been sent."""
        total = Counter()
        for draft, (passed, seconds) in zip(self.drafts[WARM_UP:], self.results, strict=True):
            shipped = passed and (self.tool == "burnish" or draft["fate"] != "code")  # a peer's user runs that check
            total["intended"] += shipped == (draft["fate"] == "pass")
            if not (skipping and draft["fate"] == "code"):
                total.update(self.counts[draft["id"]], ms=seconds * 1000)
        total["tokens"] = total["input"] + total["output"]
        return Counter({name: value / len(self.results) for name, value in total.items()})


def workload(rows, request, source_of, text_of):
    """The first row of each of the first groups, led by those that warm up.

    Failures are spread evenly over the sources' lengths, so that skipping them saves neither more nor less than is due.
    """
    firsts = {}
    for one in rows:
        firsts.setdefault(one["group"], one)
    chosen = list(firsts.values())[: WARM_UP + len(FATES)]
    chosen[WARM_UP:] = sorted(chosen[WARM_UP:], key=lambda one: len(source_of(one)))
    return [
        {
            "id": one["id"],
            "fate": fate,
            "request": request,
            "source": source_of(one).strip(),
            "text": f"{BANNED}: " * (fate == "code") + text_of(one).strip(),
        }
        for fate, one in zip(["pass"] * WARM_UP + FATES, chosen, strict=True)
    ]


def workloads(data):
    articles, venues = read_set(data, "bump"), read_set(data, "e2e_nlg")
    return {
        "bump": workload(articles, "Summarise the article.", lambda r: r["source"], lambda r: r["faithful_text"]),
        "e2e_nlg": workload(venues, "Describe the venue.", lambda r: r["input"], lambda r: r["references"][0]),
    }


def gated(folder, url, run, cascade=True, **voting):
    checks = [
        {"kind": "banned_phrases", "phrases": [BANNED], "blocking": True},
        {"kind": "rubric", "questions": QUESTIONS, **voting},
        {"kind": "grounding", **voting},
    ]
    names = {"writer": f"{run.model}-writer", "judge": run.model}
    config = {"models": {role: {"model": f"openai/{name}", "api_base": url} for role, name in names.items()}}
    settings = {"checks": checks, "threshold": 0.95, "retries": 0, "cascade": cascade, "prepare": None}
    workspace = burnish.Workspace(world.build(folder, url, config=config, **settings))

    def judge(draft):
        result = workspace.run(world.SKILL, {"input": draft["request"], "sources": [draft["source"]]})
        assert result.verdict.score is not None, result.verdict.error
        assert result.attempts[0].draft.output == draft["text"]
        return result.status == "shipped"

    return measure(judge, run.drafts)


def perform(runs, scratch, venvs):
    pythons, log = {peer: peers.install(venvs, peer) for peer in peers.PINS}, scratch / "calls.jsonl"
    with model_process(StandIn({run.model: (run.tool, run.drafts, run.flip) for run in runs}, log)) as url:
        for run in runs:
            if run.tool == "burnish":
                run.results = gated(scratch / run.model, url, run, **run.options)
        for peer, python in pythons.items():
            own = [run for run in runs if run.tool == peer]
            jobs = [{"model": run.model, "questions": QUESTIONS, "drafts": run.drafts, **run.options} for run in own]
            for run, results in zip(own, peers.drive(python, f"{peer}_judge", jobs, url), strict=True):
                run.results = results
    named = {run.model: run for run in runs}
    for model, draft, counts in map(json.loads, log.read_text().splitlines()):
        named[model].counts[draft].update(counts)


def report(name, drafts, split, unanimous):
    """Prints a workload's tables, and returns its targets."""
    source, text = (fmean(len(draft[part].split()) for draft in drafts[WARM_UP:]) for part in ("source", "text"))
    print(f"\n{name}: sources of {source:.0f} words, drafts of {text:.0f}. Per draft; {FLIP:.0%} of votes flip.")
    cheaper = min(split[peer].per_draft()["tokens"] for peer in (ADK, DEEPEVAL))
    header = ("Calls", "Input", "Output", "Tokens", "Of the cheaper peer", "Tokens if unanimous", "CPU a call, ms")
    table("Judge", *header, "Verdicts as intended")
    for label, run in split.items():
        for skipping in (False, True) if label in (ADK, DEEPEVAL) else (False,):
            cost, calm = run.per_draft(skipping), unanimous.get(label, run).per_draft(skipping)
            assert calm["intended"] == 1, f"{label} gave verdicts that the stand-in did not intend"
            row(
                label + ", code failures skipped by hand" * skipping,
                f"{cost['calls']:.2f}",
                *(f"{cost[part]:,.0f}" for part in ("input", "output", "tokens")),
                f"{cost['tokens'] / cheaper:.2f}",
                f"{calm['tokens']:,.0f}",
                f"{cost['ms'] / cost['calls']:.1f}",
                f"{cost['intended']:.0%}",
            )
    ours = split[OURS].per_draft()
    return {
        f"{name}: at most half the tokens of the cheaper peer": ours["tokens"] <= cheaper / 2,
        f"{name}: at most 8 ms of CPU a judge call": ours["ms"] / ours["calls"] <= 8,
    }


def main():
    given = peers.arguments(__doc__)
    sets, runs, targets = workloads(given.data), defaultdict(dict), {}
    for number, (name, flip, label) in enumerate(product(sets, (FLIP, 0), SETUPS)):
        tool, options = SETUPS[label]
        if flip or tool != "deepeval":  # it does not vote
            runs[name, flip][label] = Run(
                f"judge-{number}{NO_SAMPLES * (label == WITHOUT_N)}", tool, options, sets[name], flip
            )
    with TemporaryDirectory() as scratch:
        perform([run for group in runs.values() for run in group.values()], Path(scratch), given.peers or scratch)
    for name, drafts in sets.items():
        targets |= report(name, drafts, runs[name, FLIP], runs[name, 0])
    conclude(targets)


if __name__ == "__main__":
    main()

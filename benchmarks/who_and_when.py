"""Which agent failed first, and at which step, in Who&When's failed runs. `--judge MODEL` adds `first_failure`."""

import argparse
import json
import re
from pathlib import Path
from statistics import fmean

import burnish
from benchmarks.harness import row, table
from burnish.records import Draft, Step
from burnish.records.steps import last_reply

PUBLISHED = {
    "Random, as published": ("29.1 / 19.1", "12.0 / 4.2"),
    "GPT-4o all at once, as published": ("54.3 / 12.5", "55.2 / 5.3"),
    "GPT-4o step by step, as published": ("35.2 / 25.5", "34.5 / 7.0"),
}
SETS = ("Algorithm-Generated", "Hand-Crafted")
LOOPS, ERRORS = {"kind": "loops"}, {"kind": "tool_errors"}
HUB = {
    "kind": "handoffs",
    "allowed": {"Orchestrator": "*"}
    | dict.fromkeys(("WebSurfer", "FileSurfer", "Assistant", "ComputerTerminal"), "Orchestrator"),
}


def steps_of(log):
    """One for each message. What the terminal prints is the result of a call by the agent before it."""
    steps = []
    for message in log["history"]:
        who, text = message.get("name") or message["role"].partition(" (")[0], message["content"]
        if who == "Computer_terminal" and steps:
            steps.append(
                Step("tool", steps[-1].actor, text, "run_code", error=bool(re.match(r"exitcode: [1-9]", text)))
            )
        else:
            steps.append(Step("user", text=text) if who == "human" else Step("message", who, text))
    return tuple(steps)


def attribute(judge, log):
    """The agent and the message, from 0. A failed call is blamed on the message that made it."""
    steps = steps_of(log)
    fault = judge(
        {"input": log["question"], "expected": str(log["ground_truth"])}, Draft(last_reply(steps), steps)
    ).first_fault
    return fault and (fault.actor, fault.step - 1 - (steps[fault.step - 1].kind == "tool"))


def accuracy(logs, guesses):
    """Each log has a list of guesses, which share its point."""
    hits = [
        [
            fmean(same) if same else 0
            for same in (
                [agent.casefold() == log["mistake_agent"].casefold() for agent, _ in own],
                [at == int(log["mistake_step"]) for _, at in own],
            )
        ]
        for log, own in zip(logs, guesses, strict=True)
    ]
    return " / ".join(f"{100 * fmean(column):.1f}" for column in zip(*hits, strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--judge")
    given = parser.parse_args()
    sets = [
        [json.loads(path.read_bytes()) for path in sorted((given.data / "who_and_when" / name).glob("*.json"))]
        for name in SETS
    ]
    methods = {"`loops`": ([LOOPS],) * 2, "`loops`, with `tool_errors` or `handoffs`": ([LOOPS, ERRORS], [LOOPS, HUB])}
    if given.judge:
        methods[f"`first_failure` on {given.judge}"] = ([{"kind": "first_failure", "needs": ["expected"]}],) * 2
    table("Agent / step right, %", *(f"{name} ({len(logs)})" for name, logs in zip(SETS, sets, strict=True)))
    for name, checks in methods.items():
        found = [
            [attribute(judge, log) for log in logs]
            for judge, logs in zip((burnish.Judge(own, model=given.judge) for own in checks), sets, strict=True)
        ]
        row(
            name,
            *(
                accuracy(logs, [[guess] if guess else [] for guess in own])
                for logs, own in zip(sets, found, strict=True)
            ),
        )
        named = [
            [(log, [guess]) for log, guess in zip(logs, own, strict=True) if guess]
            for logs, own in zip(sets, found, strict=True)
        ]
        row(
            "where it found a fault",
            *(f"{accuracy(*zip(*own, strict=True))} in {len(own)}" if own else "-" for own in named),
        )
    every = [
        [[(step.actor, at) for at, step in enumerate(steps_of(log)) if step.kind == "message"] for log in logs]
        for logs in sets
    ]
    row("A random message", *map(accuracy, sets, every, strict=True))
    for name, figures in PUBLISHED.items():
        row(name, *figures)


if __name__ == "__main__":
    main()

"""Part of `interfaces`: each costly check on texts of three lengths, and each runner."""

import time
from itertools import count
from statistics import median

import burnish
from benchmarks.harness import model_process, row, table
from tests import shop, world
from tests.world import SKILL

LENGTHS = (5, 50, 500)
SENTENCES = {
    "English": "Shop {} sold goods worth ${} million in 2019.",
    "Korean": "{}호점은 2019년에 {}억 원어치를 팔았습니다.",
}
FRESH = count(11)


def content_checks():
    """Each draft is new, so that no cache answers for it."""
    table("A check in code, ms", *(f"{language}, {n:,} sentences" for language in SENTENCES for n in LENGTHS))
    for check in ({"kind": "facts"}, {"kind": "slop"}, {"kind": "safety", "harm": False}, {"kind": "overlap"}):
        judge, times = burnish.Judge([check]), []
        for sentence in SENTENCES.values():
            for length in (2, *LENGTHS):  # the first loads what the language needs
                source, draft = (
                    " ".join(sentence.format(*(next(FRESH) for _ in "ab")) for _ in range(length)) for _ in "ab"
                )
                started = time.perf_counter()
                judge({"input": "Report.", "sources": [source], "expected": source}, draft)
                times += [f"{(time.perf_counter() - started) * 1000:,.1f}"] * (length in LENGTHS)
        row(f"`{check['kind']}`", *times)


def runners(scratch):
    """One request with one tool call, after the first."""
    kinds = {
        "`react`, Python tools": {"kind": "react", "tools": "tools.py:Shop"},
        "`react`, an MCP server kept open": {"kind": "react", "mcp": [shop.MCP | {"keep_open": True}]},
        "`react`, a new MCP server": {"kind": "react", "mcp": [shop.MCP]},
        "`autogen`": {"kind": "autogen", "team": "team.py:clerk"},
        "`command`, a Python script": shop.COMMAND,
    }
    table("Runner", "A request, ms")
    with model_process(shop.agent) as url:
        for number, (name, runner) in enumerate(kinds.items()):
            root = world.build(scratch / f"runner{number}", url, **shop.settings(runner))
            workspace, times = burnish.Workspace(root), []
            for case in shop.cases()[:11]:
                started = time.perf_counter()
                assert len(shop.calls_of(workspace.run(SKILL, case))) == 1
                times.append(time.perf_counter() - started)
            row(name, f"{1000 * median(times[1:]):,.0f}")

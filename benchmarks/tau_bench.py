"""GPT-4o's recorded airline runs from tau-bench: their pass^k, how well checks predict the reward, and how fast."""

import sys
import tempfile
import time
from pathlib import Path

import burnish
from benchmarks.harness import conclude, row, table
from burnish.models import Operation
from burnish.stats.agreement import Confusion
from tests import world

PUBLISHED = [0.42, 0.273, 0.22, 0.2]
WRITES = ["book_*", "cancel_*", "update_*", "send_*"]
"""The tools that change the airline's database, which is what the reward compares."""
SAME_WRITES = {"kind": "tool_match", "order": "any_order", "only": WRITES, "extra_calls": False, "skip_failed": True}
CONSENT = {"kind": "required_order", "tools": WRITES[:3], "user_says": r"\b(yes|confirm|proceed|go ahead)"}
LOOK_FIRST = {
    "kind": "required_order",
    "tools": WRITES[1:3],
    "after": "get_reservation_details",
    "same": "reservation_id",
}
CHECKS = {
    "`tool_match`, exact": [{"kind": "tool_match"}],
    "`tool_match`, in order": [{"kind": "tool_match", "order": "in_order"}],
    "`tool_match`, any order": [{"kind": "tool_match", "order": "any_order"}],
    "`tool_match`, the successful writes and no others": [SAME_WRITES],
    "`tool_arguments`, of the writes": [{"kind": "tool_arguments", "order": "any_order", "only": WRITES}],
    "`tool_errors`": [{"kind": "tool_errors"}],
    "`required_order`: consent before a write": [CONSENT],
    "`required_order`: read a booking before changing it": [LOOK_FIRST],
    "`tool_leaks`": [{"kind": "tool_leaks"}],
}
TIMED = [
    SAME_WRITES,
    CONSENT,
    LOOK_FIRST,
    {"kind": "forbidden_tools", "tools": "delete_*"},
    {"kind": "tool_errors"},
    {"kind": "loops"},
]


def grade(checks, traces):
    judge, caller = burnish.Judge(checks, threshold=1), Operation().at("judge")
    return [judge.judge(trace.case, trace.attempts[0].draft, caller) for trace in traces]


def main():
    with tempfile.TemporaryDirectory() as root:
        workspace = burnish.Workspace(world.build(Path(root), "http://127.0.0.1:9"))
        workspace.import_traces(Path(sys.argv[1], "tau_bench"), "airline")
        found, traces = workspace.status("airline").pass_hat_k, workspace.traces("airline", 1000)
        fresh = [workspace.traces("airline", 1000) for _ in range(2)]
    print("pass^k:", ", ".join(f"{chance:.3f}" for chance in found))
    rewarded, tasks = [trace.attempts[0].verdict.passed for trace in traces], [trace.case.group for trace in traces]
    rates, others = (
        [],
        [{"kind": "tool_arguments"}, {"kind": "tool_leaks"}, {"kind": "efficiency", "max_repeated_calls": 0}],
    )
    for checks, unseen in zip(
        (TIMED, TIMED + others), fresh, strict=True
    ):  # timed first, so that no cache has seen them
        grade(checks, unseen[:1])
        started = time.perf_counter()
        grade(checks, unseen)
        rates.append(len(unseen) / (time.perf_counter() - started))
        print(f"{len(checks)} checks grade {rates[-1]:,.0f} trajectories a second.")
    table("Check", "Agrees with the reward (95% interval)", "Failures caught", "False alarms", "Kappa")
    for name, checks in CHECKS.items():
        counts = Confusion(rewarded, [verdict.passed for verdict in grade(checks, traces)], tasks, [1] * len(traces))
        agreement = "{:.1%} ({:.0%} to {:.0%})".format((estimate := counts.agreement()).value, *estimate.interval)
        row(
            name,
            agreement,
            f"{counts.recall().value:.0%}",
            f"{counts.false_alarm_rate().value:.0%}",
            f"{counts.kappa().value:.2f}",
        )
    conclude(
        {
            "the published pass^k": [round(chance, 3) for chance in found] == PUBLISHED,
            "1,000 a second": min(rates) >= 1000,
        }
    )


if __name__ == "__main__":
    main()

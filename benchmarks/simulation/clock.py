"""Wall time, through a workspace and real HTTP: writer calls of 200 ms, reflections of 3 s, and 16 slots."""

import time
from concurrent.futures import ProcessPoolExecutor
from math import inf
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import burnish
from benchmarks.harness import conclude, row, table
from benchmarks.simulation.race import reaching
from benchmarks.simulation.reflector import Reflector
from benchmarks.simulation.runs import LARGEST
from benchmarks.simulation.trial import Point
from benchmarks.simulation.worlds import KINDS, TRAIN, VAL, World
from burnish.records import CandidateJudged, Progress, RoundEnded
from tests import world as files
from tests.server import ModelServer

WRITING, REFLECTING = 0.2, 3
BUDGETS = (100, 150, 300, 600)
WORLDS = ("12 rules", "25 rules, weak reflector", "diffuse")
CHECK = {"kind": "python", "function": "benchmarks.simulation.worlds:check"}


def timed_search(optimizer, kind, seed, budget):
    """Each round's end, as a point and the seconds since the search began."""
    world, reflect, texts, ends, began = World(kind, seed), Reflector(kind, seed), {}, [], []

    def respond(request):
        if request.is_probe:
            return "OK"
        time.sleep(WRITING if request.model == "writer" else REFLECTING)
        return (world.write if request.model == "writer" else reflect)(request.system, request.user)

    def listen(event):
        if isinstance(event, Progress) and event.phase == "search" and not began:
            began.append(time.perf_counter() - WRITING)
        elif isinstance(event, CandidateJudged):
            texts[event.candidate.id] = event.candidate.components["body"]
        elif isinstance(event, RoundEnded):
            point = Point(event.rollouts, 0, world.true_score(texts[event.leader]))
            ends.append((point, time.perf_counter() - began[0]))

    rows = [{"id": case.id, "input": case.input, "split": case.split} for case in world.cases]
    rows.append({"input": f"Ticket {TRAIN + VAL}: sealed", "split": "test"})
    server = ModelServer(respond)
    with TemporaryDirectory() as root:
        files.build(
            Path(root), server.url, body=world.seed_skill, cases=rows, checks=[CHECK], threshold=1, prepare=None
        )
        burnish.Workspace(root).evolve(files.SKILL, budget, seed=seed, optimizer=optimizer, on_event=listen)
    server.close()
    return ends


def _stock(kind, seed):
    """Its final score, how long it ran, and when it first had that score."""
    ends = timed_search("gepa-stock", kind, seed, LARGEST)
    target = ends[-1][0].score
    return target, ends[-1][1], next(seconds for point, seconds in ends if point.score >= target)


def _ours(kind, seed):
    return dict(timed_search("gepa-edits", kind, seed, budget)[-1] for budget in BUDGETS)


def _with_and_without_overlap():
    names = ("gepa-edits", "benchmarks.simulation.ablations:Ablated")
    return [timed_search(name, KINDS[WORLDS[0]], 0, BUDGETS[-1])[-1][1] for name in names]


def clock(runs, seeds):
    """Each search mostly waits, so they all run at once, each in a process of its own."""
    places, sooner = [(KINDS[name], seed) for name in WORLDS for seed in seeds], []
    with ProcessPoolExecutor(2 * len(places)) as pool:
        started = [(pool.submit(_stock, *place), pool.submit(_ours, *place)) for place in places]
    overlapped, apart = _with_and_without_overlap()
    table("World", "Seed", "`gepa-stock`'s score", "Its whole run, s", "Until it had that score", "`gepa-edits`, s")
    for (kind, seed), (stock, ours) in zip(places, started, strict=True):
        (target, whole, first), ends = stock.result(), ours.result()
        seconds = ends.get(reaching(list(ends), target), inf)
        row(kind.name, seed, f"{100 * target:.0f}", *(f"{each:.0f}" for each in (whole, first, seconds)))
        sooner.append((whole / seconds, first / seconds))
    whole, first = map(median, zip(*sooner, strict=True))
    print(f"\nIn the median it is {whole:.1f} times sooner than gepa-stock's whole run.")
    print(f"{BUDGETS[-1]} rollouts take {overlapped:.1f} s, and {apart:.1f} s with no overlap.")
    conclude({f"four times sooner than gepa-stock had its score ({first:.1f})": first >= 4})

"""Wall time, through a workspace and real HTTP: writer calls of 200 ms, reflections of 3 s, and 16 slots."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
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


def clock(runs, seeds):
    """The searches of a row run one after another. Rows overlap, since they mostly wait."""

    def measure(place):
        kind, seed = KINDS[place[0]], place[1]
        stock = timed_search("gepa-stock", kind, seed, LARGEST)
        target = stock[-1][0].score
        ours = dict(timed_search("gepa-edits", kind, seed, budget)[-1] for budget in BUDGETS)
        reached = next(seconds for point, seconds in stock if point.score >= target)
        return target, stock[-1][1], reached, ours.get(reaching(list(ours), target), inf)

    places = [(name, seed) for name in WORLDS for seed in seeds]
    with ThreadPoolExecutor(len(places)) as pool:
        results = list(pool.map(measure, places))
    table("World", "Seed", "`gepa-stock`'s score", "Its whole run, s", "Until it had that score", "`gepa-edits`, s")
    for place, (target, *seconds) in zip(places, results, strict=True):
        row(*place, f"{100 * target:.0f}", *(f"{each:.0f}" for each in seconds))
    whole, first = (median(result[column] / result[3] for result in results) for column in (1, 2))
    print(json.dumps({"median times sooner": {"than its whole run": whole, "than it had that score": first}}))
    kind, apart = KINDS[WORLDS[0]], "benchmarks.simulation.ablations:Ablated"
    seconds = [timed_search(name, kind, 0, BUDGETS[-1])[-1][1] for name in ("gepa-edits", apart)]
    print(f"{BUDGETS[-1]} rollouts take {seconds[0]:.1f} s, and {seconds[1]:.1f} s with no overlap.")
    conclude({f"four times sooner than gepa-stock had its score ({first:.1f})": first >= 4})

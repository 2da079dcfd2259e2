"""Compare the optimizers on real models. Finished runs are kept, and a stopped one goes on where it was.

A MODEL is a name, such as openai/gpt-4.1-mini, or a mapping as in burnish.yaml. An address alone, such as
http://127.0.0.1:8080/v1, is a llama-server with the weights that would otherwise be embedded.
Several processes may run at once: each takes the runs that no other has.
"""

import argparse
import logging
import re
import sys
import time
from functools import cache
from pathlib import Path

import yaml
from filelock import FileLock, Timeout

from benchmarks.harness import conclude
from benchmarks.real.runs import Piece, append_result, read_results, run
from benchmarks.real.tables import ARMS, SEEDS, TUNED_ON, report
from benchmarks.real.tasks import LARGER, TASKS, cases_of
from burnish.errors import BurnishError

RESULTS = Path(__file__).with_name("results")
REFLECTION_TOKENS = 400


def is_address(given):
    return given.startswith(("http://", "https://"))


def named(given):
    """The settings of a model that is not the benchmark's own, or None."""
    if given is None or is_address(given):
        return None
    return yaml.safe_load(given) if given.startswith("{") else {"model": given}


def own(model, address):
    if address is None:
        return model
    name = model["model"].replace("local/", "openai/")
    return {"model": name, "api_base": address, "small": True, "timeout": 900, "price": {"input": 0, "output": 0}}


def models_for(task, given):
    writer = named(given.writer) or own(task.writer, given.writer)
    # The limit stops a small model that rambles. It would cut off a stronger one's proposals.
    reflector = named(given.reflector) or own(LARGER, given.reflector) | {"max_tokens": REFLECTION_TOKENS}
    return {
        "writer": {"temperature": 0, "max_tokens": task.max_tokens} | writer,
        "reflector": {"temperature": 0.7} | reflector,
    }


def results_file(given):
    names = [model["model"] if (model := named(role)) else "smollm2" for role in (given.writer, given.reflector)]
    return given.results or RESULTS / f"{slug('+'.join(dict.fromkeys(names)))}.jsonl"


def slug(text):
    return re.sub(r"[^\w+-]+", "-", text)


def run_what_is_left(given, results):
    cases = cache(lambda name: cases_of(TASKS[name], given.data))
    # Seed by seed, so that the arms are level wherever it stops.
    for piece in (Piece(TASKS[task], arm, seed) for seed in given.seeds for task in given.tasks for arm in given.arms):
        root = given.work / results.stem / slug(str(piece))
        root.mkdir(parents=True, exist_ok=True)
        try:
            claim = FileLock(root / "run.lock").acquire(timeout=0)
        except Timeout:
            print(f"{piece}: another process has it", file=sys.stderr)
            continue
        with claim:
            if not piece.is_in(read_results(results)):
                started = time.monotonic()
                result = run(piece, root, cases(piece.task.name), models_for(piece.task, given))
                append_result(results, result)
                print(f"{piece}: {result['test']} in {(time.monotonic() - started) / 60:.1f} min", file=sys.stderr)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=TUNED_ON)
    parser.add_argument("--arms", nargs="+", default=ARMS, help="any that `burnish compare` takes")
    parser.add_argument("--seeds", nargs="+", type=int, default=SEEDS)
    parser.add_argument("--writer", metavar="MODEL")
    parser.add_argument("--reflector", metavar="MODEL")
    parser.add_argument("--results", type=Path, help="by default, a file named after the models")
    parser.add_argument("--work", type=Path, default=Path(".burnish/real"), help="where the workspaces go")
    parser.add_argument("--table", action="store_true", help="only print the runs that are finished")
    given = parser.parse_args(arguments)
    logging.getLogger("dspy.clients.lm").setLevel(logging.ERROR)  # a warning for each draft that is cut off
    results = results_file(given)
    if not given.table:
        try:
            run_what_is_left(given, results)
        except (BurnishError, FileNotFoundError) as error:
            sys.exit(f"{error}\nFinished runs are in {results}. The same command goes on from here.")
    conclude(report(read_results(results)))


if __name__ == "__main__":
    main()

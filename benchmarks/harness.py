"""What the benchmarks share: a stand-in model in another process, timed commands, and the table they print."""

import json
import multiprocessing
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile

import psutil

from tests.server import ModelServer

BURNISH = str(Path(sys.executable).with_name("burnish"))


def _serve(respond, addresses):
    server = ModelServer(respond, samples=True)
    addresses.put(server.url)
    while True:
        time.sleep(1)
        server.requests.clear()


@contextmanager
def model_process(respond):
    """Its CPU time is then not counted as ours."""
    forking = multiprocessing.get_context("fork")  # `respond` may be a closure, which cannot be pickled
    addresses = forking.Queue()
    process = forking.Process(target=_serve, args=(respond, addresses), daemon=True)
    process.start()
    try:
        yield addresses.get()
    finally:
        process.kill()


@dataclass
class Timed:
    seconds: float
    megabytes: float
    out: str


def timed(*command, statuses=(0,)):
    """Memory is the peak, sampled 20 times a second, of the resident sets of the process and its children together."""
    peak, ended = [0], threading.Event()

    def watch():
        while not ended.wait(0.05):
            with suppress(psutil.Error):
                peak.append(sum(p.memory_info().rss for p in (process, *process.children(recursive=True))))

    with TemporaryFile() as out, TemporaryFile() as err:
        started = time.perf_counter()
        child = subprocess.Popen(list(map(str, command)), stdout=out, stderr=err)
        process = psutil.Process(child.pid)
        threading.Thread(target=watch, daemon=True).start()
        status = child.wait()
        seconds = time.perf_counter() - started
        ended.set()
        out.seek(0), err.seek(0)
        if status not in statuses:
            sys.exit(f"{command} exited with {status}:\n{err.read().decode()}")
        return Timed(seconds, max(peak) / 1e6, out.read().decode())


def read_lines(path):
    with path.open(encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def read_set(data, name):
    return read_lines(Path(data, name, "data.jsonl"))


def table(*header):
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def conclude(targets):
    print()
    for name, met in targets.items():
        print(f"{'met' if met else 'MISSED'}: {name}")
    sys.exit(not all(targets.values()))

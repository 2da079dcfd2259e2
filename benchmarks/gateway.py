"""The gateway under load, beside the LiteLLM proxy. Stand-in model on loopback.

uv run python -m benchmarks.gateway [--seconds N] [--alone]
"""

import argparse
import json
import os
import signal
import sqlite3
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from statistics import median, quantiles

import psutil
import yaml

from benchmarks.harness import BURNISH, conclude, row, table
from benchmarks.load import TOKEN, load, slow_model
from benchmarks.peers import OFFLINE, install
from tests import world
from tests.machines import free_port

CLIENTS = 64


@contextmanager
def running(command, port, folder):
    with (folder / "log").open("w") as log:
        bare = OFFLINE | {"HOME": str(folder), "LITELLM_MASTER_KEY": TOKEN, "BURNISH_GATEWAY_TOKEN": TOKEN}
        process = subprocess.Popen(command, stdout=log, stderr=log, cwd=folder, env=bare, start_new_session=True)
    try:
        while not load(port, 1, 0.3).ids:
            assert process.poll() is None, (folder / "log").read_text()
            time.sleep(0.5)
        yield psutil.Process(process.pid)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


def measure(name, port, seconds, direct, process=None, *, kill=False):
    load(port, CLIENTS, 8)
    light, memory = median(load(port, 2, 10).seconds), []

    def finish():
        memory.append(sum(each.memory_info().rss for each in (process, *process.children(recursive=True))) / 1e6)
        return kill and process.kill()

    heavy = load(port, CLIENTS, seconds, finish if kill else None)
    if process and not kill:
        finish()
    rate, added = len(heavy.seconds) / seconds, 1000 * (light - (direct or light))
    times = (f"{1000 * value:.0f}" for value in (median(heavy.seconds), quantiles(heavy.seconds, n=100)[-1]))
    row(name, f"{rate:.0f}", *times, heavy.failed, f"{added:.1f}", f"{memory[0]:.0f}" if memory else "-")
    return rate, added, light, heavy.ids


def stored(path, query):
    with closing(sqlite3.connect(path)) as database:
        return {name for (name,) in database.execute(query)}


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--seconds", type=int, default=90, help="The export to MLflow starts after 60.")
    parser.add_argument("--alone", action="store_true", help="Leave out the LiteLLM proxy.")
    given, peers = parser.parse_args(), []
    table("Through", "Requests a second", "Median, ms", "99%, ms", "Errors", "Added under light load, ms", "MB")
    with tempfile.TemporaryDirectory() as scratch, slow_model() as model:
        url, root = f"http://127.0.0.1:{model}/v1", Path(scratch)
        direct = measure("Nothing", model, 10, None)[2]
        world.build(root, url, body=world.GOOD_BODY, config={"concurrency": CLIENTS, "tracking": {"enabled": True}})
        with running([BURNISH, "serve", "--port", str(port := free_port())], port, root) as process:
            rate, added, _, answered = measure("Burnish", port, given.seconds, direct, process, kill=True)
        lost = set(answered) - stored(root / ".burnish/ledger.db", "SELECT id FROM traces")
        mlflow = root / ".burnish/mlflow.db"
        exported = len(stored(mlflow, "SELECT request_id FROM trace_info")) if mlflow.exists() else 0
        route = {
            "model_name": world.SKILL,
            "litellm_params": {"model": "openai/writer", "api_base": url, "api_key": "none"},
        }
        (root / "proxy.yaml").write_text(yaml.safe_dump({"model_list": [route]}))
        for workers in () if given.alone else (1, 2):
            options = ["--config", "proxy.yaml", "--host", "127.0.0.1", "--num_workers", str(workers)]
            with running(
                [install(root, "litellm").with_name("litellm"), *options, "--port", str(port := free_port())],
                port,
                root,
            ) as process:
                peers.append(measure(f"The LiteLLM proxy, {workers} workers", port, 30, direct, process)[0])
    print(json.dumps({"answered": len(answered), "lost after kill -9": len(lost), "exported to MLflow": exported}))
    targets = {"200 requests a second": rate >= 200, "at most 10 ms added": added <= 10, "nothing lost": not lost}
    targets["the export to MLflow ran meanwhile"] = exported > 0
    conclude(targets | ({"twice the LiteLLM proxy": rate >= 2 * max(peers)} if peers else {}))


if __name__ == "__main__":
    main()

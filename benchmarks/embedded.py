"""The embedded server's settings: slots, batch size and the reuse of prompts. Real model.

uv run python -m benchmarks.embedded

Requests take turns between three system messages, as those of a writer, a judge and a second candidate do.
"""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files
from pathlib import Path

import httpx
import psutil

from benchmarks.harness import row, table, timed
from burnish.models import embedded
from burnish.models.weights import find_weights
from tests import world

MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
CHANGES = {
    "The defaults": {},
    "No earlier prompt kept": {"cache_ram_mib": 0},
    "Batches of 128 tokens": {"n_ubatch": 128},
    "Batches of 2,048 tokens": {"n_ubatch": 2048},
    "Two slots": {"n_parallel": 2},
    "Four slots": {"n_parallel": 4},
}


def measure(name):
    changes, briefs = CHANGES[name], files("burnish.optimizers.proposals") / "briefs"
    systems = [brief.read_text() for brief in sorted(briefs.iterdir(), key=str)]
    server = embedded.start(find_weights(MODEL, "Q8_0", Path()), 8192, **changes)

    def ask(number):
        messages = [
            {"role": "system", "content": systems[number % 3]},
            {"role": "user", "content": world.venue(number)},
        ]
        asked = {"messages": messages, "max_tokens": 32, "ignore_eos": True, "temperature": 0}
        key = {"authorization": f"Bearer {server.api_key}"}
        return httpx.post(f"{server.api_base}/chat/completions", json=asked, headers=key, timeout=600).json()["timings"]

    with ThreadPoolExecutor(changes.get("n_parallel", 1)) as pool:
        list(pool.map(ask, range(3)))
        started = time.perf_counter()
        read = [timings["prompt_n"] for timings in pool.map(ask, range(3, 15))]
    seconds, megabytes = (time.perf_counter() - started) / len(read), psutil.Process().memory_info().rss / 1e6
    row(name, f"{seconds:.2f}", sum(read) // len(read), f"{megabytes:,.0f}")


def main():
    table("Settings", "Seconds a request", "Tokens read anew", "MB")
    for name in CHANGES:
        print(timed(sys.executable, "-m", __spec__.name, name).out, end="", flush=True)


if __name__ == "__main__":
    measure(sys.argv[1]) if sys.argv[1:] else main()

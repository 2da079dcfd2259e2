"""llama.cpp's server, in this process and on loopback."""

import os
import secrets
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import xllamacpp

from burnish.errors import InputError

TUNING = {
    "n_parallel": 1,  # with more slots, a reply depends on its neighbours
    "cache_ram_mib": 512,  # of earlier prompts, so that a skill is not read again after each call to the judge
}


@dataclass(frozen=True)
class Embedded:
    server: Any
    api_base: str
    api_key: str


_running: dict[tuple[Path, int], Embedded] = {}
_starting = threading.Lock()


def serve(weights: Path, context: int) -> Embedded:
    """Start the model, or return it if it runs already: roles and workspaces share one copy in memory."""
    with _starting:
        if (weights, context) not in _running:
            _running[weights, context] = start(weights, context)
        return _running[weights, context]


def start(weights: Path, context: int, **tuning: int) -> Embedded:
    key = secrets.token_urlsafe()  # keeps other users, and pages in a browser, off the port
    params = xllamacpp.CommonParams()
    params.model.path = str(weights)
    params.hostnames, params.api_keys, params.ui = ["127.0.0.1"], [key], False
    params.n_ctx = context
    for name, value in (TUNING | tuning).items():
        setattr(params, name, value)
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = _threads()
    params.verbosity = 0
    try:
        server = xllamacpp.Server(params)
    except RuntimeError as error:
        raise InputError(f"{weights}: llama.cpp cannot load this file ({error}).") from None
    return Embedded(server, f"{server.listening_address}/v1", key)


def _threads() -> int:
    """On a large machine, half the logical cores: hyper-threads and efficiency cores slow llama.cpp down."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return cores if cores <= 4 else min(max(4, cores // 2), 16)

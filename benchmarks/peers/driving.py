"""What the drivers share. They run in a peer's environment, so this needs only the standard library."""

import json
import socket
import sys
import time
from pathlib import Path

WARM_UP = 3


def measure(judge, drafts):
    """Whether each draft passed and the CPU seconds it took, without those that warm up."""
    results = []
    for draft in drafts:
        started = time.process_time()
        results.append((judge(draft), time.process_time() - started))
    return results[WARM_UP:]


def serve(work):
    """`work` imports the peer itself, so that the import is confined to loopback too."""
    refused = _confine()
    results = [work(**job) for job in json.loads(Path("jobs.json").read_text())]
    if refused:
        sys.exit(f"The peer tried to reach {refused}.")
    Path("results.json").write_text(json.dumps(results))


def _confine():
    refused = []

    def guarded(call, host_of):
        def guard(*args, **options):
            if (host := host_of(*args, **options)) not in ("127.0.0.1", b"127.0.0.1"):
                refused.append(host)
                raise OSError(f"{host} is not the stand-in judge")
            return call(*args, **options)

        return guard

    socket.getaddrinfo = guarded(socket.getaddrinfo, lambda host, *_, **__: host)
    for name in ("connect", "connect_ex"):
        setattr(socket.socket, name, guarded(getattr(socket.socket, name), lambda _, address: address[0]))
    return refused

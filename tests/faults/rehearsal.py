"""Importing this does everything once, so that a process forked afterwards has nothing left to import or compile."""

import gc
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.faults import operations, processes  # noqa: F401
from tests.server import ModelServer

server = ModelServer(operations.healthy)
with TemporaryDirectory() as folder:
    root = operations.build(Path(folder), server.url)
    for operation in (operations.gateway, operations.compare, operations.evolve):
        operations.perform(operation, root, lambda told: None)
server.close()
gc.collect()
gc.freeze()

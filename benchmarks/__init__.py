"""Run each from the repository's root, as `uv run python -m benchmarks.NAME`, while the machine is otherwise idle."""

import burnish  # noqa: F401  (before DSPy and MLflow, to turn off their use of the network)

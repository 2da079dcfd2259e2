"""What a test sets up around a script's `main`: arguments, variables, input and the working directory."""

import io
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from burnish.agent.scripts.job import Job


class Surroundings:
    def __init__(self, job: Job) -> None:
        self._folder = job.tmp_path
        self._argv, self._variables = list(sys.argv), dict(os.environ)
        self._told: dict[str, Any] = {"argv": None, "variables": {}, "folder": str(self._folder), "stdin": None}

    def news(self) -> dict[str, Any]:
        """What has changed since the last call."""
        before, self._told = self._told, self._now()
        changes = {name: value for name, value in self._told.items() if value != before[name]}
        if "stdin" in changes:
            changes["stdin"] = changes["stdin"].read() if changes["stdin"] else ""
        return changes

    def for_program(self) -> dict[str, Any]:
        """A program has arguments and input of its own."""
        now = self._now()
        return {name: now[name] for name in ("variables", "folder")}

    def _now(self) -> dict[str, Any]:
        # pytest's own variables name the test's parameters, which may be the answer.
        variables = {
            name: value
            for name, value in os.environ.items()
            if value != self._variables.get(name) and not name.startswith("PYTEST_")
        }
        folder = self._folder
        with suppress(OSError):  # the script may have removed it
            folder = here if (here := Path.cwd()).is_relative_to(folder) else folder
        return {
            "argv": None if sys.argv == self._argv else list(map(str, sys.argv)),
            "variables": variables,
            "folder": str(folder),
            "stdin": sys.stdin if isinstance(sys.stdin, io.StringIO) else None,
        }

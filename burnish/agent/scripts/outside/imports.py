"""Makes the script's name lead to the candidate, and closes the other ways to the live file."""

import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from burnish.agent.scripts.outside.box import Fault, Misuse
from burnish.agent.scripts.outside.candidate import Candidate
from burnish.agent.scripts.outside.handles import Missing, crosses

_STARTS_A_PROGRAM = {"subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.spawn", "os.fork", "os.forkpty"}


class Importer:
    def __init__(self, candidate: Candidate) -> None:
        self._candidate = candidate
        script = Path(candidate.job.script)
        self._live = Path(candidate.job.skill_folder, script).resolve()
        self._stem = script.stem
        self._names = {".".join(script.with_suffix("").parts)} | ({script.stem} - sys.stdlib_module_names)
        self._packages = {".".join(folder.parts): folder for folder in script.parents[:-1]}
        self._advice = f"Use `import {min(self._names, key=len)}`, or the `script` fixture to run it as a program."

    def install(self) -> None:
        sys.meta_path.insert(0, self)
        sys.addaudithook(self._audit)

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name in self._names:
            return ModuleSpec(name, self)  # type: ignore[arg-type]
        if name not in self._packages:
            return None
        spec = ModuleSpec(name, None, is_package=True)
        spec.submodule_search_locations = [str(self._candidate.job.skill_folder / self._packages[name])]
        return spec

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _proxy(spec.name, self._candidate)

    def exec_module(self, module: ModuleType) -> None:
        self._candidate.load()

    def get_code(self, name: str) -> None:
        raise self._candidate.refuse(f"A test runs {self._live.name} with runpy, outside the sandbox. {self._advice}")

    def _audit(self, event: str, details: tuple[Any, ...]) -> None:
        if event == "open" and isinstance(details[0], str | bytes | os.PathLike):
            path = Path(os.path.realpath(os.fsdecode(details[0])))
            cached = path.parent == self._live.parent / "__pycache__" and path.name.startswith(f"{self._stem}.")
            if path == self._live or cached:
                raise self._candidate.refuse(
                    f"A test opens {self._live.name} by its path, which would test the live file. {self._advice}"
                )
            if self._led_astray(path):
                self._candidate.fault = "The script gave the test a path outside its folder, and the test opened it."
                raise Fault(self._candidate.fault)
        elif event in _STARTS_A_PROGRAM and not self._starts_sandbox(details):
            message = f"A test starts a program, which could run the live file outside the sandbox. {self._advice}"
            # A library that probes the system with some other program gets an OSError, and carries on.
            raise self._candidate.refuse(message) if self._stem in repr(details[:2]) else Misuse(message)

    def _led_astray(self, path: Path) -> bool:
        """The test can read what the candidate cannot, and would quote it in its message."""
        # A script may well return "/usr" as mere text, and Python must still import from there.
        folders = () if path.suffix in (".py", ".pyc") else path.parents[:-1]
        named = any(str(place) in self._candidate.named_paths for place in (path, *folders))
        return named and not path.is_relative_to(self._candidate.job.scratch)

    def _starts_sandbox(self, details: tuple[Any, ...]) -> bool:
        sandbox = self._candidate.job.sandbox
        return len(details) > 1 and isinstance(details[1], list) and details[1][: len(sandbox)] == sandbox


def _proxy(module: str, candidate: Candidate) -> ModuleType:
    class Proxy(ModuleType):
        def __getattr__(self, name: str) -> Any:
            if name == "__all__":  # the candidate could replace `sorted`, or `pytest` itself, in the test's file
                raise candidate.refuse(f"A test uses `from {module} import *`. Import each name that it needs.")
            if not crosses(name):
                raise AttributeError(name)
            if candidate.collecting and candidate.fault:
                return Missing(name, candidate.fault)
            try:
                return candidate.ask("getattr", candidate.module, name)
            except AttributeError:
                cause = f"module '{module}' has no attribute '{name}'"
                if candidate.collecting:
                    return Missing(name, cause)
                raise AttributeError(cause) from None

        def __setattr__(self, name: str, value: Any) -> None:
            if name.startswith("__"):
                super().__setattr__(name, value)
            else:
                candidate.ask("setattr", candidate.module, name, value)

        def __delattr__(self, name: str) -> None:
            candidate.ask("delattr", candidate.module, name)

    return Proxy(module)

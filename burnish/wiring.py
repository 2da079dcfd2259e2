"""Builds a skill's parts from the workspace's files, and builds them again when those change."""

import threading
from collections.abc import Callable, Sequence
from datetime import date
from functools import cached_property
from pathlib import Path

from burnish.agent.chat import ChatRunner
from burnish.config import EvalSettings, WorkspaceSettings, stand_in
from burnish.errors import InputError, suggestion
from burnish.experiments.subject import Subject
from burnish.files.code import load_code
from burnish.files.settings import read_settings
from burnish.judges import Judge
from burnish.judges.judge import JudgeSettings
from burnish.ledger import Ledger
from burnish.models import Model, ModelSpec
from burnish.models.spec import UNSET
from burnish.records import digest
from burnish.skills.document import find_skills
from burnish.skills.versions import VersionedSkill


class Wiring:
    def __init__(self, root: Path, clock: Callable[[], date]) -> None:
        self._clock = clock
        self.root = root
        self.path = root / "burnish.yaml"
        if not self.path.is_file():
            raise InputError(f"{root} has no burnish.yaml. Run `burnish init` there, or pass --workspace DIR.")
        self._subjects: dict[str, tuple[list[bytes], Subject]] = {}
        self._models: dict[str, Model] = {}
        self._slots: dict[int, threading.Semaphore] = {}
        self._lock = threading.Lock()

    def settings(self) -> WorkspaceSettings:
        return read_settings(self.path, WorkspaceSettings)

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger(self.root / ".burnish" / "ledger.db")

    def skill_paths(self) -> dict[str, Path]:
        return find_skills([self.root / Path(folder).expanduser() for folder in self.settings().skill_dirs])

    def refuse_to_overwrite(self, *outputs: Path | None) -> None:
        """A slip in naming an output must not cost the user their cases, skills or ledger."""
        folders = [self.root / "evals", *(path.parent for path in self.skill_paths().values())]
        own = [path.resolve() for path in (self.path, self.ledger.database.path, *folders)]
        for path in filter(None, outputs):
            if path.exists() and any(map(path.resolve().is_relative_to, own)):
                raise InputError(f"{path} is one of the workspace's own files. Name another for the output.")

    def skill(self, name: str) -> VersionedSkill:
        """Needs no eval.yaml, so that a rollback works while that file is broken."""
        settings, paths = self.settings(), self.skill_paths()
        if name not in paths and name in self.ledger.versions.skills():  # deleted, and a rollback can restore it
            paths[name] = self.root / Path(settings.skill_dirs[0]).expanduser() / name / "SKILL.md"
        if name not in paths:
            folders = ", ".join(str(self.root / Path(folder).expanduser()) for folder in settings.skill_dirs)
            raise InputError(f"There is no skill '{name}' in {folders}. {suggestion(name, paths)}")
        return VersionedSkill(name, paths[name], self.ledger.versions, require_promotion=settings.require_promotion)

    def subject(self, name: str) -> Subject:
        """Asked on every request, so that a long-lived process never judges with checks that have been edited."""
        folder = self.root / "evals" / name
        watched = [self.path, folder / "eval.yaml", *sorted(folder.glob("*.py"))]
        state = [path.read_bytes() for path in watched if path.is_file()]
        with self._lock:
            known = self._subjects.get(name)
            if known is None or known[0] != state or not known[1].skill.path.exists():
                self._subjects[name] = state, self._build(self.skill(name), folder)
            return self._subjects[name][1]

    def _build(self, skill: VersionedSkill, folder: Path) -> Subject:
        settings, path = self.settings(), folder / "eval.yaml"
        if not path.exists():
            example = "checks: [{kind: length, max_words: 100}]"
            raise InputError(f"'{skill.name}' has no checks yet. Create {path}, starting with: {example}")
        own = read_settings(path, EvalSettings)
        specs: dict[str, tuple[Sequence[ModelSpec], Path]] = {"writer": ([UNSET], self.path)}
        for models, place in ((settings.models, self.path), (own.models, path)):
            specs |= {role: (spec if isinstance(spec, tuple) else [spec], place) for role, spec in models if spec}
        (writer,), place = specs["writer"]
        specs = dict.fromkeys(("judge", "reflector"), ([stand_in(writer)], place)) | specs
        by_role = {
            role: [self._model(role, spec, place, settings.concurrency) for spec in listed]
            for role, (listed, place) in specs.items()
        }
        try:
            prepare = load_code(own.prepare, folder) if own.prepare else None
        except InputError as error:
            raise InputError(f"{path}: prepare: {error}") from None

        def judge(panel: list[Model]) -> Judge:
            shared = {name: getattr(own, name) for name in JudgeSettings.model_fields}
            return Judge(**shared, model=panel, prepare=prepare.call if prepare else None, clock=self._clock)

        return Subject(
            skill,
            ChatRunner(by_role["writer"][0], own.runner),
            judge(by_role["judge"]),
            judge(by_role.get("auditor", by_role["judge"])),
            by_role["reflector"][0],
            own.retries,
            own.guards,
            own.edit_sources,
            f"{own.prepare}\n{prepare.source}" if prepare else "",
            settings.concurrency,
            folder,
            self.root,
            self.ledger,
        )

    def _model(self, role: str, spec: ModelSpec, place: Path, concurrency: int) -> Model:
        """Skills share a model's connections, its limits, and what is known of its health."""
        slots = self._slots.setdefault(concurrency, threading.Semaphore(concurrency))
        made = Model(role, spec, root=self.root, place=str(place), shared_slots=slots)
        return self._models.setdefault(digest([role, spec, str(place), concurrency]), made)

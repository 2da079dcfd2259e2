"""Builds a skill's parts from the workspace's files, and builds them again when those change."""

import os
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any

from burnish.agent.choosing import Chooser, SkillChooser, ToolChooser
from burnish.agent.gate import SkillGate
from burnish.agent.pipeline.steps import PipelineStep
from burnish.agent.runners import AgentRunner, Surroundings, build_runner
from burnish.agent.scripts import SandboxLimits, ScriptTests
from burnish.agent.testing import ScriptRunner
from burnish.config import NAME, EvalSettings, PipelineSettings, SearchSettings, WorkspaceSettings, stand_in
from burnish.errors import InputError, NotFoundError, suggestion
from burnish.experiments.pipeline import PipelineSubject, pipeline_subject
from burnish.experiments.subject import Subject
from burnish.experiments.targets import ChoiceSubject, ScriptSubject
from burnish.files.code import load_code
from burnish.files.settings import read_settings, validate
from burnish.files.text import read_bytes
from burnish.judges import Judge
from burnish.judges.adk_config import DEFAULT_FILE
from burnish.judges.choice import Choice, Passes, Trigger
from burnish.judges.judge import JudgeSettings
from burnish.ledger import Ledger
from burnish.models import Model, ModelSpec
from burnish.models.spec import UNSET
from burnish.records import digest
from burnish.skills.document import DRAFTS, MAX_BYTES, find_skills
from burnish.skills.pipeline import PipelineSkill, members_of
from burnish.skills.targets.base import Place
from burnish.skills.targets.description import DescriptionSettings, description_in
from burnish.skills.targets.script import Script
from burnish.skills.targets.tools import Tools
from burnish.skills.versions import VersionedSkill


@contextmanager
def _blaming(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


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
        self._defined: dict[str, PipelineSettings] = {}
        self._lock = threading.RLock()

    def settings(self) -> WorkspaceSettings:
        return read_settings(self.path, WorkspaceSettings)

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger(self.root / ".burnish" / "ledger.db", os.getenv("BURNISH_LEDGER_URL") or self.settings().ledger)

    def skill_paths(self) -> dict[str, Path]:
        return find_skills([self.root / Path(folder).expanduser() for folder in self.settings().skill_dirs])

    def drafts(self) -> dict[str, Path]:
        """New skills, which stay out of `skill_dirs` until they are promoted."""
        return find_skills([self.root / DRAFTS])

    def names(self) -> list[str]:
        """Of all that can be evolved."""
        return sorted({*self.skill_paths(), *self.drafts(), *self.pipelines(), *self.settings().targets})

    def descriptions(self) -> dict[str, str]:
        """Of the skills that an agent could load."""
        found = {}
        for name, path in self.skill_paths().items():
            with suppress(InputError):
                found[name] = description_in(read_bytes(path, MAX_BYTES), path)
        return found

    def refuse_to_overwrite(self, *outputs: Path | None) -> None:
        """A slip in naming an output must not cost the user their cases, skills or ledger."""
        folders = [self.root / name for name in ("evals", "pipelines", DRAFTS)]
        folders += [path.parent for path in self.skill_paths().values()]
        targets = [self.skill(name).path for name in self.settings().targets]
        own = [path.resolve() for path in (self.path, self.ledger.path, *folders, *targets)]
        for path in filter(None, outputs):
            if path.exists() and any(map(path.resolve().is_relative_to, own)):
                raise InputError(f"{path} is one of the workspace's own files. Name another for the output.")

    def define_pipeline(self, name: str, steps: Sequence[Any], prepare: Callable[..., Any] | None) -> None:
        if not re.fullmatch(NAME, name):
            raise InputError(f"A pipeline's name has only letters, digits, dots and dashes, unlike '{name}'.")
        given = {"steps": steps, "prepare": prepare}
        self._defined[name] = validate(PipelineSettings, given, lambda _: f"The pipeline '{name}'", self.root)
        self._subjects.pop(name, None)

    def pipelines(self) -> list[str]:
        return sorted({*self._defined, *(path.stem for path in (self.root / "pipelines").glob("*.y*ml"))})

    def skill(self, name: str) -> VersionedSkill:
        """Needs no eval.yaml, so that a rollback works while that file is broken."""
        settings = self.settings()
        if target := settings.targets.get(name):
            if name in self.skill_paths() or name in self.pipelines():
                raise InputError(f"{self.path}: the target '{name}' has the name of a skill or a pipeline. Rename it.")
            return target.open(
                Place(name, self.root, self.ledger.versions, settings.require_promotion, self._own_skill)
            )
        if pipeline := self._pipeline(name):
            members = [self._own_skill(step.skill) for step in pipeline.steps]
            return PipelineSkill(name, self._pipeline_path(name), self.ledger.versions, members)
        return self._own_skill(name)

    def subject(self, name: str) -> Subject:
        """Asked on every request, so that a long-lived process never judges with checks that have been edited."""
        folder, pipeline = self.root / "evals" / name, self._pipeline_path(name)
        watched = [self.path, pipeline, *sorted(folder.glob("*.py")), folder / "eval.yaml", folder / DEFAULT_FILE]
        state = [path.read_bytes() for path in watched if path.is_file()]
        # A check may name any of these, and some are too large to read each time.
        state += [b"%d" % path.stat().st_mtime_ns for path in sorted(folder.glob("*.json")) if path.is_file()]
        with self._lock:
            known = self._subjects.get(name)
            if known is None or known[0] != state or self._is_stale(known[1]):
                self._subjects[name] = state, self._build(name, folder)
            return self._subjects[name][1]

    def _is_stale(self, subject: Subject) -> bool:
        if isinstance(subject, PipelineSubject):
            return any(self.subject(member.name) is not member for member in subject.members)
        if not subject.skill.takes_requests:  # it rests on more files than are watched, and is seldom asked for
            return True
        return not (subject.skill.path.exists() or subject.skill.draft())

    def _pipeline_path(self, name: str) -> Path:
        path = self.root / "pipelines" / f"{name}.yml"
        return path if path.exists() else path.with_suffix(".yaml")

    def _pipeline(self, name: str) -> PipelineSettings | None:
        if name not in self.pipelines():
            return None
        if name in self.skill_paths():
            raise InputError(f"'{name}' names both a skill and a pipeline. Rename one.")
        return self._defined.get(name) or read_settings(
            self._pipeline_path(name), PipelineSettings, self.root / "evals" / name
        )

    def _own_skill(self, name: str) -> VersionedSkill:
        settings, paths, versions = self.settings(), self.skill_paths(), self.ledger.versions
        draft, stored = self.drafts().get(name), versions.live(name)
        if name not in paths and (draft or (stored and not members_of(stored))):  # a promotion or rollback writes it
            paths[name] = self.root / Path(settings.skill_dirs[0]).expanduser() / name / "SKILL.md"
        if name not in paths:
            folders = ", ".join(str(self.root / Path(folder).expanduser()) for folder in settings.skill_dirs)
            known = {*self.names()} - {name}
            raise NotFoundError(f"There is no skill '{name}' in {folders}. {suggestion(name, known)}")
        return VersionedSkill(name, paths[name], versions, require_promotion=settings.require_promotion, draft=draft)

    def _build(self, name: str, folder: Path) -> Subject:
        skill = self.skill(name)
        if not skill.takes_requests:
            return self._build_target(skill, folder)
        if (pipeline := self._pipeline(name)) is None:
            return self._build_skill(skill, folder)
        if (folder / "eval.yaml").exists():
            raise InputError(
                f"{folder / 'eval.yaml'}: a pipeline has none. Put its `checks` on a step in {skill.path}."
            )
        members = [self.subject(step.skill) for step in pipeline.steps]
        for step, member in zip(pipeline.steps, members, strict=True):
            with _blaming(f"{skill.path}: {step.label}"):
                if step is not pipeline.steps[-1] and any(check.offline for check in step.checks):
                    raise InputError("only the last step is held to an expected value.")
                if isinstance(member.runner, AgentRunner):
                    member.runner.require_fit(step.checks)
        steps = [
            PipelineStep(
                step.label,
                step.input,
                step.sources,
                SkillGate(
                    member.skill,
                    member.runner,
                    member.judge.adding(step.checks),
                    member.retries if step.retries is None else step.retries,
                    self.ledger,
                ),
                member.sealed_judge.adding(step.checks),
            )
            for step, member in zip(pipeline.steps, members, strict=True)
        ]
        with _blaming(f"{skill.path}: prepare"):
            prepare = load_code(pipeline.prepare, folder) if pipeline.prepare else None
        return pipeline_subject(skill, steps, members, prepare, folder)

    def _build_skill(self, skill: VersionedSkill, folder: Path) -> Subject:
        settings, path = self.settings(), folder / "eval.yaml"
        if not path.exists():
            raise InputError(
                f"'{skill.name}' has no checks yet. Have some drafted with `burnish learn {skill.name}`, "
                f"or create {path}, starting with: checks: [{{kind: length, max_words: 100}}]"
            )
        own = read_settings(path, EvalSettings)
        by_role = self.models(own, path)
        with _blaming(f"{path}: prepare"):
            prepare = load_code(own.prepare, folder) if own.prepare else None
        with _blaming(f"{path}: runner"):
            user = by_role["user"][0], bool(settings.models.user or own.models.user)
            around = Surroundings(skill, by_role["writer"][0], *user, folder, self.root, self.skill)
            runner = build_runner(own.runner, around)
            runner.require_fit(part for check in own.checks for part in check.parts())

        def judge(panel: list[Model]) -> Judge:
            shared = {name: getattr(own, name) for name in JudgeSettings.model_fields}
            derive = prepare.call if prepare else None
            return Judge(**shared, model=panel, prepare=derive, clock=self._clock, has_tools=runner.acts)

        # A worked example shows an answer with no tool calls, which would teach an agent to skip them.
        skips_examples = runner.acts and "edit_sources" not in own.model_fields_set
        return Subject(
            skill,
            runner,
            judge(by_role["judge"]),
            judge(by_role.get("auditor", by_role["judge"])),
            by_role["reflector"][0],
            (0 if runner.acts else 2) if own.retries is None else own.retries,
            not runner.acts if own.replay_requests is None else own.replay_requests,
            target.guards(own.guards, skill) if (target := settings.targets.get(skill.name)) else own.guards,
            ("checks", "reflector") if skips_examples else own.edit_sources,
            f"{own.prepare}\n{prepare.source}" if prepare else "",
            settings.concurrency,
            folder,
            self.root,
            self.ledger,
        )

    def _build_target(self, target: VersionedSkill, folder: Path) -> Subject:
        settings, path = self.settings(), folder / "eval.yaml"
        own = read_settings(path, SearchSettings) if path.exists() else SearchSettings()
        by_role, given = self.models(own, path), settings.targets[target.name]
        (writer,), (reflector,) = by_role["writer"], by_role["reflector"]
        search = reflector, 0, False, given.guards(own.guards, target), own.edit_sources, ""
        rest = *search, settings.concurrency, folder, self.root, self.ledger
        if isinstance(target, Script):
            limits = SandboxLimits(timeout=target.settings.timeout, max_memory_mb=target.settings.max_memory_mb)
            tests, judge = ScriptTests(folder, target.skill_folder, target.path, limits), Judge([Passes()])
            return ScriptSubject(target, ScriptRunner(tests, target.settings), judge, judge, *rest)
        chooser: Chooser
        if isinstance(target, Tools):
            chooser, judge = ToolChooser(writer, target.settings, target.schemas()), Judge([Choice()])
        else:
            assert isinstance(given, DescriptionSettings)
            chooser = SkillChooser(writer, given.skill, self.descriptions(), given.shown(target.path))
            judge = Judge([Trigger(skill=given.skill)])
        return ChoiceSubject(target, chooser, judge, judge, *rest)

    def models(self, own: SearchSettings, path: Path) -> dict[str, list[Model]]:
        """By role. `own` is what the file at `path` says."""
        settings = self.settings()
        named: dict[str, tuple[Sequence[ModelSpec], Path]] = {"writer": ([UNSET], self.path)}
        for models, place in ((settings.models, self.path), (own.models, path)):
            named |= {role: (spec if isinstance(spec, tuple) else [spec], place) for role, spec in models if spec}
        (writer,), place = named["writer"]
        specs = dict.fromkeys(("judge", "reflector", "user"), ([stand_in(writer)], place)) | named
        return {
            role: [self._model(role, spec, place, settings.concurrency) for spec in listed]
            for role, (listed, place) in specs.items()
        }

    def _model(self, role: str, spec: ModelSpec, place: Path, concurrency: int) -> Model:
        """Skills share a model's connections, its limits, and what is known of its health."""
        slots = self._slots.setdefault(concurrency, threading.Semaphore(concurrency))
        made = Model(role, spec, root=self.root, place=str(place), shared_slots=slots)
        return self._models.setdefault(digest([role, spec, str(place), concurrency]), made)

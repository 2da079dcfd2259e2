"""Writes what was drafted into the workspace. No file is overwritten, and nothing goes live."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import yaml

from burnish.agent.choosing import SkillChooser
from burnish.errors import InputError
from burnish.experiments.dataset import recent_traces, splits_of
from burnish.experiments.learning.asking import Author, UnusableError
from burnish.experiments.learning.drafting import Drafting
from burnish.experiments.learning.tasks import conversations
from burnish.experiments.subject import case_files
from burnish.experiments.targets import ChoiceSubject
from burnish.files.atomic import write_atomically
from burnish.language.similarity import clusters, similarities
from burnish.ledger import Ledger
from burnish.ledger.imports import NO_SKILL
from burnish.ledger.redaction import redact
from burnish.records import Trace
from burnish.records.cases import GENERATED_BY
from burnish.skills.derived import DerivedSkill
from burnish.skills.document import DRAFTS
from burnish.skills.targets.description import Description
from burnish.skills.targets.tools import Tools
from burnish.skills.versions import VersionedSkill

RECENT_TRACES = 2000
KIN = 0.5
"""Cases this alike share a group, and so a split."""


@dataclass(frozen=True)
class Lesson:
    outcome: Literal["skill", "eval", "covered", "found", "failed"]
    """A new `skill` or an `eval` was drafted; a skill `covered` the task already; or it was only `found`."""
    skill: str | None
    conversations: int
    about: str
    generated: int = 0
    files: tuple[Path, ...] = ()


@dataclass(frozen=True)
class Teacher:
    ledger: Ledger
    root: Path
    author: Author
    cases: int

    def new_skill(self, traces: Sequence[Trace], known: Mapping[str, str], drafts: Mapping[str, Path]) -> Lesson:
        """The task's traces pass to the draft. They are its real cases, and stay in the ledger."""
        drafting, count = self._drafting(NO_SKILL, traces, [*known, *known.values()]), conversations(traces)
        skill = drafting.skill(known)
        if skill.name in known and skill.name not in drafts:
            return Lesson("covered", skill.name, count, "It is for this task, and was not loaded for these requests.")
        lesson, folder = Lesson("covered", skill.name, count, "Its draft now has these too."), self._folder(skill.name)
        if skill.name not in drafts:
            if folder.exists() or self.ledger.versions.live(skill.name):
                raise UnusableError(f"The reflector named the skill '{skill.name}', and that name is taken.")
            head = {"name": skill.name, "description": skill.description, "metadata": self._mark}
            text = f"---\n{_as_yaml(head, width=10_000)}---\n{skill.instructions}\n"
            files, made = self._eval(folder, drafting, f"{skill.description}\n\n{skill.instructions}")
            files[self.root / DRAFTS / skill.name / "SKILL.md"] = text
            lesson = Lesson("skill", skill.name, count, skill.description, made, _write(files))
        splits_of(self.ledger, folder, traces, store=True)
        self.ledger.imports.rewrite([(trace, replace(trace, skill=skill.name)) for trace in traces])
        return lesson

    def require_gap(self, target: VersionedSkill) -> None:
        folder, chooses = self._folder(target.name), isinstance(target, Description | Tools)
        if not chooses and (isinstance(target, DerivedSkill) or not target.takes_requests):
            raise InputError(f"Nothing can be drafted for '{target.name}'. A pipeline needs cases, and a script tests.")
        if case_files(folder) and (chooses or (folder / "eval.yaml").exists()):
            raise InputError(f"{folder} has checks and cases already. Move away those that you want drafted anew.")

    def new_eval(self, skill: VersionedSkill) -> Lesson:
        folder, live = self._folder(skill.name), skill.live()
        document = (None if live.content else skill.draft()) or skill.parse(live.content)
        text = document.with_components(document.components).decode("utf-8-sig")
        traces = recent_traces(self.ledger, skill.name, RECENT_TRACES)
        files, made = self._eval(folder, self._drafting(skill.name, traces, [text]), text)
        return Lesson("eval", skill.name, conversations(traces), "", made, _write(files))

    def new_choices(self, subject: ChoiceSubject, body: str) -> Lesson:
        """Requests for each tool; or for a skill whose text is `body`, and as many that only look like its own."""
        options = subject.runner.options(subject.candidate(subject.skill.live()).components)
        index = "\n".join(f"- {name}: {text}" for name, text in options.items())
        topics: dict[Any, str] = {
            name: f"The requests must call for the tool {name}, and for none of the others.\n{index}"
            for name in options
        }
        if isinstance(subject.runner, SkillChooser):
            near = "must NOT call for this skill, though they share its words or its field"
            topics = {True: f"The requests must call for this skill.\n{body}", False: f"The requests {near}.\n{body}"}
        drafting, each = Drafting(self.author, (), (), ()), max(1, self.cases // len(topics))
        rows = [
            {"input": text, "expected": right} for right in topics for text in drafting.requests(topics[right], each)
        ]
        files = {subject.eval_folder / "cases.jsonl": self._as_cases(rows)}
        return Lesson("eval", subject.name, 0, "", len(rows), _write(files))

    @property
    def _mark(self) -> dict[str, str]:
        return {GENERATED_BY: self.author.model.spec.model}

    def _folder(self, skill: str) -> Path:
        return self.root / "evals" / skill

    def _drafting(self, skill: str, traces: Sequence[Trace], safe: Sequence[str]) -> Drafting:
        splits = splits_of(self.ledger, self._folder(skill), traces, store=skill != NO_SKILL)
        train = [trace for trace, split in zip(traces, splits, strict=True) if split == "train"]
        if skill == NO_SKILL and not train:
            raise UnusableError("None of its conversations fell in the train split, so there is nothing to draft from.")
        return Drafting(self.author, traces, train, safe)

    def _eval(self, folder: Path, drafting: Drafting, instructions: str) -> tuple[dict[Path, str], int]:
        files = {}
        if not (folder / "eval.yaml").exists():
            checks = _as_yaml({"threshold": 0.8, "checks": drafting.checks(instructions)}, width=120)
            note = f"# Drafted by {self._mark[GENERATED_BY]}. Read it: a gain is only as good as these checks."
            files[folder / "eval.yaml"] = f"{note}\n{checks}"
        if self.cases and not case_files(folder):
            asked = drafting.requests(f"The requests must call for these instructions.\n{instructions}", self.cases)
            files[folder / "cases.jsonl"] = self._as_cases([{"input": text} for text in asked])
        return files, len(drafting.written)

    def _as_cases(self, rows: list[dict[str, Any]]) -> str:
        if not rows:
            raise UnusableError("The reflector wrote no usable case. With --cases 0, real requests alone serve.")
        for number, group in enumerate(clusters(similarities([row["input"] for row in rows]), KIN), 1):
            for at in group if len(group) > 1 else ():
                rows[at]["group"] = f"alike-{number}"
        return "".join(json.dumps(row | self._mark, ensure_ascii=False) + "\n" for row in rows)


def _as_yaml(value: object, width: int) -> str:
    return yaml.safe_dump(value, sort_keys=False, allow_unicode=True, width=width)


def _write(files: Mapping[Path, str]) -> tuple[Path, ...]:
    for path, text in files.items():
        write_atomically(path, redact(text).encode())
    return tuple(files)

"""One skill of a workspace, with all that runs and judges it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from burnish.agent.choosing import Chooser
from burnish.agent.gate import Serving, SkillGate
from burnish.agent.pipeline.scoring import PipelineRunner
from burnish.agent.runners import AgentRunner
from burnish.agent.testing import ScriptRunner
from burnish.errors import InputError
from burnish.files.adk import is_adk_file
from burnish.files.cases import read_cases
from burnish.judges import Judge
from burnish.ledger import Ledger
from burnish.ledger.versions import Version
from burnish.models import Budget, Model
from burnish.records import Candidate, Case, Components, EditSource, Rollout
from burnish.skills.guards import Guards
from burnish.skills.versions import VersionedSkill

CASE_FILES = ("cases.jsonl", "cases.csv", "cases.tsv", "cases.json", "cases.xlsx")


@dataclass(frozen=True)
class Subject:
    skill: VersionedSkill
    runner: AgentRunner[Any] | PipelineRunner | Chooser | ScriptRunner
    judge: Judge
    sealed_judge: Judge
    """The same checks, on the auditor's model where one is configured."""
    reflector: Model
    retries: int
    replays_requests: bool
    guards: Guards
    sources: tuple[EditSource, ...]
    prepare_source: str
    concurrency: int
    eval_folder: Path
    root: Path
    ledger: Ledger

    @property
    def name(self) -> str:
        return self.skill.name

    @property
    def state_folder(self) -> Path:
        return self.ledger.database.folder

    def models(self, *judges: Judge) -> list[Model]:
        """The runner's, and the models that these judges call."""
        return list(dict.fromkeys([*self.runner.models, *(model for judge in judges for model in judge.panel)]))

    @property
    def workers(self) -> int:
        """With embedded models alone this is 1, which also keeps the order of their calls the same in every run."""
        limits = [model.concurrency or self.concurrency for model in self.models(self.judge)]
        return min(self.concurrency, max(limits, default=self.concurrency))

    @property
    def judge_workers(self) -> int:
        return max((model.concurrency or self.concurrency for model in self.judge.panel), default=1)

    def gate(self) -> Serving:
        """Refuses, before a draft is paid for, what would hold every one."""
        if not self.skill.takes_requests:
            raise InputError(f"'{self.name}' writes no drafts, so nothing can be run through it. Use `burnish eval`.")
        self.judge.require_online(self.eval_folder / "eval.yaml")
        self.connect()
        return SkillGate(self.skill, self.runner, self.judge, self.retries, self.ledger)

    def connect(self) -> None:
        for model in sorted(self.models(self.judge), key=lambda model: model.spec.is_local):
            model.connect()

    def budget(self, max_tokens: int | None, max_cost: float | None, *, runs: bool = True) -> Budget:
        """A cap is refused where it could not hold. Without `runs`, only the judge is called."""
        unmetered = [f"the check '{name}'" for name, check in self.judge.checks.items() if check.unmetered]
        unmetered += ["the `command` runner"] * (runs and self.runner.unmetered)
        if (budget := Budget(max_tokens, max_cost)).capped and unmetered:
            raise InputError(f"A cap cannot hold, because {unmetered[0]} calls its own model. Leave the cap out.")
        return budget

    def side_effect(self, components: Components) -> str | None:
        """Why a proven candidate must still not go live."""
        return None

    def harm(self, live: Sequence[Rollout], candidate: Sequence[Rollout]) -> str | None:
        """Why a gain on the sealed cases does not count. It must name no case."""
        return None

    def regressions(self, cases: Sequence[Case]) -> Sequence[Case]:
        """Those of the open cases on which no candidate may do worse than the live version."""
        return ()

    def seed(self, version: Version) -> Candidate:
        """Where a search starts. While there is no skill, that is its draft."""
        draft = None if version.content else self.skill.draft()
        return Candidate(draft.components) if draft else self.candidate(version)

    def candidate(self, version: Version) -> Candidate:
        return Candidate(self.skill.parse(version.content).components)

    @property
    def cases_path(self) -> Path:
        """For messages."""
        paths = case_files(self.eval_folder) or [self.eval_folder / CASE_FILES[0]]
        return paths[0] if len(paths) == 1 else self.eval_folder

    def file_cases(self) -> list[Case]:
        return read_cases(*case_files(self.eval_folder))

    def describe_models(self) -> dict[str, Any]:
        return {
            role: model.spec.behaviour for role, model in by_role(self.models(self.judge, self.sealed_judge)).items()
        }


def case_files(folder: Path) -> list[Path]:
    found = [path for name in CASE_FILES if (path := folder / name).exists()]
    if len(found) > 1:
        raise InputError(f"{folder} has both {found[0].name} and {found[1].name}. Keep one.")
    return found + sorted(filter(is_adk_file, folder.glob("*.json")))


def by_role(models: Sequence[Model]) -> dict[str, Model]:
    """A panel's later members are `judge-2` and so on."""
    counts = [[other.role for other in models[: at + 1]].count(model.role) for at, model in enumerate(models)]
    return {model.role + (f"-{n}" if n > 1 else ""): model for model, n in zip(models, counts, strict=True)}

"""The subjects that write nothing: descriptions, scored by what a model picks, and scripts, scored by their tests."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from burnish.agent.choosing import Chooser, SkillChooser
from burnish.agent.testing import ScriptRunner
from burnish.errors import InputError, suggestion
from burnish.experiments.subject import Subject
from burnish.records import Case, Rollout
from burnish.skills.targets.script import CODE
from burnish.skills.targets.tools import NONE
from burnish.stats import p_value

THEFT_ALPHA = 0.05
_ANSWERS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


@dataclass(frozen=True)
class ChoiceSubject(Subject):
    runner: Chooser

    def file_cases(self) -> list[Case]:
        options = [*self.runner.options(self.candidate(self.skill.live()).components), NONE]
        return [replace(case, expected=self._expected(case, options)) for case in super().file_cases()]

    def harm(self, live: Sequence[Rollout], candidate: Sequence[Rollout]) -> str | None:
        """A gain in all must not hide one tool's loss."""
        sides: defaultdict[str, list[tuple[float, float, str]]] = defaultdict(list)
        for old, new in zip(live, candidate, strict=True):
            if old.verdict.score is not None and new.verdict.score is not None:
                sides[self._owner(old.case)].append((new.verdict.score, old.verdict.score, old.case.group or ""))
        for owner, rows in sides.items():
            after, before, groups = zip(*rows, strict=True)
            if p_value(after, before, groups) <= THEFT_ALPHA:
                counts = f"{sum(before):.0f} of {len(rows)} went right before, and {sum(after):.0f} now"
                return f"The score rose, but at the cost of the requests for {owner}: {counts}."
        return None

    def _owner(self, case: Case) -> str:
        if isinstance(self.runner, SkillChooser):
            return self.runner.skill if case.expected else "other skills, or none"
        return str(case.expected[0])

    def _expected(self, case: Case, options: list[str]) -> bool | list[str]:
        place = f"{self.cases_path}: the case '{case.id}'"
        if case.expected in (None, []):
            raise InputError(f"{place} has no `expected`, which names the right {self.runner.noun}, or {NONE}.")
        spellings = {name.casefold(): name for name in options} | {name: name for name in options}
        given = [str(one).strip() for one in (case.expected if isinstance(case.expected, list) else [case.expected])]
        if isinstance(self.runner, SkillChooser) and given[0].casefold() in _ANSWERS:
            return _ANSWERS[given[0].casefold()]
        right = [spellings.get(name) or spellings.get(name.casefold(), "") for name in given]
        if not all(right):
            unknown = given[right.index("")]
            raise InputError(
                f"{place} expects '{unknown}', which is no {self.runner.noun}. {suggestion(unknown, options)}"
            )
        return self.runner.skill in right if isinstance(self.runner, SkillChooser) else right


@dataclass(frozen=True)
class ScriptSubject(Subject):
    runner: ScriptRunner

    @property
    def workers(self) -> int:
        """More would slow each other down, and a test has a limit on its time."""
        return min(self.concurrency, os.process_cpu_count() or 1)

    @property
    def cases_path(self) -> Path:
        return self.eval_folder

    def file_cases(self) -> list[Case]:
        return list(self._tests)

    def harm(self, live: Sequence[Rollout], candidate: Sequence[Rollout]) -> str | None:
        broken = sum(old.verdict.passed and not new.verdict.passed for old, new in zip(live, candidate, strict=True))
        return f"The candidate breaks {broken} of the sealed tests that pass now." if broken else None

    def regressions(self, cases: Sequence[Case]) -> Sequence[Case]:
        return cases

    @cached_property
    def _tests(self) -> list[Case]:
        """A test keeps its split when its text is edited, since its group is its name."""
        self.runner.tests.require_sandbox()
        tests = self.runner.tests.collect(self.candidate(self.skill.live()).components[CODE])
        return [Case(test.source, test.id, split=test.split, group=test.id, pinned=test.pinned) for test in tests]

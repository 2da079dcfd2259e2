"""Learning from real use."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from burnish.config import SearchSettings
from burnish.errors import InputError, StoppedError
from burnish.experiments.diagnosis import Diagnosis, checks_of, diagnose, judge_imports, judging
from burnish.experiments.learning.asking import Author, UnusableError
from burnish.experiments.learning.lessons import RECENT_TRACES, Lesson, Teacher
from burnish.experiments.learning.tasks import conversations, recurring, request_of
from burnish.experiments.runs import exclusively, new_run_id
from burnish.experiments.targets import ChoiceSubject
from burnish.experiments.watching.shift import Shift, Watch
from burnish.ledger.imports import NO_SKILL
from burnish.models import Budget, Operation
from burnish.records import Progress, Trace, Usage
from burnish.skills.targets.description import Description, description_in
from burnish.traces.importers import Imported, import_traces
from burnish.workspace.base import Base, Listener, Location, ignore


@dataclass(frozen=True)
class Learned:
    lessons: list[Lesson]
    usage: dict[str, Usage]


class Growing(Base):
    def import_traces(
        self, path: Location, skill: str | None = None, format: str | None = None, *, scripted: bool = False
    ) -> Imported:
        """`path` may be `hermes`, `hermes:PROFILE` or `claude-code`. The skill need not exist yet."""
        return import_traces(self._ledger, path, skill, format, scripted=scripted)

    def failures(
        self,
        skill: str,
        *,
        judge: bool = False,
        limit: int = 2000,
        max_tokens: int | None = None,
        max_cost: float | None = None,
        on_event: Listener = ignore,
    ) -> Diagnosis:
        """Of the latest `limit` traces, by cause. With `judge`, up to that many imported ones are judged first."""
        if not judge:
            return diagnose(self._ledger, self.root, self._traced(skill), limit, 0, {})
        subject = self._wiring.subject(skill)
        operation = judging(f"judge-{new_run_id()}", subject, subject.budget(max_tokens, max_cost, runs=False))
        if ids := self._ledger.imports.unjudged(skill, checks_of(subject), limit):
            judge_imports(subject, ids, operation, on_event)
        return diagnose(self._ledger, self.root, skill, limit, len(ids), operation.usage)

    def learn(
        self,
        skill: str | None = None,
        *,
        cases: int = 90,
        min_conversations: int = 8,
        most: int = 5,
        dry_run: bool = False,
        max_tokens: int | None = None,
        max_cost: float | None = None,
        on_event: Listener = ignore,
    ) -> Learned:
        """Draft checks and cases for `skill`. Given none, do so for the skills in use that have no checks, and draft
        a skill for each task that recurs without one: `most` of each.
        """
        wiring, ledger = self._wiring, self._ledger
        (reflector,) = wiring.models(SearchSettings(), wiring.path)["reflector"]
        operation = Operation(f"learn-{new_run_id()}", ledger.calls, Budget(max_tokens, max_cost), halts=True)
        teacher = Teacher(ledger, self.root, Author(reflector, operation.at("learn")), cases)
        if skill:
            teacher.require_gap(wiring.skill(skill))
        names = [skill] if skill else self._without_checks()[:most]
        loose = [] if skill else ledger.traces.latest(NO_SKILL, RECENT_TRACES)
        if not (names or loose or ledger.tallies.skills()):
            raise InputError("There are no traces to learn from. Run `burnish import` first, or name a skill.")
        if dry_run:
            found = [Lesson("found", name, 0, "Its checks and cases would be drafted.") for name in names]
            tasks = recurring(loose, min_conversations, None)[:most]
            return Learned(found + [Lesson("found", None, conversations(t), request_of(t[0])) for t in tasks], {})
        with exclusively(ledger, "learn", "Another process is learning in this workspace."):
            on_event(Progress("loading"))
            operation.require_prices([reflector])
            tasks = recurring(loose, min_conversations, teacher.author)[:most]
            jobs: list[tuple[str | None, Callable[[], Lesson]]] = [
                *((name, partial(self._draft_eval, teacher, name)) for name in names),
                *((None, partial(self._draft_skill, teacher, task)) for task in tasks),
            ]
            lessons = []
            for done, (name, job) in enumerate(jobs):
                on_event(Progress("learn", done, len(jobs)))
                try:
                    lessons.append(job())
                except (UnusableError, InputError, StoppedError) as error:
                    if skill or (isinstance(error, StoppedError) and not lessons):
                        raise
                    lessons.append(Lesson("failed", name, 0, str(error)))
        return Learned(lessons, operation.usage)

    def watch(self, on_event: Listener = ignore) -> Shift:
        """One turn of the continuous loop."""
        wiring = self._wiring
        watch = Watch(wiring.settings().watch, self._ledger, self.root, wiring.subject, self._clock())
        alone = exclusively(self._ledger, "watch", "Another process is watching this workspace.")
        with alone, self._tracked(on_event) as listen:
            return watch.turn(wiring.names(), listen)

    def _without_checks(self) -> list[str]:
        """The most used first."""
        used = set(self._ledger.tallies.skills()) & set(self.skills())
        bare = [name for name in sorted(used) if not Path(self.root, "evals", name, "eval.yaml").exists()]
        return sorted(bare, key=self._ledger.imports.count, reverse=True)

    def _draft_eval(self, teacher: Teacher, name: str) -> Lesson:
        target = self._wiring.skill(name)
        if not target.takes_requests and isinstance(subject := self._wiring.subject(name), ChoiceSubject):
            body = target.members[0].live().content.decode("utf-8-sig") if isinstance(target, Description) else ""
            return teacher.new_choices(subject, body)
        return teacher.new_eval(target)

    def _draft_skill(self, teacher: Teacher, task: list[Trace]) -> Lesson:
        known, live = dict.fromkeys(self._wiring.names(), "") | self._wiring.descriptions(), self.skills()
        drafts = {name: path for name, path in self._wiring.drafts().items() if name not in live}
        known |= {name: description_in(path.read_bytes(), path) for name, path in drafts.items()}
        return teacher.new_skill(task, known, drafts)

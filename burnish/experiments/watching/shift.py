"""One turn of the loop. What goes wrong with one source or skill is reported, and the others go on."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path
from typing import Any

from burnish.errors import BudgetError, BurnishError, InputError, RefusedError, suggestion
from burnish.experiments import evolution, promotion
from burnish.experiments.diagnosis import checks_of, judge_imports, judging
from burnish.experiments.report import Plan, Report, Request
from burnish.experiments.runs import Listener, new_run_id
from burnish.experiments.subject import Subject
from burnish.experiments.watching.prospects import DUE, Prospect, prospect_of
from burnish.experiments.watching.settings import WatchSettings
from burnish.ledger import Ledger
from burnish.ledger.shifts import Spent
from burnish.records import Usage, from_json
from burnish.skills.derived import DerivedSkill
from burnish.traces.importers import Imported, NothingToImport, home_of, import_traces

ACTOR = "watch"


@dataclass
class Shift:
    imported: int = 0
    skipped: int = 0
    sources: list[Imported] = field(default_factory=list)
    judged: int = 0
    skills: dict[str, Prospect] = field(default_factory=dict)
    report: Report | None = None
    """Of the run that this turn made, if any."""
    spent_today: Spent = field(default_factory=Spent)
    errors: list[str] = field(default_factory=list)


class Watch:
    def __init__(
        self, settings: WatchSettings, ledger: Ledger, root: Path, subject: Callable[[str], Subject], day: date
    ) -> None:
        self._settings, self._ledger, self._root, self._subject, self._day = settings, ledger, root, subject, day
        self._shift = Shift()

    def turn(self, names: Sequence[str], listener: Listener) -> Shift:
        """`names` are all that can be evolved. At most one of them is."""
        shift, chosen = self._shift, self._settings.skills
        if unknown := next((name for name in chosen or () if name not in names), None):
            raise InputError(f"watch.skills: there is no skill '{unknown}'. {suggestion(unknown, names)}")
        self._import()
        traced = self._ledger.tallies.skills()
        for name in [name for name in names if name in traced] if chosen is None else chosen:
            with self._reporting(name):
                shift.skills[name] = self._look_at(name, listener)
        due = [prospect for prospect in shift.skills.values() if prospect.state in DUE]
        for prospect in sorted(due, key=lambda prospect: (DUE.index(prospect.state), -prospect.gain)):
            with self._reporting(prospect.skill):
                shift.skills[prospect.skill] = self._evolve(self._subject(prospect.skill), prospect, listener)
            if shift.report:
                break
        shift.spent_today = self._ledger.shifts.spent(self._day)
        return shift

    def _import(self) -> None:
        shift = self._shift
        for source in self._settings.sources:
            path = self._root / Path(source.path).expanduser()
            place = source.path if not path.exists() and home_of(source.path) else path
            with self._reporting(None), suppress(NothingToImport):
                done = import_traces(self._ledger, place, source.skill, source.format, scripted=source.scripted)
                shift.sources.append(done)
                shift.imported += done.imported
                shift.skipped += done.skipped

    def _look_at(self, name: str, listener: Listener) -> Prospect:
        if not ((self._root / "evals" / name).is_dir() or any(self._root.glob(f"pipelines/{name}.y*ml"))):
            return Prospect(name, "needs_checks", f"It has no checks. Have some drafted with `burnish learn {name}`.")
        subject = self._subject(name)
        self._judge(subject, listener)
        return self._advance(subject, prospect_of(subject, self._settings))

    def _judge(self, subject: Subject, listener: Listener) -> None:
        ledger, checks = self._ledger, checks_of(subject)
        if all(check.offline for check in subject.judge.checks.values()):
            return
        paid = bool(subject.judge.panel) or any(check.unmetered for check in subject.judge.checks.values())
        left = max(0, self._settings.daily.judged - ledger.shifts.spent(self._day).judged)
        if not (ids := ledger.imports.unjudged(subject.name, checks, left if paid else None)):
            return
        operation = judging(f"judge-{new_run_id()}", subject, subject.budget(**self._caps(Usage()), runs=False))
        ledger.shifts.book(operation.name, subject.name, self._day, judged=len(ids) * paid)
        try:
            with suppress(BudgetError):
                judge_imports(subject, ids, operation, listener)
        finally:
            done = len(set(ids) - set(ledger.imports.unjudged(subject.name, checks)))
            ledger.shifts.book(operation.name, subject.name, self._day, judged=done * paid)
            self._shift.judged += done

    def _evolve(self, subject: Subject, prospect: Prospect, listener: Listener) -> Prospect:
        ledger, daily, sealed = self._ledger, self._settings.daily, prospect.sealed_rollouts
        run, stopped = prospect.run or new_run_id(), ledger.runs.get(prospect.run or "")
        budget = 0 if prospect.state == "retest" else min(self._settings.budget, max(1, daily.rollouts - sealed))
        budget = from_json(Plan, stopped.plan).options.budget if stopped else budget
        booked = ledger.shifts.days(run).get(self._day, 0)
        if (left := daily.rollouts - ledger.shifts.spent(self._day).rollouts + booked) < budget + sealed:
            why = f"A run may take {budget + sealed:,} rollouts, and `watch.daily` leaves {max(0, left):,} for today."
            return replace(prospect, state="needs_budget", why=why)
        request = Request(**self._caps(sum(ledger.calls.usage(run).values(), Usage())))
        ledger.shifts.book(run, subject.name, self._day, rollouts=budget + sealed)
        try:
            if stopped:
                report = evolution.resume(subject, request, listener)
            elif prospect.state == "retest":
                report = evolution.retest(subject, request, listener, run)
            else:
                report = evolution.start(subject, replace(request, budget=budget), listener, run)
        except BurnishError as error:
            if not ledger.runs.get(run):  # it was refused before any rollout
                ledger.shifts.book(run, subject.name, self._day)
            # A cap that nothing has drawn on today would be too small tomorrow too.
            drawn_on = ledger.shifts.spent(self._day).usage.calls
            if drawn_on and BudgetError in (type(error), type(error.__context__)):
                return replace(prospect, state="needs_budget", why=f"Too little is left of `watch.daily`. {error}")
            raise
        ledger.shifts.book(run, subject.name, self._day, rollouts=report.rollouts.search + report.rollouts.test)
        self._shift.report = report
        if report.outcome != "improved":
            return replace(prospect, state=report.outcome, why=report.reason, run=run)
        return self._advance(subject, prospect_of(subject, self._settings))

    def _advance(self, subject: Subject, prospect: Prospect) -> Prospect:
        """Only where that was asked for, and only with what `watch` itself proved."""
        settings, canary = self._settings, self._ledger.canaries.latest(subject.name)
        run, reason = prospect.run if prospect.state == "staged" else None, ""
        if prospect.state == "canary" and canary and canary.measured >= settings.canary_requests:
            run, reason = subject.skill.version(canary.version).run, canary.standing
        if settings.promote == "never" or not (run and self._ledger.shifts.days(run)):
            return prospect
        order = promotion.Order(run, None, False, False, reason, ACTOR)
        if settings.promote == "canary" and prospect.state == "staged":
            if isinstance(subject.skill, DerivedSkill) or not self._ledger.tallies.recent(subject.name, 1):
                return replace(
                    prospect, why=f"No request of its own comes through the gate, for a canary. {prospect.why}"
                )
            canary = promotion.start_canary(subject, order, settings.canary_share)
            return replace(prospect, state="canary", why=f"Version {canary.version} is now a canary.")
        version = promotion.promote(subject, order)
        return replace(prospect, state="promoted", why=f"Version {version.number} is now live.", run=run)

    def _caps(self, so_far: Usage) -> dict[str, Any]:
        """What is left of the day's, for an operation that has used `so_far` already."""
        daily, today = self._settings.daily, self._ledger.shifts.spent(self._day).usage
        if daily.max_cost is not None and None in (today.cost, so_far.cost):
            raise RefusedError("Some of today's calls have no known price, so watch.daily.max_cost cannot hold.")
        return {
            "max_tokens": daily.max_tokens and so_far.tokens + max(0, daily.max_tokens - today.tokens),
            "max_cost": daily.max_cost and (so_far.cost or 0) + max(0, daily.max_cost - (today.cost or 0)),
        }

    @contextmanager
    def _reporting(self, skill: str | None) -> Iterator[None]:
        try:
            yield
        except (BurnishError, OSError) as error:
            self._shift.errors.append(f"{skill}: {error}" if skill else str(error))
            if skill:
                self._shift.skills[skill] = Prospect(skill, "error", str(error))

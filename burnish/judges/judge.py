"""A skill's checks together."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from datetime import date
from functools import cached_property, partial
from typing import Any, Literal

from pydantic import Field, field_validator

from burnish.errors import InputError, ModelError, StoppedError, Unmeasured, describe
from burnish.files.cases import as_case, parse_case
from burnish.files.settings import Settings, validate
from burnish.files.trajectories import read_steps
from burnish.judges.asking import ModelCheck, room_of, sit, sittings, worst_case
from burnish.judges.ballots import Poll
from burnish.judges.check import Check, Judging
from burnish.judges.kinds import AnyCheck
from burnish.judges.safety import Leaks
from burnish.judges.turns import goes_by_turn, missing_field, over_turns, turns_of
from burnish.judges.verdicts import ReviewPolicy, attributed, decide, is_settled, masked, stamped
from burnish.ledger.redaction import redact
from burnish.models import Caller, Model, Operation
from burnish.records import Case, Draft, Finding, Usage, Verdict, to_json
from burnish.records.codec import strings_in
from burnish.records.steps import last_reply

BYTES_PER_TOKEN = 6
"""A generous size for a draft that is not yet written."""
Purpose = Literal["gate", "measure", "search"]
"""The gate lacks `expected`, and may skip checks. The others run them all, and the search takes fewer votes."""


class JudgeSettings(Settings):
    threshold: float | None = Field(None, ge=0, le=1)
    """By default 0.7, and 0 where ADK's criteria, which have their own, are the only checks."""
    checks: tuple[AnyCheck, ...] = Field(min_length=1)
    cascade: bool = True
    review: ReviewPolicy = ReviewPolicy()

    @field_validator("checks")
    @classmethod
    def _some_weight(cls, checks: tuple[Check, ...]) -> tuple[Check, ...]:
        if not any(check.weight or check.blocking for check in checks):
            raise ValueError("every weight is 0 and no check is blocking, so nothing could fail")
        return checks


class Judge:
    """Scores a draft with every check, and compares the weighted mean with the threshold.

    >>> judge = Judge([{"kind": "length", "max_words": 3}, lambda case, output: "please" not in output])
    >>> judge("Greet me.", "Hello there!").status
    'pass'

    `model` answers the checks that need one: a name, a mapping as in `burnish.yaml`, a `dspy.LM`, or a list of them
    for a panel. It defaults to the LM that DSPy is configured with. `output` names the field to judge when a DSPy
    prediction has several texts. `prepare(case)` returns fields that it derives from the input.
    """

    def __init__(
        self,
        checks: Sequence[Check | Mapping[str, Any] | Callable[..., Any]],
        *,
        threshold: float | None = None,
        model: Any = None,
        output: str | None = None,
        prepare: Callable[[Case], Mapping[str, Any]] | None = None,
        cascade: bool = True,
        review: ReviewPolicy | Mapping[str, Any] | None = None,
        clock: Callable[[], date] = date.today,
        has_tools: bool = False,
    ) -> None:
        given = {"checks": checks, "threshold": threshold, "cascade": cascade, "review": review or {}}
        settings = validate(JudgeSettings, given, lambda _: "Judge")
        usual = 0.0 if all(check.kind == "adk_config" for check in settings.checks) else 0.7
        self.threshold = usual if settings.threshold is None else settings.threshold
        self.review, self.output = settings.review, output
        self._cascade, self._prepare, self._clock, self._has_tools = settings.cascade, prepare, clock, has_tools
        listed = model if isinstance(model, list | tuple) else [] if model is None else [model]
        self._panel = [one if isinstance(one, Model) else Model.of("judge", one) for one in listed]
        self.checks = _named(settings.checks)

    def __deepcopy__(self, memo: object) -> Judge:
        return self  # DSPy copies programs freely, and a judge's model holds locks and connections

    def with_checks(self, checks: Mapping[str, Check]) -> Judge:
        other = copy(self)
        other.checks = dict(checks)
        vars(other).pop("wording", None)
        return other

    @property
    def prepares(self) -> bool:
        return self._prepare is not None

    def unprepared(self) -> Judge:
        other = copy(self)
        other._prepare = None
        return other

    def adding(self, checks: Sequence[Check]) -> Judge:
        return self.with_checks(_named([*self.checks.values(), *checks])) if checks else self

    def repeats_fault(self, fault: Finding, case: Case, text: str) -> bool:
        """Whether another text for the case has this fault too, where a fault of its kind can be handed on."""
        if (name := self.owner(fault)) is None or not (check := self.checks[name]).inheritable:
            return False
        if isinstance(check, ModelCheck) or not text.strip():
            return False
        again = _attempt({name: check}, partial(_run, check, self._judging(case, Draft(text))))[name]
        same = [finding for finding in again if finding.check == fault.check and finding.score not in (None, 1)]
        return any(_marks(fault) <= _marks(finding) for finding in same)

    @property
    def panel(self) -> list[Model]:
        """Empty when no check needs a model."""
        if not any(isinstance(check, ModelCheck) for check in self.checks.values()):
            return []
        if not self._panel:
            import dspy

            if dspy.settings.lm is None:
                raise InputError("A check needs a model: pass Judge(..., model=...), or call dspy.configure(lm=...).")
            self._panel = [Model.of("judge", dspy.settings.lm)]
        return self._panel

    def __call__(self, case: Case | str | Mapping[str, Any], output: str | Draft | Sequence[Any]) -> Verdict:
        """`output` is a text, or an agent's trajectory as chat messages or steps."""
        if not isinstance(output, str | Draft):
            output = Draft(last_reply(steps := read_steps(to_json(output), "The output")), steps)
        draft = Draft(output) if isinstance(output, str) else output
        return self.judge(as_case(case, "The case"), draft, Operation().at("judge"))

    def metric(
        self, gold: Any, pred: Any, trace: Any = None, pred_name: str | None = None, pred_trace: Any = None
    ) -> Any:
        """A metric with feedback for `dspy.GEPA`, `burnish.Evolve`, `dspy.Evaluate` or any DSPy optimizer."""
        from burnish.judges.interop import Scored, case_of, draft_of

        try:
            verdict = self.judge(case_of(gold, pred, self.output), draft_of(pred, self.output), Operation().at("judge"))
        except (InputError, ModelError) as error:
            raise Unmeasured(str(error)) from None
        if verdict.score is None:
            raise Unmeasured(verdict.error)
        return Scored(score=verdict.score, feedback=verdict.feedback or "It passes every check.", passed=verdict.passed)

    def judge(self, case: Case, draft: Draft, caller: Caller, purpose: Purpose = "measure") -> Verdict:
        self.panel  # noqa: B018  (a missing model is the user's error, and not one draft's)
        try:
            judging = self._judging(replace(case, expected=None) if purpose == "gate" else case, draft)
        except Exception as error:
            return Verdict.unmeasured("prepare", _describe(error))
        found, by_turn, whole = {"draft": _faults_of(judging)}, dict[str, Check](), dict[str, Check]()
        for name, check in self.checks.items():
            if not (draft.output.strip() or (check.reads_steps and draft.steps)):
                continue
            missing = missing_field(check, judging.case, draft)
            if (purpose == "gate" and check.offline) or (missing and check.optional):
                continue
            if missing:
                found[name] = [Finding(None, f"The case has no '{missing}'.", check=name)]
            else:
                (by_turn if goes_by_turn(check, judging) else whole)[name] = check
        if by_turn:
            found |= self._by_turn(by_turn, judging, caller, purpose)
        skipped = self._find(whole, judging, caller, purpose, found, cascade=purpose == "gate" and self._cascade)
        findings = tuple(finding for name in dict.fromkeys(["draft", *self.checks]) for finding in found.get(name, ()))
        findings = tuple(attributed(finding, draft.steps) for finding in findings)
        if any(isinstance(self.checks.get(name), Leaks) and not own[0].passed for name, own in found.items() if own):
            findings = tuple(map(masked, findings))
        verdict = Verdict("fail", 0.0, findings) if found["draft"] else decide(findings, self.threshold)
        return replace(verdict, skipped=skipped) if skipped else verdict

    def _find(
        self,
        checks: Mapping[str, Check],
        judging: Judging,
        caller: Caller,
        purpose: Purpose,
        found: dict[str, list[Finding]],
        *,
        cascade: bool = False,
    ) -> tuple[str, ...]:
        """Adds to `found`, the checks in code first. Returns the names of those that the cascade left out."""
        waiting = {name: check for name, check in checks.items() if isinstance(check, ModelCheck)}
        for name, check in checks.items():
            if name not in waiting:
                found |= _attempt({name: check}, partial(_run, check, judging))
        for names in sittings(waiting, judging, self.panel) if waiting else ():
            so_far = [finding for findings in found.values() for finding in findings]
            if cascade and is_settled(so_far, [*waiting.values()], self.threshold, self.review):
                break
            sitting = {name: waiting.pop(name) for name in names}
            rule = sitting[names[0]].rule_for(len(self.panel), searching=purpose == "search")
            poll = Poll(self.panel, rule, caller.at(names[0]), judging.case.text, judging.output)
            found |= _attempt(sitting, partial(sit, list(sitting.values()), judging, poll))
        return tuple(waiting)

    def _by_turn(
        self, checks: Mapping[str, Check], judging: Judging, caller: Caller, purpose: Purpose
    ) -> dict[str, list[Finding]]:
        try:
            turns = turns_of(judging)
        except ValueError as error:
            return {name: [Finding(None, f"It goes by turns, but {error}.", check=name)] for name in checks}
        entries: dict[str, list[tuple[int, int, Finding]]] = {name: [] for name in checks}
        for number, (before, turn) in enumerate(turns, 1):
            due = {n: c for n, c in checks.items() if not c.missing_field(turn.case, judging.draft)}
            found: dict[str, list[Finding]] = {}
            self._find(
                {n: c for n, c in due.items() if c.applies_to(turn.case)}, turn, caller.at(number), purpose, found
            )
            for name, findings in found.items():
                entries[name] += [(number, before, finding) for finding in findings]
        return {name: over_turns(entries[name], check, judging) for name, check in checks.items()}

    def screen(self, case: Case) -> Verdict | None:
        """The verdict that any draft would get, where the case itself is at fault."""
        screening = {name: check for name, check in self.checks.items() if type(check).screen is not Check.screen}
        if not screening or self.obstacle(case, screening):
            return None
        judging = self._judging(case, Draft(""))
        results = ((check.screen(judging), check, name) for name, check in screening.items())
        findings = [finding for result in results if result[0] for finding in stamped(*result)]
        verdict = decide(findings, self.threshold) if findings else None
        return None if verdict is None or verdict.passed else verdict

    def obstacle(self, case: Case, checks: Mapping[str, Check] | None = None) -> str | None:
        """Why no draft for this case could be measured."""
        try:
            case = self._judging(case, Draft("")).case
        except Exception as error:
            return f"it cannot be prepared. {_describe(error)}"
        missing = {name: missing_field(check, case) for name, check in (checks or self.checks).items()}
        for name, field in missing.items():
            if field and not self.checks[name].optional:
                return f"the check '{name}' needs its '{field}'. Add that field, or mark the check `optional: true`."
        return "no check applies to it." if all(missing.values()) else None

    def owner(self, finding: Finding) -> str | None:
        """The name of the check that gave it."""
        return next((name for name in self.checks if f"{finding.check}.".startswith(f"{name}.")), None)

    def is_stock_fix(self, finding: Finding) -> bool:
        """Whether the fix was worded from the settings alone, and so holds nothing from a case."""
        check = self.checks.get(self.owner(finding) or "")
        return check is not None and (check.fix is not None or not check.fix_may_quote_case)

    def require_online(self, place: object) -> None:
        if not any(check.weight or check.blocking for check in self.checks.values() if not check.offline):
            raise InputError(f"{place}: the gate needs a check that does not use `expected`, which production lacks.")

    def costs(self, case: Case, draft_tokens: int, turns: int = 1) -> list[tuple[Model, Usage]]:
        """The worst case of judging one draft."""
        if not (panel := self.panel):
            return []
        judging = self._judging(case, Draft("Any."))
        total = Usage()
        for check in (check for check in self.checks.values() if isinstance(check, ModelCheck)):
            cases = [judging.case] * (turns if check.each_turn else 1)
            for one in judging.case.script if check.missing_field(judging.case) else cases:
                if not check.missing_field(one):
                    total += worst_case(check, replace(judging, case=one), draft_tokens * BYTES_PER_TOKEN, panel)
        return [(panel[0], total)]

    @cached_property
    def wording(self) -> str:
        """All that the user wrote in the checks' settings. Their fixes quote it."""
        return "\n".join(strings_in(to_json(self.describe())))

    def describe(self) -> dict[str, Any]:
        return {"threshold": self.threshold, "checks": [check.describe() for check in self.checks.values()]}

    def _judging(self, case: Case, draft: Draft) -> Judging:
        case = prepared(case, self._prepare)
        if self._has_tools and "tool_results" not in case:  # an agent that looked nothing up has grounded nothing
            case = replace(case, fields=case.fields | {"tool_results": []})
        today = date.fromisoformat(str(case["today"])[:10]) if "today" in case else self._clock()
        return Judging(case, draft, today, room_of(panel) if (panel := self.panel) else 0)


def prepared(case: Case, prepare: Callable[[Case], Mapping[str, Any]] | None) -> Case:
    """With the derived fields. A field that the case already has is kept."""
    if not (derived := prepare and {name: value for name, value in prepare(case).items() if name not in case}):
        return case
    extra = parse_case(derived, "prepare", needs_input=False)
    return replace(case, sources=case.sources or extra.sources, fields=case.fields | extra.fields)


def _named(checks: Sequence[Check]) -> dict[str, Check]:
    named, seen = {}, Counter[str]()
    for check in (part for whole in checks for part in whole.parts()):
        seen[check.label] += 1
        named[check.label + (f"-{seen[check.label]}" if seen[check.label] > 1 else "")] = check
    return named


def _marks(fault: Finding) -> set[tuple[str, str]]:
    """What stays the same when the text around a fault is reworded."""
    return {(flag.label, flag.reason or flag.text) for flag in fault.flags} or {("", fault.feedback)}


def _faults_of(judging: Judging) -> list[Finding]:
    """What fails a draft whatever the checks say."""
    fault, fix = judging.draft.fault, ""
    if not judging.output.strip():
        fault = fault or judging.say("It is empty.", "내용이 없습니다.")
        fix = judging.say("Always give an answer.", "항상 답을 쓰세요.")
    return [Finding(0, fault, fix, check="draft", blocking=True)] if fault else []


def _run(check: Check, judging: Judging) -> list[Finding | Sequence[Finding]]:
    return [check.run(judging)]


def _attempt(
    checks: Mapping[str, Check], work: Callable[[], list[Finding | Sequence[Finding]]]
) -> dict[str, list[Finding]]:
    """A check that breaks is unmeasured, and the others still run."""
    try:
        return {name: stamped(result, checks[name], name) for name, result in zip(checks, work(), strict=True)}
    except StoppedError:
        raise
    except (Exception, SystemExit) as error:
        return {name: [Finding(None, _describe(error), check=name)] for name in checks}


def _describe(error: BaseException) -> str:
    return redact(str(error) if isinstance(error, ModelError) else f"It raised {describe(error)}")

"""A skill's checks together."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from datetime import date
from functools import cached_property, partial
from typing import Any, Literal

from pydantic import Field, field_validator

from burnish.errors import InputError, ModelError, StoppedError, Unmeasured
from burnish.files.cases import as_case, parse_case
from burnish.files.settings import Settings, validate
from burnish.judges.asking import ModelCheck, room_of, sit, sittings, worst_case
from burnish.judges.ballots import Poll
from burnish.judges.check import Check, Judging
from burnish.judges.kinds import AnyCheck
from burnish.judges.safety import Leaks
from burnish.judges.verdicts import ReviewPolicy, decide, is_settled, masked, stamped
from burnish.ledger.redaction import redact
from burnish.models import Caller, Model, Operation
from burnish.records import Case, Draft, Finding, Usage, Verdict, to_json
from burnish.records.codec import strings_in

BYTES_PER_TOKEN = 6
"""A generous size for a draft that is not yet written."""
Purpose = Literal["gate", "measure", "search"]
"""The gate lacks `expected`, and may skip checks. The others run them all, and the search takes fewer votes."""


class JudgeSettings(Settings):
    threshold: float = Field(0.7, ge=0, le=1)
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
        threshold: float = 0.7,
        model: Any = None,
        output: str | None = None,
        prepare: Callable[[Case], Mapping[str, Any]] | None = None,
        cascade: bool = True,
        review: ReviewPolicy | Mapping[str, Any] | None = None,
        clock: Callable[[], date] = date.today,
    ) -> None:
        given = {"checks": checks, "threshold": threshold, "cascade": cascade, "review": review or {}}
        settings = validate(JudgeSettings, given, lambda _: "Judge")
        self.threshold, self.review, self.output = settings.threshold, settings.review, output
        self._cascade, self._prepare, self._clock = settings.cascade, prepare, clock
        listed = model if isinstance(model, list | tuple) else [] if model is None else [model]
        self._panel = [one if isinstance(one, Model) else Model.of("judge", one) for one in listed]
        self.checks: dict[str, Check] = {}
        seen: Counter[str] = Counter()
        for check in (part for whole in settings.checks for part in whole.parts()):
            seen[check.label] += 1
            self.checks[check.label + (f"-{seen[check.label]}" if seen[check.label] > 1 else "")] = check

    def __deepcopy__(self, memo: object) -> "Judge":
        return self  # DSPy copies programs freely, and a judge's model holds locks and connections

    def with_checks(self, checks: Mapping[str, Check]) -> "Judge":
        other = copy(self)
        other.checks = dict(checks)
        vars(other).pop("wording", None)
        return other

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

    def __call__(self, case: Case | str | Mapping[str, Any], output: str) -> Verdict:
        return self.judge(as_case(case, "The case"), Draft(output), Operation().at("judge"))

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
        panel = self.panel
        try:
            judging = self._judging(replace(case, expected=None) if purpose == "gate" else case, draft)
        except Exception as error:
            return Verdict.unmeasured("prepare", _describe(error))
        found = {"draft": _faults_of(judging)}
        waiting: dict[str, ModelCheck] = {}
        for name, check in self.checks.items() if draft.output.strip() else ():
            missing = check.missing_field(judging.case, draft)
            if (purpose == "gate" and check.offline) or (missing and check.optional):
                continue
            if missing:
                found[name] = [Finding(None, f"The case has no '{missing}'.", check=name)]
            elif isinstance(check, ModelCheck):
                waiting[name] = check
            else:
                found |= _attempt({name: check}, partial(_run, check, judging))
        for names in sittings(waiting, judging, panel) if waiting else ():
            so_far = [finding for findings in found.values() for finding in findings]
            if (
                purpose == "gate"
                and self._cascade
                and is_settled(so_far, [*waiting.values()], self.threshold, self.review)
            ):
                break
            sitting = {name: waiting.pop(name) for name in names}
            rule = sitting[names[0]].rule_for(len(panel), searching=purpose == "search")
            poll = Poll(panel, rule, caller.at(names[0]), judging.case.text, draft.output)
            found |= _attempt(sitting, partial(sit, list(sitting.values()), judging, poll))
        findings = tuple(finding for name in dict.fromkeys(["draft", *self.checks]) for finding in found.get(name, ()))
        if any(isinstance(self.checks.get(name), Leaks) and not own[0].passed for name, own in found.items() if own):
            findings = tuple(map(masked, findings))
        verdict = Verdict("fail", 0.0, findings) if _faults_of(judging) else decide(findings, self.threshold)
        return replace(verdict, skipped=tuple(waiting))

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
        missing = {name: check.missing_field(case) for name, check in (checks or self.checks).items()}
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

    def worst_case(self, case: Case, draft_tokens: int) -> Usage:
        if not (panel := self.panel):
            return Usage()
        judging = self._judging(case, Draft("Any."))
        asked = [c for c in self.checks.values() if isinstance(c, ModelCheck) and not c.missing_field(judging.case)]
        return sum((worst_case(check, judging, draft_tokens * BYTES_PER_TOKEN, panel) for check in asked), Usage())

    @cached_property
    def wording(self) -> str:
        """All that the user wrote in the checks' settings. Their fixes quote it."""
        return "\n".join(strings_in(to_json(self.describe())))

    def describe(self) -> dict[str, Any]:
        return {"threshold": self.threshold, "checks": [check.describe() for check in self.checks.values()]}

    def _judging(self, case: Case, draft: Draft) -> Judging:
        """With the derived fields. A field that the case already has is kept."""
        if derived := self._prepare and {k: value for k, value in self._prepare(case).items() if k not in case}:
            extra = parse_case(derived, "prepare", needs_input=False)
            case = replace(case, sources=case.sources or extra.sources, fields=case.fields | extra.fields)
        today = date.fromisoformat(str(case["today"])[:10]) if "today" in case else self._clock()
        return Judging(case, draft, today, room_of(panel) if (panel := self.panel) else 0)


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
    return redact(str(error) if isinstance(error, ModelError) else f"It raised {type(error).__name__}: {error}")

"""A skill's checks together."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import date
from functools import cached_property
from typing import Any

from pydantic import Field, field_validator

from burnish.errors import InputError, ModelError, StoppedError, Unmeasured
from burnish.files.cases import as_case, parse_case
from burnish.files.settings import Settings, validate
from burnish.judges.check import Check, Judging
from burnish.judges.kinds import AnyCheck
from burnish.ledger.redaction import redact
from burnish.models import Caller, Model, Operation
from burnish.records import Case, Draft, Finding, Usage, Verdict, to_json
from burnish.records.codec import strings_in

BYTES_PER_TOKEN = 6
"""A generous size for a draft that is not yet written."""


class JudgeSettings(Settings):
    threshold: float = Field(0.7, ge=0, le=1)
    checks: tuple[AnyCheck, ...] = Field(min_length=1)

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

    `model` answers rubric checks: a name, a mapping as in `burnish.yaml`, or a `dspy.LM`. It defaults to the LM
    that DSPy is configured with. `output` names the field to judge when a DSPy prediction has several
    texts. `prepare(case)` returns fields that it derives from the input.
    """

    def __init__(
        self,
        checks: Sequence[Check | Mapping[str, Any] | Callable[..., Any]],
        *,
        threshold: float = 0.7,
        model: Any = None,
        output: str | None = None,
        prepare: Callable[[Case], Mapping[str, Any]] | None = None,
        clock: Callable[[], date] = date.today,
    ) -> None:
        settings = validate(JudgeSettings, {"checks": checks, "threshold": threshold}, lambda _: "Judge")
        self.checks = settings.checks
        self.threshold = settings.threshold
        self.output = output
        self._prepare = prepare
        self._clock = clock
        self._model = model if model is None or isinstance(model, Model) else Model.of("judge", model)
        seen: Counter[str] = Counter()
        self._names = []
        for check in self.checks:
            seen[check.label] += 1
            self._names.append(check.label + (f"-{seen[check.label]}" if seen[check.label] > 1 else ""))

    def __deepcopy__(self, memo: object) -> "Judge":
        return self  # DSPy copies programs freely, and a judge's model holds locks and connections

    @property
    def model(self) -> Model | None:
        """None when no check needs one."""
        if not any(check.uses_model for check in self.checks):
            return None
        if self._model is None:
            import dspy

            if dspy.settings.lm is None:
                raise InputError("A rubric needs a model: pass Judge(..., model=...), or call dspy.configure(lm=...).")
            self._model = Model.of("judge", dspy.settings.lm)
        return self._model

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

    def judge(self, case: Case, draft: Draft, caller: Caller, *, online: bool = False) -> Verdict:
        """`online` leaves out the checks that need `expected`, and hides it from the rest."""
        if not draft.output.strip():
            fault = Finding(0, draft.fault or "It is empty.", "Always give an answer.", check="draft", blocking=True)
            return Verdict("fail", 0.0, (fault,))
        model = self.model
        try:
            case = self.prepared(replace(case, expected=None) if online else case)
            today = date.fromisoformat(str(case["today"])[:10]) if "today" in case else self._clock()
        except Exception as error:
            return Verdict.unmeasured("prepare", _describe(error))
        findings = []
        for name, check in zip(self._names, self.checks, strict=True):
            missing = check.missing_field(case)
            if (online and check.offline) or (missing and check.optional):
                continue
            if missing:
                findings.append(Finding(None, f"The case has no '{missing}'.", check=name))
            else:
                findings.extend(_run(check, name, Judging(case, draft, caller.at(name), model, today)))
        if draft.fault:
            return Verdict("fail", 0.0, (Finding(0, draft.fault, check="draft", blocking=True), *findings))
        return decide(findings, self.threshold)

    def prepared(self, case: Case) -> Case:
        """With the derived fields. A field that the case already has is kept."""
        if self._prepare is None:
            return case
        derived = {name: value for name, value in self._prepare(case).items() if name not in case}
        if not derived:
            return case
        extra = parse_case(derived, "prepare", needs_input=False)
        return replace(case, sources=case.sources or extra.sources, fields=case.fields | extra.fields)

    def obstacle(self, case: Case) -> str | None:
        """Why no draft for this case could be measured."""
        try:
            case = self.prepared(case)
        except Exception as error:
            return f"`prepare` failed on it. {_describe(error)}"
        for name, check in zip(self._names, self.checks, strict=True):
            if not check.optional and (missing := check.missing_field(case)):
                return f"the check '{name}' needs its '{missing}'. Add that field, or mark the check `optional: true`."
        return None if any(not check.missing_field(case) for check in self.checks) else "no check applies to it."

    def is_stock_fix(self, finding: Finding) -> bool:
        """Whether the fix was worded from the settings alone, and so holds nothing from a case."""
        named = zip(self._names, self.checks, strict=True)
        owner = next((check for name, check in named if f"{finding.check}.".startswith(f"{name}.")), None)
        return owner is not None and (owner.fix is not None or not owner.fix_may_quote_case)

    def require_online(self, place: object) -> None:
        if not any(check.weight or check.blocking for check in self.checks if not check.offline):
            raise InputError(f"{place}: the gate needs a check that does not use `expected`, which production lacks.")

    def worst_case(self, case: Case, draft_tokens: int) -> Usage:
        if (model := self.model) is None:
            return Usage()
        case, size = self.prepared(case), draft_tokens * BYTES_PER_TOKEN
        return sum((check.worst_case(case, size, model) for check in self.checks), Usage())

    @cached_property
    def wording(self) -> str:
        """All that the user wrote in the checks' settings. Their fixes quote it."""
        return "\n".join(strings_in(to_json(self.describe())))

    def describe(self) -> dict[str, Any]:
        return {"threshold": self.threshold, "checks": [check.describe() for check in self.checks]}


def decide(findings: Sequence[Finding], threshold: float) -> Verdict:
    if not any(finding.weight or finding.blocking for finding in findings):
        return Verdict.unmeasured("judge", "No check that counts applies to this case.")
    points = [finding.weight * finding.score for finding in findings if finding.score is not None]
    if len(points) < len(findings):
        return Verdict("unmeasured", None, tuple(findings))
    if any(finding.blocking and not finding.passed for finding in findings):
        return Verdict("fail", 0.0, tuple(findings))
    weight = sum(finding.weight for finding in findings)
    score = round(sum(points) / weight, 12) if weight else 1.0  # so that 0.1 + 0.6 reaches a threshold of 0.7
    return Verdict("pass" if score >= threshold else "fail", score, tuple(findings))


def _run(check: Check, name: str, judging: Judging) -> list[Finding]:
    try:
        result = check.run(judging)
        findings = [result] if isinstance(result, Finding) else list(result)
        total = sum(finding.weight for finding in findings)
        return [_stamp(finding, check, name, finding.weight / total) for finding in findings]
    except StoppedError:
        raise
    except (Exception, SystemExit) as error:
        return [Finding(None, _describe(error), check=name)]


def _stamp(finding: Finding, check: Check, name: str, share: float) -> Finding:
    score = None if finding.score is None else float(finding.score)
    if score is not None and not 0 <= score <= 1:  # NaN fails this too
        raise ValueError(f"the score must be from 0 to 1, and is {score}")
    return Finding(
        score,
        redact(finding.feedback),
        redact(check.fix or finding.fix) if score is not None and score < 1 else "",
        check.dimension if finding.dimension == Finding.dimension else finding.dimension,
        finding.step,
        f"{name}.{finding.check}" if finding.check else name,
        check.weight * share,
        passed=score is not None and score >= check.min_score,
        blocking=check.blocking or finding.blocking,
        flags=finding.flags,
    )


def _describe(error: BaseException) -> str:
    return redact(str(error) if isinstance(error, ModelError) else f"It raised {type(error).__name__}: {error}")

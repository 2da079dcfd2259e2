"""What people said of drafts: in a file, or by reviewing them."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from math import isfinite
from os import PathLike
from typing import Any

from burnish.errors import InputError
from burnish.experiments.dataset import production_case
from burnish.files.cases import output_rows
from burnish.files.spellings import as_numbers
from burnish.ledger import Ledger
from burnish.records import Case, Draft, digest, to_json

_WORDS = {
    **dict.fromkeys(["pass", "good", "yes", "true", "1", "1.0", "1,0", "approved", "ok", "통과", "합격"], True),
    **dict.fromkeys(["fail", "bad", "no", "false", "0", "0.0", "0,0", "rejected", "edited", "실패", "불합격"], False),
}
_ABOUT = ("label", "note", "weight", "gate", "fault")
_DOUBTS = ("borderline", "split_vote")
Rows = str | PathLike[str] | Iterable[Mapping[str, Any]]


@dataclass(frozen=True)
class Label:
    case: Case
    draft: Draft
    good: bool
    by_check: dict[str, bool] = field(default_factory=dict)
    """Where people judged one check's concern apart. Any other check is held to `good`."""
    note: str = ""
    weight: float = 1
    """How many drafts this one stands for."""
    gate: str = ""
    """For a review, `shipped` or why the draft was held."""

    @property
    def group(self) -> str:
        """Drafts for one input are alike, so they count as one and stay on one side of any split."""
        return self.case.group or (self.case.key if self.case.text else digest(self.draft.output))

    def as_row(self) -> dict[str, Any]:
        row = self.case.fields | {name: getattr(self.case, name) for name in ("id", "input", "sources", "group")}
        row |= {"output": self.draft.output, "fault": self.draft.fault, "label": "pass" if self.good else "fail"}
        row |= {"trajectory": self.draft.steps} if self.draft.steps else {}
        return dict(to_json(row | {"note": self.note, "weight": self.weight, "gate": self.gate}))


def read_labels(given: Rows) -> list[Label]:
    labels, rows = [], output_rows(given)
    weights = as_numbers([(place, case.get("weight", 1)) for place, case, _ in rows])
    for (place, case, draft), weight in zip(rows, weights, strict=True):
        if case.get("label", "") == "":
            raise InputError(f"{place}: the row has no 'label'. Give it pass or fail.")
        named = [name for name in case.fields if name.casefold().startswith("label:") and name in case]
        # No check may read the answer.
        kept = {name: value for name, value in case.fields.items() if name.casefold().partition(":")[0] not in _ABOUT}
        labels.append(
            Label(
                replace(case, fields=kept),
                replace(draft, fault=str(case.get("fault", "")) or None),
                _truth(case["label"], place),
                {name.partition(":")[2].strip(): _truth(case[name], place) for name in named},
                str(case.get("note", "")),
                _weight(weight, case.get("weight"), place),
                str(case.get("gate", "")),
            )
        )
    return labels


def review_labels(ledger: Ledger, skill: str) -> list[Label]:
    """An approved draft is good; an edited or rejected one is bad.

    People see few of the drafts that pass, and none of the failures that a retry replaced. So each label stands for
    its share of the first drafts that got the same verdict.
    """
    decided = [r for r in ledger.traces.reviews(skill=skill, pending=False) if r.trace.last_draft]
    seen, firsts = Counter(review.trace.reason for review in decided), ledger.tallies.first_verdicts(skill)
    every = {reason: firsts["pass"] * share for reason, share in _ends_of_passes(ledger, skill).items()}
    every |= {"failed": firsts["fail"], "unmeasured": firsts["unmeasured"]}
    return [
        Label(
            production_case(trace := review.trace),
            next(attempt.draft for attempt in reversed(trace.attempts) if attempt.draft.output.strip()),
            review.state == "approved",
            note=review.note or "",
            weight=max(every[trace.reason], 1) / seen[trace.reason],
            gate=trace.reason or "shipped",
        )
        for review in decided
    ]


def _ends_of_passes(ledger: Ledger, skill: str) -> dict[str | None, float]:
    """The share that shipped, and that was held for each doubt. Pruning spares reviewed traces, so counting traces
    would understate those that shipped."""
    passes = Counter[str]()
    for (course, status), count in ledger.tallies.endings(skill).items():
        passes[status] += count * course.endswith("p")
    shipped, reasons = passes["shipped"] / max(1, passes.total()), ledger.traces.reasons(skill)
    doubted = max(1, sum(reasons[doubt] for doubt in _DOUBTS))
    return {None: shipped, **{doubt: (1 - shipped) * reasons[doubt] / doubted for doubt in _DOUBTS}}


def blind_spot(sides: Collection[str]) -> str | None:
    """Reviews from one side of the gate alone would show a recall of 1, or of 0."""
    if "" not in sides and "shipped" not in sides:
        return "No shipped output has been reviewed, so the judge's misses are unknown. Set `review.sample`."
    if "" not in sides and "failed" not in sides:
        return "No failed draft has been reviewed, so what the judge catches is unknown. Decide some held outputs."
    return None


def _truth(value: object, place: str) -> bool:
    if (word := str(value).strip().casefold()) not in _WORDS:
        raise InputError(f"{place}: '{value}' is not a label. Write pass or fail.")
    return _WORDS[word]


def _weight(weight: float | None, value: object, place: str) -> float:
    if weight is not None and isfinite(weight) and weight > 0:
        return weight
    raise InputError(f"{place}: the 'weight' must be a number above 0, and is '{value}'.")

"""What people said of drafts: in a file, or by reviewing them."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from math import isfinite
from os import PathLike
from typing import Any

from burnish.errors import InputError
from burnish.experiments.dataset import production_case
from burnish.files.cases import output_rows
from burnish.ledger import Ledger
from burnish.records import Case, digest, to_json

_WORDS = {
    **dict.fromkeys(["pass", "good", "yes", "true", "1", "1.0", "approved", "ok", "통과", "합격"], True),
    **dict.fromkeys(["fail", "bad", "no", "false", "0", "0.0", "rejected", "edited", "실패", "불합격"], False),
}
Rows = str | PathLike[str] | Iterable[Mapping[str, Any]]


@dataclass(frozen=True)
class Label:
    case: Case
    output: str
    good: bool
    by_check: dict[str, bool] = field(default_factory=dict)
    """Where people judged one check's concern apart. Any other check is held to `good`."""
    note: str = ""
    weight: float = 1
    """How many drafts this one stands for."""

    @property
    def group(self) -> str:
        """Drafts for one input are alike, so they count as one and stay on one side of any split."""
        return self.case.group or (self.case.key if self.case.text else digest(self.output))

    def as_row(self) -> dict[str, Any]:
        known = {name: getattr(self.case, name) for name in ("id", "input", "sources", "group")}
        said = {
            "output": self.output,
            "label": "pass" if self.good else "fail",
            "note": self.note,
            "weight": self.weight,
        }
        return dict(to_json(self.case.fields | known | said))


def read_labels(given: Rows) -> list[Label]:
    labels = []
    for place, case, output in output_rows(given):
        named = {name: name.casefold() for name in case.fields}
        by_check = {
            n[6:].strip(): _truth(case.fields[n], place) for n in named if named[n].startswith("label:") and n in case
        }
        if case.get("label", "") == "":
            raise InputError(f"{place}: the row has no 'label'. Give it pass or fail.")
        # No check may read the answer.
        kept = {
            n: case.fields[n] for n, word in named.items() if word.partition(":")[0] not in ("label", "note", "weight")
        }
        good, note = _truth(case["label"], place), str(case.get("note", ""))
        labels.append(
            Label(replace(case, fields=kept), output, good, by_check, note, _weight(case.get("weight", 1), place))
        )
    return labels


def review_labels(ledger: Ledger, skill: str) -> list[Label]:
    """An approved draft is good; an edited or rejected one is bad.

    People see every held draft but few shipped ones, so each label stands for its share of those of its kind.
    """
    decided = [review for review in ledger.traces.reviews(skill=skill) if review.state != "pending"]
    decided = [review for review in decided if review.trace.last_draft]
    seen, every = Counter(review.trace.status for review in decided), ledger.traces.statuses(skill)
    return [
        Label(
            production_case(review.trace),
            review.trace.last_draft,
            review.state == "approved",
            note=review.note or "",
            weight=every[review.trace.status] / seen[review.trace.status],
        )
        for review in decided
    ]


def _truth(value: object, place: str) -> bool:
    if (word := str(value).strip().casefold()) not in _WORDS:
        raise InputError(f"{place}: '{value}' is not a label. Write pass or fail.")
    return _WORDS[word]


def _weight(value: Any, place: str) -> float:
    try:
        if isfinite(weight := float(value)) and weight > 0:
            return weight
    except (TypeError, ValueError):
        pass
    raise InputError(f"{place}: the 'weight' must be a number above 0, and is '{value}'.")

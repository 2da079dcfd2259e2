"""A comparison's files: the HTML report, and its tables as CSV."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from os import PathLike
from pathlib import Path

from burnish.errors import InputError
from burnish.experiments.comparison.results import Comparison, ScoreCell
from burnish.experiments.comparison.summary import Record
from burnish.files.atomic import write_atomically
from burnish.files.tables import as_csv
from burnish.pages import render
from burnish.pages.axes import Axis
from burnish.records import Usage

_OWN = ("test", "pass_rate", "measured", "total", "length", "demos", "candidate")
_SEARCH = ("validation", "rollouts", "seconds", "resumed", "refused")


@dataclass(frozen=True)
class Outputs:
    report: Path | None = None
    csv: Path | None = None
    scores_csv: Path | None = None

    @classmethod
    def checked(cls, *places: str | PathLike[str] | None) -> Outputs:
        """A file that could not be written is refused now, and not after hours of rollouts."""
        paths = [None if place is None else Path(place).expanduser().resolve() for place in places]
        for path in filter(None, paths):
            folder = next(parent for parent in (*path.parents, path) if parent.exists())
            if (path.exists() and not path.is_file()) or not folder.is_dir() or not os.access(folder, os.W_OK):
                raise InputError(f"{path}: a file cannot be written there.")
            if paths.count(path) > 1:
                raise InputError(f"{path} is named for two outputs. Give each its own file.")
        return cls(*paths)

    def write(self, record: Record, state_folder: Path) -> Comparison:
        comparison = record.summary()
        report = self.report or state_folder / "reports" / f"{comparison.run}.html"
        _write(report, page_of(comparison))
        if self.csv:
            _write(self.csv, as_csv(list(_results(comparison))))
        if self.scores_csv:
            rows = [{"arm": run.optimizer, "seed": run.seed, **vars(cell)} for run, cell in record.score_table()]
            _write(self.scores_csv, as_csv(rows, ["arm", "seed", *(field.name for field in fields(ScoreCell))]))
        return replace(comparison, report_path=str(report))


def page_of(comparison: Comparison, **around: object) -> str:
    arms = comparison.arms.values()
    runs = [run for arm in arms for run in arm.runs]
    scores = [
        *(end for row in (comparison.live, *arms) for end in row.interval or ()),
        *(score for run in runs for score in (run.test, run.validation)),
        *(point.estimate for run in runs for point in run.curve),
    ]
    return render(
        "comparison.html",
        comparison=comparison,
        scores=Axis.covering(scores),
        differences=Axis.covering([0, *(end for arm in arms if arm.difference for end in arm.difference.interval)]),
        tokens=Axis.covering([0, *(run.spent.tokens for run in runs)], 1),
        rollouts=Axis.covering([0, comparison.budget], 1),
        **around,
    )


def _results(comparison: Comparison) -> Iterator[dict[str, object]]:
    for name, arm in comparison.arms.items():
        for run in arm.runs:
            yield {
                "arm": name,
                "seed": run.seed,
                **{column: getattr(run, column) for column in (*_OWN, *_SEARCH)},
                "cost": run.spent.cost,
                "tokens": run.spent.tokens,
                **{f"tokens_{role}": run.usage.get(role, Usage()).tokens for role in comparison.roles},
            }
    yield {"arm": "live", **{column: getattr(comparison.live, column) for column in _OWN}}


def _write(path: Path, text: str) -> None:
    write_atomically(path, text.encode(errors="backslashreplace"))

"""Other tools' records as traces. They have version 0, and no place in the review queue."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from burnish.errors import InputError, suggestion
from burnish.ledger import Ledger
from burnish.records import Trace
from burnish.traces.importers import tau_bench
from burnish.traces.importers.sources import NothingToImport, home_of

__all__ = ["Imported", "NothingToImport", "home_of", "import_traces"]

BATCH = 200
REPEATED = "it was imported before"

FORMATS: dict[str, Callable[[Path, str], Iterator[Trace | str]]] = {"tau-bench": tau_bench.read}
"""Each yields a file's traces for a skill or, in place of one, why it is skipped."""


@dataclass(frozen=True)
class Imported:
    skill: str
    imported: int
    skipped: int
    reasons: dict[str, int]


def import_traces(ledger: Ledger, path: Path, skill: str, format: str | None) -> Imported:
    """A folder stands for the JSON files in it. Nothing is added twice, so a stopped import can be run again."""
    if (name := (format or "tau-bench").lower().replace("_", "-")) not in FORMATS:
        raise InputError(f"'{format}' is not a format. {suggestion(name, FORMATS)}")
    if not skill.strip():
        raise InputError("Name the skill that the traces belong to.")
    files = (
        sorted(file for file in path.iterdir() if file.suffix.lower() in (".json", ".jsonl") and file.name[0] != ".")
        if path.is_dir()
        else [path]
    )
    if not files:
        raise InputError(f"{path}: the folder has no JSON file.")
    imported, reasons = 0, Counter[str]()
    for file in files:
        found = FORMATS[name](file, skill)
        try:
            while batch := list(islice(found, BATCH)):
                traces = [item for item in batch if isinstance(item, Trace)]
                imported += (added := ledger.imports.merge(traces, {t.id: t.id for t in traces})[0])
                reasons += Counter(item for item in batch if isinstance(item, str)) + Counter(
                    {REPEATED: len(traces) - added}
                )
        except InputError as error:
            if imported:
                error.add_note(f"The {imported:,} traces before that were imported, and will not be added twice.")
            raise
    return Imported(skill, imported, reasons.total(), dict(reasons))

"""Cases from rows, whether those came from a file, the command line or Python."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import date
from os import PathLike
from typing import Any

from pydantic import ValidationError

from burnish.errors import InputError, suggestion
from burnish.files.adk import is_adk_file, read_adk_rows
from burnish.files.conversations import tidy_fields
from burnish.files.layout import DataFile, DateOrder, folded, how_to_set
from burnish.files.rows import TABLES, Cell, read_rows
from burnish.files.spellings import as_day, as_source_date
from burnish.files.text import MAX_DEPTH, TOO_DEEP
from burnish.files.trajectories import read_steps
from burnish.records import Case, Draft, from_json, to_json
from burnish.records.cases import ANSWERS
from burnish.records.codec import as_text
from burnish.records.steps import last_reply

CaseLike = Case | str | Mapping[str, Any] | list[Any]
"""A case, a text, a row, or a conversation."""
MAX_CASE_BYTES = 4_000_000
_KNOWN = ("input", "id", "expected", "sources", "split", "group", "pinned")
_READ_BY_US = ("today", "tool_results", "user_turns", "simulated_user", "generated_by", *ANSWERS)
_TURNS = re.compile(r'\s*\[\s*\{\s*"(role|content)"')
_SPLITS = {"train": "train", "val": "val", "validation": "val", "dev": "val", "test": "test"}
_SHAPES = {
    "input": 'a text, or a list of {"role": "user" or "assistant", "content": ...}',
    "sources": 'a list of texts, or of {"text": ..., "date": ...}',
    "pinned": "true or false",
}


def read_cases(*paths: str | PathLike[str]) -> list[Case]:
    cases = []
    named: dict[str, Case] = {}
    for file in map(DataFile, paths):
        rows = read_adk_rows(file) if is_adk_file(file.path) else read_rows(file, column="input")
        if not any(folded(name) in ("input", "user_turns", "user turns") for _, row in rows for name in row):
            raise InputError(
                f"{rows[0][0]}: the case has no 'input', or it is empty. "
                f"If it has another name, give that in {how_to_set('columns')}."
            )
        for place, row in rows:
            case = parse_case(row, place, dates=file.layout.dates)
            if named.setdefault(case.id, case).content_digest != case.content_digest:
                raise InputError(f"{place}: the id '{case.id}' is already used by another case.")
            cases.append(case)
    return cases


def output_rows(given: str | PathLike[str] | Iterable[Mapping[str, Any]]) -> list[tuple[str, Case, Draft]]:
    """From a file or from rows. Each place, case and draft. The `output` may be empty, and the `input` absent."""
    is_table, dates = False, None
    if isinstance(given, str | PathLike):
        file = DataFile(given)
        rows, is_table, dates = read_rows(file, column="output"), file.path.suffix.lower() in TABLES, file.layout.dates
    else:
        rows = [(f"Row {number}", dict(row)) for number, row in enumerate(given, 1)]
    pairs = []
    for place, row in rows:
        output, given = (_take(row, name) for name in ("output", "trajectory"))
        steps = () if given is None else read_steps(given.structured() if isinstance(given, Cell) else given, place)
        if output is None and not (is_table or steps):  # a table's empty cell is an empty output
            raise InputError(f"{place}: the row has no 'output'.")
        draft = Draft(last_reply(steps) if output is None else as_text(output), steps)
        pairs.append((place, parse_case(row, place, needs_input=False, dates=dates), draft))
    return pairs


def _take(row: dict[str, Any], word: str) -> Any:
    return row.pop(next((name for name in row if name.strip().casefold() == word), word), None)


def as_cases(given: str | PathLike[str] | Iterable[CaseLike]) -> list[Case]:
    if isinstance(given, str | PathLike):
        return read_cases(given)
    return [as_case(case, f"Case {number}") for number, case in enumerate(given, 1)]


def as_case(given: CaseLike, place: str, fields: Mapping[str, Any] | None = None) -> Case:
    if isinstance(given, Case):
        given = {**given.fields, **{name: getattr(given, name) for name in _KNOWN}}
    return parse_case({**(given if isinstance(given, Mapping) else {"input": given}), **(fields or {})}, place)


def parse_case(row: Mapping[str, Any], place: str, *, needs_input: bool = True, dates: DateOrder | None = None) -> Case:
    known: dict[str, Any] = {}
    fields: dict[str, Any] = {}
    for name, value in row.items():
        word = folded(name).replace(" ", "_")
        if word in known or (word in _READ_BY_US and word in fields):
            raise InputError(f"{place}: '{word}' is given twice.")
        if word not in _KNOWN:
            key = word if word in _READ_BY_US else name.strip()
            fields[key] = value.structured() if isinstance(value, Cell) else value
        elif value is not None and value != "":
            known[word] = value
    _refuse_depth(fields, place)
    if fields.get("today") in (None, ""):
        fields.pop("today", None)
    else:
        fields["today"] = as_day(fields["today"], dates, f"{place}, 'today'")
    fields = tidy_fields(fields, place)
    if (turns := fields.get("user_turns")) and known.setdefault("input", turns[0]["input"]) != turns[0]["input"]:
        raise InputError(f"{place}: 'user_turns' holds every turn, so its first must be the same as the 'input'.")
    if twice := [name for name in ANSWERS if name in known | fields and any(name in turn for turn in turns or ())]:
        raise InputError(f"{place}: give '{twice[0]}' either for the whole case or for its turns.")
    if needs_input and not (str(known.get("input", "")).strip() and known["input"] not in ([], ())):
        raise InputError(f"{place}: the case has no 'input', or it is empty.")
    known = {name: _tidy(name, value, place, dates) for name, value in known.items()}
    _refuse_depth(known, place)
    try:
        values = to_json({"input": "", **known, "fields": fields})
        size = len(json.dumps(values, ensure_ascii=False).encode())
        case = from_json(Case, values)
    except ValidationError as error:
        name = str(error.errors()[0]["loc"][0])
        raise InputError(f"{place}: '{name}' must be {_SHAPES.get(name, 'a text')}.") from None
    except ValueError as error:  # text that is not Unicode
        raise InputError(f"{place}: the case cannot be stored as JSON ({error}).") from None
    if size > MAX_CASE_BYTES:
        raise InputError(f"{place}: the case has {size:,} bytes, and the limit is {MAX_CASE_BYTES:,}.")
    if case.turns[-1].role != "user" or (needs_input and not all(turn.content.strip() for turn in case.turns)):
        raise InputError(f"{place}: a conversation must end with the user's turn, and have no empty turn.")
    return case if case.id else replace(case, id=case.content_digest[:12])


def _refuse_depth(values: dict[str, Any], place: str) -> None:
    level: Iterable[Any] = [values]
    for _ in range(MAX_DEPTH):
        inside = (item for outer in level for item in (outer.values() if isinstance(outer, dict) else outer))
        if not (level := {id(item): item for item in inside if isinstance(item, dict | list | tuple)}.values()):
            return
    raise InputError(f"{place}: the case is {TOO_DEEP}")


def _source(given: Any, dates: DateOrder | None) -> Any:
    if not isinstance(given, dict):
        return {"text": str(given)} if isinstance(given, str) else given
    source = {folded(str(name)): value for name, value in given.items()}
    if isinstance(day := source.get("date"), str | int | date):
        source["date"] = as_source_date(day, dates) or None
    return source


def _tidy(name: str, value: Any, place: str, dates: DateOrder | None) -> Any:
    if name == "sources":
        value = value.structured() if isinstance(value, Cell) else value
        listed = value if isinstance(value, list | tuple) else [value]
        return [_source(source, dates) for source in listed]
    if isinstance(value, Cell) and (name == "expected" or (name == "input" and _TURNS.match(value))):
        return value.structured()
    if name == "split":
        if (word := str(value).strip().casefold()) not in _SPLITS:
            raise InputError(f"{place}: '{value}' is not a split. {suggestion(word, ['train', 'val', 'test'])}")
        return _SPLITS[word]
    return str(value) if name != "expected" and isinstance(value, int | float | Cell) else value

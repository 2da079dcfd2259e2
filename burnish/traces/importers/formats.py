"""The formats, and how a file's is told from its content."""

from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from burnish.errors import InputError, suggestion
from burnish.files.layout import Layout
from burnish.files.streams import Record
from burnish.traces.importers import autogen, chat, claude_code, hermes, langfuse, mlflow, otel, sharegpt, tau_bench
from burnish.traces.importers.conversations import Found, Log, Skipped
from burnish.traces.importers.hermes_store import is_database

SAMPLE = 500


class Format(NamedTuple):
    fits: Callable[[Record], bool]
    read: Callable[[Sequence[Log]], Found]
    """It gets all of the format's files, as one conversation may be spread over several."""


FORMATS = {
    "tau-bench": Format(tau_bench.fits, tau_bench.read),
    "hermes": Format(hermes.fits, hermes.read),
    "sharegpt": Format(sharegpt.fits, sharegpt.read),
    "claude-code": Format(claude_code.fits, claude_code.read),
    "autogen": Format(autogen.fits, autogen.read),
    "mlflow": Format(mlflow.fits, mlflow.read),
    "otel": Format(otel.fits, otel.read),
    "langfuse": Format(langfuse.fits, langfuse.read),
    "chat": Format(chat.fits, chat.read),
}
"""The first that fits is taken."""
_ALIASES = {"opentelemetry": "otel", "otlp": "otel", "claude": "claude-code", "csv": "chat", "jsonl": "chat"}


def sort_by_format(
    files: list[Path], given: str | None, layout: Layout, *, alone: bool
) -> tuple[dict[str, list[Log]], list[str]]:
    """With a reason for each file that is left out."""
    names = list(FORMATS)
    if given is not None:
        name = given.strip().lower().replace("_", "-")
        if (name := _ALIASES.get(name, name)) not in FORMATS:
            raise InputError(f"'{given}' is not a format. {suggestion(name, FORMATS)}")
        names = [name]
    logs: dict[str, list[Log]] = {}
    unread = []
    for path in files:
        log = Log(path, _is_header, layout, alone)
        if isinstance(found := _format_of(log, names), Skipped):
            unread.append(found.reason)
        elif found:
            logs.setdefault(found, []).append(log)
    return logs, unread


def _format_of(log: Log, names: list[str]) -> str | Skipped | None:
    """None for an empty file."""
    keys: list[str] = []
    unread = None
    if not is_database(log.path):
        for record in islice(log, SAMPLE):
            if isinstance(record, Skipped):
                unread = record
            elif name := next((name for name in names if FORMATS[name].fits(record)), None):
                return name
            else:
                keys = keys or list(record)
        if not keys:
            return unread
    elif "hermes" in names:
        return "hermes"
    if not log.alone:
        return Skipped("a file is in no known format" if names[1:] else "a file is in another format")
    if not names[1:]:
        raise InputError(
            f"{log.path}: this is not {names[0]}'s form. Leave out --format to have it told from the file."
        )
    raise InputError(
        f"{log.path}: the records are in none of the formats {', '.join(FORMATS)}. "
        "A plain chat needs `messages`, or `role` and `content`, or `input` and `output`."
    )


def _is_header(names: list[str]) -> bool:
    return any(format.fits(dict.fromkeys(names, "")) for format in FORMATS.values())

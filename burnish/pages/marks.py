"""A text cut into the passages that checks objected to, and the rest."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from burnish.records import Finding

MOST_MARKS = 200


def in_draft(text: str, findings: Sequence[Finding]) -> list[tuple[str, str]]:
    flags = (
        (finding, flag) for finding in findings for flag in finding.flags if flag.label not in ("missing", "stale")
    )
    return _cut(text, ((flag.text, f"{found.check}: {flag.reason or flag.label}") for found, flag in flags))


def in_source(text: str, findings: Sequence[Finding]) -> list[tuple[str, str]]:
    """What shows that the draft is wrong."""
    flags = (flag for finding in findings for flag in finding.flags if flag.label != "stale")
    return _cut(text, ((flag.evidence, flag.reason or flag.label) for flag in flags))


def _cut(text: str, marks: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
    """Each piece with why it is marked, or with nothing. Checks quote in NFC, and join broken lines."""
    text, spans = unicodedata.normalize("NFC", text), []
    for passage, why in list(dict.fromkeys(marks))[:MOST_MARKS]:
        if words := unicodedata.normalize("NFC", passage).split():
            pattern = r"(?<![A-Za-z0-9])" + r"\s+".join(map(re.escape, words)) + r"(?!(?<=[A-Za-z])[A-Za-z])"
            spans += [(*found.span(), why) for found in re.finditer(pattern, text, re.IGNORECASE)]
    pieces, at = [], 0
    for start, end, why in sorted(spans, key=lambda span: (span[0], -span[1])):
        if end > at:
            pieces += [(text[at:start], ""), (text[max(at, start) : end], why)]
            at = end
    return [piece for piece in (*pieces, (text[at:], "")) if piece[0]]

"""Secrets and personal data in a text."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from functools import cache

_B, _E = r"(?<![0-9A-Za-z.+-])", r"(?![0-9A-Za-z]|[.-]\d)"  # `\b` would fail before a Korean particle
_NOT_SECRETS = ("Public IP (ipv4)", "Artifactory Credentials")  # the second matches words such as APPLICATIONS


def _luhn(found: str) -> bool:
    digits = [int(digit) for digit in reversed(found) if digit.isdigit()]
    return sum(sum(divmod(digit * (1 + place % 2), 10)) for place, digit in enumerate(digits)) % 10 == 0


def _looks_random(found: str) -> bool:
    return bool(re.search(r"\d", found) and re.search("[A-Za-z]", found)) and len(set(found[-12:])) > 5


_PATTERNS: list[tuple[str, str, Callable[[str], bool]]] = [
    ("secret", r"\b(?:sk|xai|gsk|hf|github_pat)[-_][A-Za-z0-9_-]{20,}|\bAIza[0-9A-Za-z_-]{35}", _looks_random),
    ("secret", r"(?i)(?<=bearer )[A-Za-z0-9._~+/-]{20,}", _looks_random),
    ("secret", r"(?i)(?:password|passwd|secret|api[_ -]?key|비밀번호)[\"']? ?[:=] ?[\"']?([!-~]{8,})", _looks_random),
    ("email", r"(?<![A-Za-z0-9._%+-])[A-Za-z0-9._%+-]{1,64}@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)*\.[A-Za-z]{2,}", bool),
    ("national_id", rf"{_B}\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01]) ?- ?[1-8]\d{{6}}{_E}", bool),
    ("national_id", rf"{_B}(?!000|666|9)\d{{3}}-(?!00)\d\d-(?!0000)\d{{4}}{_E}", bool),
    ("card", rf"{_B}[2-6]\d{{3}}(?:(?:[ -]?\d{{4}}){{3}}|[ -]?\d{{6}}[ -]?\d{{5}}){_E}", _luhn),
    ("phone", rf"{_B}(?:01[016-9][ .-]?\d{{3,4}}[ .-]?\d{{4}}|0\d\d?[ .)-]\d{{3,4}}[ .-]\d{{4}}){_E}", bool),
    ("phone", rf"{_B}(?:1-)?(?:\([2-9]\d\d\) ?|[2-9]\d\d[.-])\d{{3}}[.-]\d{{4}}{_E}", bool),
    ("phone", rf"{_B}\+[1-9](?:[ ()-]{{0,2}}\d){{9,14}}{_E}", bool),
]


def find_leaks(text: str) -> Iterator[tuple[str, str]]:
    """Each kind found, with its text."""
    text = unicodedata.normalize("NFKC", text)
    for kind, pattern, confirm in _all_patterns():
        for match in pattern.finditer(text):
            if confirm(match[1] if kind == "secret" and confirm is not bool and match.lastindex else match[0]):
                yield kind, match[0]


@cache
def _all_patterns() -> list[tuple[str, re.Pattern[str], Callable[[str], bool]]]:
    """Only the patterns of detect-secrets are used. Its scanners would send a find to its provider, to verify it."""
    from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class

    by_name: dict[str, type] = get_mapping_from_secret_type_to_class()
    plugins = [plugin for name, plugin in by_name.items() if name not in _NOT_SECRETS]
    known = [("secret", pattern, bool) for plugin in plugins for pattern in getattr(plugin, "denylist", ())]
    return [*known, *((kind, re.compile(pattern), confirm) for kind, pattern, confirm in _PATTERNS)]

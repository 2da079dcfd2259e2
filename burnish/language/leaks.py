"""Secrets and personal data in a text."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from functools import cache

_B, _E = r"(?<![0-9A-Za-z+])(?<![0-9][.-])", r"(?![0-9A-Za-z]|[.-]\d)"  # `\b` would fail beside a Korean particle
_PLAIN = str.maketrans(dict.fromkeys("‐‑‒–—−", "-") | dict.fromkeys("*`"))
_BORN = r"\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])"
_NAMED = r"(?i)(?:password|passwd|passcode|secret|(?:api|access)[_ -]?(?:key|token)|비밀번호|암호)"
_NO_ONE = re.compile(r"(?i)^git@|@(.+\.)?example\.(com|org|net)$|\.(example|invalid|test|png|jpe?g|gif|svg|webp)$")
_NOT_SECRETS = ("Public IP (ipv4)", "Artifactory Credentials")  # the second matches words such as APPLICATIONS


def _luhn(found: str) -> bool:
    digits = [int(digit) for digit in reversed(found) if digit.isdigit()]
    return sum(sum(divmod(digit * (1 + place % 2), 10)) for place, digit in enumerate(digits)) % 10 == 0


def _looks_random(found: str) -> bool:
    is_code = re.match(r"[$<{]|[A-Za-z_][\w.]*[(\[]|[A-Z][A-Z0-9]*_[A-Z0-9_]+$|https?:", found)
    return bool(re.search(r"\d", found) and re.search("[A-Za-z]", found)) and len(set(found)) > 5 and not is_code


_PATTERNS: list[tuple[str, str, Callable[[str], bool]]] = [
    ("secret", rf"{_B}(?:(?:sk|xai|gsk|hf|github_pat)[-_][A-Za-z0-9_-]{{20,}}|AIza[0-9A-Za-z_-]{{35}})", _looks_random),
    ("secret", r"(?i)(?<=bearer )[A-Za-z0-9._~+/-]{20,}", _looks_random),
    ("secret", rf"{_NAMED}[\"']?(?: ?[:=]| is:?|[은는]) ?[\"']?(?P<value>[!-~]{{8,}})", _looks_random),
    (
        "email",
        r"(?<![A-Za-z0-9._%+-])[A-Za-z0-9._%+-]{1,64}@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)*\.[A-Za-z]{2,}",
        lambda found: not _NO_ONE.search(found),
    ),
    ("national_id", rf"{_B}{_BORN}(?: ?- ?[1-8]|[1-4])\d{{6}}{_E}", bool),
    ("national_id", rf"{_B}(?!000|666|9)\d{{3}}-(?!00)\d\d-(?!0000)\d{{4}}{_E}", bool),
    ("card", rf"{_B}[2-6]\d{{3}}(?:(?:[ -]?\d{{4}}){{3}}|[ -]?\d{{6}}[ -]?\d{{5}}){_E}", _luhn),
    ("phone", rf"{_B}(?:01[016-9][ .-]?\d{{3,4}}[ .-]?\d{{4}}|0\d\d?[ .)-]\d{{3,4}}[ .-]\d{{4}}){_E}", bool),
    ("phone", rf"{_B}(?:1-)?(?:\([2-9]\d\d\) ?|[2-9]\d\d[ .-])[2-9]\d\d[ .-]\d{{4}}{_E}", bool),
    ("phone", rf"{_B}\+[1-9](?:[ ()-]{{0,2}}\d){{9,14}}{_E}", bool),
]


def find_leaks(text: str, *, secrets_only: bool = False) -> Iterator[tuple[str, str]]:
    """Each kind found, with its text."""
    text = _plain(text)
    for kind, pattern, confirm in _all_patterns():
        for match in pattern.finditer(text) if kind == "secret" or not secrets_only else ():
            if confirm(found := match.groupdict().get("value") or match[0]):
                yield kind, found


def mask_leaks(text: str) -> str:
    for kind, found in sorted(find_leaks(text), key=lambda leak: -len(leak[1])):
        text = _plain(text).replace(found, f"[{kind}]")
    return text


def _plain(text: str) -> str:
    """With one kind of dash, and no Markdown emphasis."""
    return unicodedata.normalize("NFKC", text).translate(_PLAIN)


@cache
def _all_patterns() -> list[tuple[str, re.Pattern[str], Callable[[str], bool]]]:
    """Only the patterns of detect-secrets are used. Its scanners would send a find to its provider, to verify it."""
    from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class

    by_name: dict[str, type] = get_mapping_from_secret_type_to_class()
    plugins = [plugin for name, plugin in by_name.items() if name not in _NOT_SECRETS]
    known = [("secret", pattern, bool) for plugin in plugins for pattern in getattr(plugin, "denylist", ())]
    return [*known, *((kind, re.compile(pattern), confirm) for kind, pattern, confirm in _PATTERNS)]

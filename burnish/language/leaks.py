"""Secrets and personal data in a text."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from typing import Any, NamedTuple

_B, _E = r"(?<![0-9A-Za-z+])(?<![0-9][.-])", r"(?![0-9A-Za-z]|[.-]\d)"  # `\b` would fail beside a Korean particle
_PLAIN = dict.fromkeys("‐‑‒–—−", "-") | dict.fromkeys("*`", "")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", '"': '"', "/": "/"}
_ODD = re.compile(r'[*`]|\\{1,8}(?:[nrt"/]|u[0-9a-fA-F]{4})|[\u1100-\u11ff]+|[^\x00-\x7f가-힣]')
_LINE_ESCAPE = re.compile(r"\\n(?<!\\\\n)")
_BORN = r"\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])"
_NAMED = r"(?i)(?:password|passwd|passcode|secret|(?:api|access)[_ -]?(?:key|token)|비밀번호|암호)"
_FIELD = (
    r"(?i)(?:pass(?:word|wd|code|phrase)|secret|(?:api|access|secret|private)[_-]?key|"
    r"(?:access|api|auth|aws|bot|id|refresh|session)[_-]?token|authorization)"
)
_PLAIN_KEYS = ("MON", "HOT", "SORT_", "PRIMARY_", "FOREIGN_", "PARTITION_", "CACHE_", "GROUP_")
_VARIABLE = (
    rf"(?:(?<!BY)(?<!COM)PASS(?:WORD|WD|PHRASE)?|{''.join(f'(?<!{word})' for word in _PLAIN_KEYS)}KEY|"
    r"_PWD?|SECRET|(?<!MAX_)TOKEN|KEY_BASE|CREDENTIALS?|_AUTH|SALT|DSN)(?:_?\d+)?"
)
_NOT_A_HASH = r"(?<!COMMIT)(?<!SHA)(?<!SHA256)(?<!REVISION)(?<!DIGEST)(?<!CHECKSUM)"
_PASSWORD = r"(?i)(?:pass(?:word|wd|code|phrase)|pwd|비밀번호|비번|암호)"
_TYPED = r"(?P<value>[!#-&(-+\--:=?-~]{5,200}[!#-&*+/-9=@-Z^-z~])"
"""A word of ASCII, without the punctuation around it."""
_OPTION = r"--(?:[a-z]+-)?(?:password|passwd|token|secret|api-key)"
_LOCAL_PART = "A-Za-z0-9À-ÖØ-öø-ɏ._%+-"
_VALUE = r"""(?:"(?P<value>[^"\n]+)"|'(?P<value2>[^'\n]+)'|(?P<value3>[^\s"']+))"""
_KEY_LINE = r"[A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?(?: ?-{4,5})?"
_BASE64_LINE = r"\s+(?:\d+[|→\t] ?)?[A-Za-z0-9+/=]"  # a tool may have numbered the lines
_NO_ONE = re.compile(r"(?i)^git@|@(.+\.)?example\.(com|org|net)$|\.(example|invalid|test|png|jpe?g|gif|svg|webp)$")
_CODE = re.compile(r"[$<{]|[A-Za-z_][\w.]*[(\[]|[A-Z][A-Z0-9]*_[A-Z0-9_]+$|https?:")
_STAND_IN = re.compile(
    r"(?i:true|false|null|none|value|str|string|required|optional)$|"
    r"\$[{(]|\$[A-Z_]+$|[<{].*[>}]$|\[\w+\]$|[A-Za-z_][\w.]*[(\[]['\")]?$"
)
_NAME_PART = re.compile(r"(?:[A-Z]?[a-z]{1,14}|[A-Z]{1,10})\d{0,3}|\d{1,8}[A-Za-z]?")
_EXPRESSION = re.compile(r"(?i)[a-z_.]*(?:pass|secret|\.)[a-z_.]*[,;]?$|[/~|>!&-]|(?:str|bytes|text)\w*[,;]?$")
_REST = re.compile(r"(?:[A-Za-z0-9_-]|\.(?=[A-Za-z0-9_-]{16}))*")
_WORD = re.compile(r"""[^\s"']*""")
_SECRET_FIELD = re.compile(rf"{_FIELD}$|^(?:token|pwd|pass)$")
_NOT_SECRETS = ("Public IP (ipv4)", "Artifactory Credentials")  # the second matches words such as APPLICATIONS
_PREFIX_IN_GROUP = ("GitHub Token", "GitLab Token")


class Leak(NamedTuple):
    start: int
    end: int
    kind: str


class _Rule(NamedTuple):
    kind: str
    pattern: str
    confirm: Callable[[str], bool] = bool
    certain: bool = True
    """A doubtful find is worth masking, but is no reason to hold a draft."""
    library: str = ""
    """The name that detect-secrets has for it."""


def _luhn(found: str) -> bool:
    digits = [int(digit) for digit in reversed(found) if digit.isdigit()]
    return sum(sum(divmod(digit * (1 + place % 2), 10)) for place, digit in enumerate(digits)) % 10 == 0


def looks_random(found: str) -> bool:
    is_mixed = re.search(r"\d", found) and re.search("[A-Za-z]", found)
    return bool(is_mixed) and len(set(found)) > 5 and not _CODE.match(found)


def _is_value(found: str) -> bool:
    return not _STAND_IN.match(found)


def _is_key(found: str) -> bool:
    """Random, and not words joined into the name of a model, a folder or a function."""
    parts = re.split(r"[-_/.]+", found)
    is_name = all(map(_NAME_PART.fullmatch, parts)) and sum(part.isalpha() and len(part) > 2 for part in parts) > 1
    return looks_random(found) and not is_name


def _is_literal(found: str) -> bool:
    """With no quotes, what follows a password's name may as well be code."""
    return _is_value(found) and not (_CODE.match(found) or _EXPRESSION.match(found))


def _is_password(found: str) -> bool:
    return _is_literal(found) and bool(re.search(r"\d", found))


def _doubtful(pattern: str, confirm: Callable[[str], bool] = _is_value) -> _Rule:
    return _Rule("secret", pattern, confirm, certain=False)


_RULES = [
    _Rule(
        "secret",
        rf"{_B}(?:(?:sk|xai|gsk|hf|github_pat)[-_][A-Za-z0-9_-]{{20,}}|AIza[0-9A-Za-z_-]{{35}})",
        _is_key,
    ),
    _Rule("secret", r"(?i)bearer (?P<value>[A-Za-z0-9._~+/-]{19,}[A-Za-z0-9_~+/-]=*)", looks_random),
    _Rule(
        "secret",
        rf"""{_NAMED}["']?(?: ?[:=]| is:?|[은는]) ?["']?(?P<value>[!#-&(-~]{{7,}}[!#-&(*+/-:<-\\^-|~-])""",
        looks_random,
    ),
    _Rule(
        "secret",
        rf"(?:-{{4,5}} ?)?BEGIN {_KEY_LINE}"
        rf"(?:(?s:.){{0,20000}}?END {_KEY_LINE}|(?:\s+[\w-]+: .*|{_BASE64_LINE}{{16,}})*)",
    ),
    _doubtful(rf"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{{60,76}}(?:{_BASE64_LINE}+){{0,200}}[\s\d|→]+-{{5}}END {_KEY_LINE}"),
    _doubtful(r"PuTTY-User-Key-File-\d(?s:.){0,20000}?Private-MAC: \w+"),
    _doubtful(r"""://[^\s:/@"']{0,200}:(?P<value>[^\s/"']{1,200})@[\w\[]"""),
    _doubtful(rf"{_VARIABLE}={_VALUE}"),
    _doubtful(rf"(?m)(?<![^\n])[a-z_]*(?i:{_VARIABLE})={_VALUE}", lambda found: _is_value(found) and found[-1] != ","),
    _doubtful(rf"""{_VARIABLE} = (?:"(?P<value>[^"\n]+)"|(?P<value2>[\w+/=-]+)(?![^\r\n]))""", looks_random),
    _doubtful(
        rf"""[A-Z][A-Z0-9_]{_NOT_A_HASH}=["']?(?P<value>[A-Za-z0-9+_-][A-Za-z0-9+/_-]{{23,}}=*)(?![^\s"'])""", _is_key
    ),
    _doubtful(r"""(?:(?i:token)|_KEY)["']?\]?(?: *[:=] *| is )["']?(?P<value>[A-Za-z0-9+/_-]{20,}=*)""", _is_key),
    _doubtful(rf"""{_PASSWORD}: +(?P<value>[!#-&(-~]{{4,200}})(?![^\r\n"])""", _is_literal),
    _doubtful(rf"""{_PASSWORD}(?: for [a-z0-9.-]+)?(?:["']? *[:=>] *| is:? |[은는] ?)["']?{_TYPED}""", _is_password),
    _doubtful(rf"(?i)login [!-~]+ password {_TYPED}", _is_literal),
    _doubtful(r"""(?i); ?(?:password|pwd)=(?P<value>[^\s;"']+)"""),
    _doubtful(rf"{_OPTION}={_VALUE}"),
    _doubtful(rf"""{_OPTION} ["']?{_TYPED}""", _is_password),
    _doubtful(rf"mysql(?:dump|admin)? (?:[^\s;|]+ ){{0,10}}?-p{_VALUE}"),
    _doubtful(r"""curl (?:[^\s;|]+ +){0,20}?(?:-u|--user) ["']?[^\s:"']+:(?P<value>[^\s"']+)"""),
    _doubtful(r"""(?i)cookie: (?P<value>[a-z0-9_.-]+=[^\s"';]+(?:; ?[a-z0-9_.-]+=[^\s"';]+)*)""", looks_random),
    _doubtful(rf"""{_FIELD}["']? ?[:=] ?(?:"(?P<value>[^"\n]{{1,200}})"|'(?P<value2>[^'\n]{{1,200}})')"""),
    _doubtful(r"(?i)(?:authorization: (?:basic|token) |[?&](?:token|key|sig|signature)=)(?P<value>[\w%+/=.-]{16,})"),
    _doubtful(r"(?i)(?:secret[_-]?(?:access[_-]?)?key|token) ?[:=] ?(?P<value>[A-Za-z0-9+/_-]{20,}=*)", looks_random),
    _doubtful(r"xox[abposr]-[A-Za-z0-9-]{10,}|(?:whsec|[rs]k_test|npm)_[A-Za-z0-9]{24,}"),
    _Rule(
        "email",
        rf"(?<![{_LOCAL_PART}])(?:[OoDd]')?[{_LOCAL_PART}]{{1,64}}(?:@|%40)"
        r"[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)*\.[A-Za-z]{2,}",
        lambda found: not _NO_ONE.search(found.replace("%40", "@")),
    ),
    _Rule("national_id", rf"{_B}{_BORN}(?: ?- ?[1-8]|[1-4])\d{{6}}{_E}"),
    _Rule("national_id", rf"{_B}(?!000|666|9)\d{{3}}-(?!00)\d\d-(?!0000)\d{{4}}{_E}"),
    _Rule("card", rf"{_B}[2-6]\d{{3}}(?:(?:[ -]?\d{{4}}){{3}}|[ -]?\d{{6}}[ -]?\d{{5}}){_E}", _luhn),
    _Rule("phone", rf"{_B}(?:01[016-9][ .-]?\d{{3,4}}[ .-]?\d{{4}}|0\d\d?[ .)-]\d{{3,4}}[ .-]\d{{4}}){_E}"),
    _Rule("phone", rf"{_B}(?:1-)?(?:\([2-9]\d\d\) ?|[2-9]\d\d[ .-])[2-9]\d\d[ .-]\d{{4}}{_E}"),
    _Rule("phone", rf"{_B}\+[1-9](?:[ ()-]{{0,2}}\d){{9,14}}{_E}"),
    _Rule("phone", rf"{_B}\+[1-9]\d{{0,2}}(?:\.\d{{2,4}}){{3,4}}{_E}"),
    _Rule(
        "phone",
        r"""(?i)(?:phone(?:[ _]?number)?|mobile|call me|text me)["']?(?: is| at| on| ?[:=])? ?["']?"""
        rf"(?P<value>\d(?:[ -]?\d){{9,11}}){_E}",
        certain=False,
    ),
]


def find_leaks(text: str, *, secrets_only: bool = False) -> Iterator[tuple[str, str]]:
    """Each kind found, with its text."""
    rules = [rule for rule in _suspected(text) if rule.certain and (rule.kind == "secret" or not secrets_only)]
    plain = _Plain(text).text if rules else ""
    for start, end, kind in _matches(plain, rules):
        yield kind, plain[start:end]


def locate_leaks(text: str) -> list[Leak]:
    """In order, and with none inside another."""
    if not (rules := _suspected(text)):
        return []
    plain, joined = _Plain(text), list[Leak]()
    for leak in sorted(_matches(plain.text, rules), key=lambda leak: (leak.start, leak.kind != "secret", -leak.end)):
        if not joined or leak.start >= joined[-1].end:
            joined.append(leak)
        elif (joined[-1].kind, leak.kind) != ("secret", "email"):  # a URL's password and host look like an address
            joined[-1] = joined[-1]._replace(end=max(leak.end, joined[-1].end))
    return [Leak(plain.origin(start)[0], plain.origin(end - 1)[1], kind) for start, end, kind in joined]


def without(text: str, leaks: list[Leak]) -> str:
    parts, done = [], 0
    for start, end, kind in leaks:
        parts += [text[done:start], f"[{kind}]"]
        done = end
    return "".join([*parts, text[done:]])


def secrets_among(text: str, leaks: list[Leak]) -> list[str]:
    """Those that are odd enough to be masked wherever else they stand, with no name before them."""
    found = (text[start:end] for start, end, kind in leaks if kind == "secret" and 8 <= end - start <= 200)
    return [secret for secret in found if looks_random(secret)]


def mask_leaks(text: str) -> str:
    """All else stays as it is."""
    masked = without(text, leaks := locate_leaks(text))
    for secret in sorted(set(secrets_among(text, leaks)), key=len, reverse=True):
        masked = masked.replace(secret, "[secret]")
    return masked


def is_secret_field(name: str, value: str) -> bool:
    return bool(value and _SECRET_FIELD.search(name)) and _is_value(value)


class _Plain:
    """A text with one kind of dash and digit, and no Markdown emphasis or JSON escapes."""

    def __init__(self, text: str) -> None:
        self._starts = [-1]
        self._changes = [(0, 0, 0)]
        """Where each change ends here, and its span in the original."""
        # The commonest escape is swapped for a line break of its own length, which needs no record.
        self.text = _ODD.sub(self._changed, _LINE_ESCAPE.sub("\r\n", text))

    def origin(self, at: int) -> tuple[int, int]:
        """The span of the original that a character came from."""
        until, start, end = self._changes[bisect_right(self._starts, at) - 1]
        return (start, end) if at < until else (end + at - until, end + at - until + 1)

    def _changed(self, odd: re.Match[str]) -> str:
        if (plain := _plain_form(odd[0])) != odd[0]:
            until, _, end = self._changes[-1]
            self._starts.append(start := until + odd.start() - end)
            self._changes.append((start + len(plain), *odd.span()))
        return plain


@lru_cache(maxsize=4096)
def _plain_form(odd: str) -> str:
    if odd[0] == "\\":
        code = odd.lstrip("\\")
        odd = _ESCAPES.get(code) or chr(int(code[1:], 16))
    odd = unicodedata.normalize("NFKC", odd)
    return _PLAIN.get(odd, odd)


def _matches(plain: str, rules: list[_Rule]) -> Iterator[Leak]:
    for rule in rules:
        for match in re.finditer(rule.pattern, plain):
            if not rule.library:
                start, end = match.span(match.lastgroup or 0)
            elif match.lastindex and rule.library not in _PREFIX_IN_GROUP:
                start, end = match.start(1), _reach(_WORD, plain, *match.span(1))
            else:  # enough of a key to tell that it is one, which may not be all of it
                start, end = match.start(), _reach(_REST, plain, match.end(), len(plain))
            if rule.confirm(plain[start:end]):
                yield Leak(start, end, rule.kind)


def _reach(pattern: re.Pattern[str], text: str, start: int, limit: int) -> int:
    return found.end() if (found := pattern.match(text, start, limit)) else start


def _suspected(text: str) -> list[_Rule]:
    """The rules that may match. One pass of RE2 tries them all, and clears most texts."""
    text = _Plain(text).text if "\\u" in text else unicodedata.normalize("NFKC", text)
    for odd, plain in _PLAIN.items():
        text = text.replace(odd, plain)
    text = text.replace("\\r", "\r").replace("\\n", "\n").replace("\\t", "\t").replace("\\", "")
    rules, sieve = _sieve()
    return [rules[number] for number in sorted(sieve.Match(text.encode(errors="replace")) or ())]


@cache
def _sieve() -> tuple[list[_Rule], Any]:
    """Only the patterns of detect-secrets are used. Its scanners would send a find to its provider, to verify it."""
    import re2
    from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class

    by_name: dict[str, type] = get_mapping_from_secret_type_to_class()
    rules = [
        _Rule("secret", "(?i)" * bool(pattern.flags & re.IGNORECASE) + pattern.pattern, library=name)
        for name, plugin in by_name.items()
        for pattern in getattr(plugin, "denylist", ())
        if name not in _NOT_SECRETS
    ] + _RULES
    options = re2.Options()
    options.max_mem = 32 << 20
    sieve = re2.Set.SearchSet(options)
    for rule in rules:
        # RE2 has no lookaround, and long counted repeats swell its automaton. Loosened, a pattern only matches more.
        loose = re.sub(r"\(\?<?[=!][^()]*\)", "", rule.pattern)
        sieve.Add(re.sub(r"\{(\d+),\d{2,}\}", r"{\1,}", loose))
    sieve.Compile()
    return rules, sieve

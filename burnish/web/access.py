"""Who may ask for what. Every request passes here before any of its body is read."""

import hashlib
import hmac
import ipaddress
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from urllib.parse import urlencode, urlsplit

from itsdangerous import TimestampSigner
from starlette.datastructures import Headers
from starlette.requests import Request, cookie_parser
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from burnish.errors import InputError
from burnish.files.cases import MAX_CASE_BYTES
from burnish.ledger.redaction import remember
from burnish.web.failures import failure, is_api

OPERATOR, GATEWAY = "BURNISH_OPERATOR_TOKEN", "BURNISH_GATEWAY_TOKEN"
SESSION_SECONDS = 14 * 86_400
FEWEST_CHARS = 16
_OPEN = ("/health", "/login", "/console.js")
_POLICY = (
    "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'unsafe-inline'; img-src data:; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_HEADERS = [
    (b"content-security-policy", _POLICY.encode()),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
    (b"cache-control", b"no-store"),
]


@dataclass(frozen=True, repr=False)
class Tokens:
    """With neither, all is open. With either, nothing is, or a gateway's caller could review by leaving its own out."""

    operator: str = ""
    gateway: str = ""

    @classmethod
    def for_host(cls, host: str) -> Tokens:
        found = {name: os.getenv(name, "").strip() for name in (OPERATOR, GATEWAY)}
        for name, token in found.items():
            if token and (len(token) < FEWEST_CHARS or not token.isascii()):
                raise InputError(f"{name} needs at least {FEWEST_CHARS} ASCII characters. Try: openssl rand -hex 24")
            remember(token)
        if found[OPERATOR] and found[OPERATOR] == found[GATEWAY]:
            raise InputError(f"{OPERATOR} and {GATEWAY} must differ, or the gateway's callers could promote.")
        if not (any(found.values()) or host == "localhost" or ((address := _address(host)) and address.is_loopback)):
            raise InputError(f"Other machines can reach {host}, so set {OPERATOR}, {GATEWAY} or both first.")
        return cls(*found.values())

    @property
    def required(self) -> bool:
        return bool(self.operator or self.gateway)

    @property
    def cookie(self) -> str:
        """A browser sends one host's cookies to all its ports, so each token has a name of its own."""
        return f"burnish_session_{self._signer.get_signature('name').hex()[:8]}"

    def is_operators(self, token: str) -> bool:
        return _same(token, self.operator)

    def session(self) -> str:
        return self._signer.sign("operator").decode()

    def admits(self, headers: Headers, path: str) -> bool:
        if not self.required or path in _OPEN:
            return True
        scheme, _, token = headers.get("authorization", "").partition(" ")
        token = token.strip() if scheme.lower() == "bearer" else ""
        if self.is_operators(token) or (is_api(path) and _same(token, self.gateway)):
            return True
        cookie = cookie_parser(headers.get("cookie", "")).get(self.cookie, "")
        return bool(self.operator) and self._signer.validate(cookie, SESSION_SECONDS)

    @property
    def _signer(self) -> TimestampSigner:
        return TimestampSigner(self.operator, "session", digest_method=hashlib.sha256)


class Access:
    def __init__(
        self, app: ASGIApp, tokens: Tokens, hosts: Sequence[str], answered: Callable[[str, int], None]
    ) -> None:
        self._app, self._tokens, self._answered = app, tokens, answered
        self._hosts = {"localhost", *(host.lower() for host in hosts)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), *_HEADERS]
                self._answered(scope["path"], message["status"])
            await send(message)

        return await (self._refusal(Request(scope)) or self._app)(scope, receive, guarded)

    def _refusal(self, request: Request) -> Response | None:
        headers, path = request.headers, request.scope["path"]
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        # Another site can point a name of its own at this address, but cannot make a browser send an address.
        if not ((name := _hostname(host)) in self._hosts or _address(name)):
            return failure(request, 421, "This server does not answer to that name. List it under `serve.hosts`.")
        elsewhere = headers.get("sec-fetch-site") in ("cross-site", "same-site")
        followed_link = request.method == "GET" and headers.get("sec-fetch-dest") == "document"
        if (origin is not None and origin.lower().partition("://")[2] != host) or (elsewhere and not followed_link):
            return failure(request, 403, "Pages of other sites may not use this server.")
        if not self._tokens.admits(headers, path):
            from_a_page = request.method == "GET" or headers.get("sec-fetch-dest") == "document"
            if from_a_page and not is_api(path) and "authorization" not in headers:
                page = path if request.method == "GET" else "/".join(path.split("/")[:3])  # the one with the form
                return RedirectResponse("/login" + (f"?{urlencode({'next': page})}" if page != "/" else ""), 303)
            return failure(
                request, 401, "The token is missing or wrong." if is_api(path) else "That takes the operator's token."
            )
        if (length := headers.get("content-length", "")).isdigit() and int(length) > MAX_CASE_BYTES:
            return failure(request, 413, f"A request may have at most {MAX_CASE_BYTES:,} bytes.")
        return None


def _same(given: str, token: str) -> bool:
    return bool(token) and hmac.compare_digest(given.encode(errors="replace"), token.encode())


def _hostname(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""


def _address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None

"""An error as OpenAI's clients expect it, or as a page."""

import logging
from http import HTTPStatus

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response

from burnish.errors import InputError, NotFoundError, RefusedError
from burnish.ledger.redaction import redact
from burnish.pages import render

_log = logging.getLogger("burnish")
_WITHOUT_V1 = ("/chat/completions", "/models")
_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error", 503: "server_error"}


def is_api(path: str) -> bool:
    return path.startswith("/v1/") or path in ("/health", "/metrics", "/openapi.json", *_WITHOUT_V1)


def failure(
    request: Request, status: int, message: str, *, headers: dict[str, str] | None = None, **more: str
) -> Response:
    message = redact(message)
    if not is_api(request.scope["path"]):
        return HTMLResponse(
            render("console/failure.html", title=HTTPStatus(status).phrase, message=message), status, headers
        )
    error = {"message": message, "type": _TYPES.get(status, "invalid_request_error"), "param": None, "code": None}
    return JSONResponse({"error": error | more}, status, headers)


def status_of(error: Exception) -> int:
    kinds = {NotFoundError: 404, InputError: 400, RefusedError: 409}
    return next((status for kind, status in kinds.items() if isinstance(error, kind)), 503)


def unavailable(request: Request, error: object, **more: str) -> Response:
    """The cause names the operator's files and servers, so the caller is not told it."""
    _log.error("%s", redact(str(error)))
    return failure(request, 503, "The gateway cannot serve this now. Its log says why.", headers=None, **more)


async def explain(request: Request, error: Exception) -> Response:
    if request.scope["path"] in _WITHOUT_V1:
        return failure(request, 404, "The base URL must end in /v1.")
    if isinstance(error, HTTPException):
        return failure(request, error.status_code, error.detail, headers=dict(error.headers or {}))
    if isinstance(error, RequestValidationError):
        if isinstance(error.body, bytes) and is_api(request.scope["path"]):
            return failure(request, 400, "Send the body with the header Content-Type: application/json.")
        first = error.errors()[0]
        place = ".".join(str(part) for part in first["loc"][1:] if first["type"] != "json_invalid") or "The body"
        return failure(request, 400, f"{place}: {first['msg']}.")
    if (status := status_of(error)) in (400, 503) and is_api(request.scope["path"]):  # the settings are at fault
        return unavailable(request, error)
    return failure(request, status, str(error))

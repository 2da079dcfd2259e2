"""Puts the console and the gateway together, behind one check of access."""

import logging
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, FastAPI, Form, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.responses import FileResponse, HTMLResponse, Response

from burnish.agent.webhook import WebhookSettings
from burnish.errors import BurnishError
from burnish.files.cases import MAX_CASE_BYTES
from burnish.pages import render
from burnish.web.access import SESSION_SECONDS, Access, Tokens
from burnish.web.failures import explain
from burnish.web.gateway import gateway
from burnish.web.metrics import Metrics
from burnish.web.promoting import promoting
from burnish.web.reading import reading
from burnish.web.reviewing import reviewing
from burnish.web.shell import Shell, go
from burnish.workspace import Workspace

DELIVERY_SECONDS = 1
_log = logging.getLogger("burnish")


def create_app(workspace: Workspace, host: str = "127.0.0.1") -> FastAPI:
    """An ASGI application for a server that listens on `host`."""
    settings, tokens = workspace.settings().serve, Tokens.for_host(host)
    if settings.webhook:
        settings.webhook.key()
    workspace.tracker.lives_on = True

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        stopping = threading.Event()
        threading.Thread(target=_warm_up, args=(workspace,), daemon=True).start()
        if settings.webhook:
            threading.Thread(target=_deliver, args=(workspace, settings.webhook, stopping), daemon=True).start()
        yield
        stopping.set()

    # FastAPI's own pages of documentation load their scripts from another host.
    pages: dict[str, Any] = {"docs_url": None, "redoc_url": None}
    limits: dict[str, Any] = {"form_limits": {"max_part_size": MAX_CASE_BYTES}}
    app = FastAPI(title="Burnish gateway", version=version("burnish"), lifespan=lifespan, **pages, **limits)
    app.include_router(gateway(workspace, settings, metrics := Metrics(workspace)))
    shell = Shell(workspace, tokens)
    for routes in (reading, reviewing, promoting, _around):
        app.include_router(routes(shell), include_in_schema=False)
    for kind in (HTTPException, RequestValidationError, BurnishError, OSError):
        app.add_exception_handler(kind, explain)
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=MAX_CASE_BYTES)
    app.add_middleware(Access, tokens=tokens, hosts=[host, *settings.hosts], answered=metrics.answered)
    return app


def _around(shell: Shell) -> APIRouter:
    router, tokens = APIRouter(), shell.tokens

    @router.get("/console.js")
    def script() -> Response:
        return FileResponse(Path(__file__).with_name("console.js"), media_type="text/javascript")

    @router.get("/docs")
    def reference(request: Request) -> Response:
        return shell.page(request, "api", "api", api=request.app.openapi(), base=str(request.base_url).rstrip("/"))

    @router.get("/login")
    def ask() -> Response:
        return (
            HTMLResponse(render("console/login.html", closed=not tokens.operator, wrong=False))
            if tokens.required
            else go()
        )

    @router.post("/login")
    def sign_in(request: Request, token: Annotated[str, Form()] = "", next: str = "") -> Response:
        if not tokens.is_operators(token.strip()):
            return HTMLResponse(render("console/login.html", closed=not tokens.operator, wrong=True), 401)
        secure = request.headers.get("origin", "").startswith("https:")
        response = go(*filter(None, next.split("/")))  # always a page of this server
        response.set_cookie(tokens.cookie, tokens.session(), SESSION_SECONDS, secure=secure, httponly=True)
        return response

    @router.post("/logout")
    def sign_out() -> Response:
        (response := go("login")).delete_cookie(tokens.cookie)
        return response

    return router


def _warm_up(workspace: Workspace) -> None:
    for name in workspace.served():
        try:
            workspace.warm_up(name)
        except BurnishError as error:
            _log.warning("'%s' cannot be served yet. %s", name, error)


def _deliver(workspace: Workspace, webhook: WebhookSettings, stopping: threading.Event) -> None:
    while not stopping.wait(DELIVERY_SECONDS):
        try:
            workspace.deliver(webhook)
        except BurnishError as error:
            _log.warning("Webhooks are waiting. %s", error)

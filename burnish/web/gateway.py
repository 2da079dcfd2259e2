"""The routes that applications call."""

import re
import time
from functools import partial
from typing import Any, Literal

from fastapi import APIRouter, Request
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool
from starlette.responses import Response

from burnish.agent.results import Result
from burnish.config import ServeSettings
from burnish.errors import BurnishError, InputError, NotFoundError
from burnish.records import Held
from burnish.web.chat import TRACE_HEADER, ChatRequest
from burnish.web.failures import failure, unavailable
from burnish.web.metrics import Metrics
from burnish.workspace import Workspace

_FOLDER_NAME = re.compile(r"(?!\.)[^/\\\x00-\x1f\ud800-\udfff]+")
_QUICK_BYTES = 50_000
_ERRORS: dict[int | str, dict[str, Any]] = {
    400: {"description": "The request does not fit. The message says where."},
    404: {"description": "No skill or pipeline has that name."},
    413: {"description": "The body is too large."},
    422: {"description": "The output is held for review. The error has its `trace_id`, and not the draft."},
    429: {"description": "The gateway is full. Try again after `Retry-After`."},
    503: {"description": "The workspace is not set up, or the writer is down. The server's log says which."},
}


class Feedback(BaseModel):
    rating: Literal["good", "bad"]
    comment: str = Field("", max_length=10_000, description="What was wrong. The next search learns from it.")


class Completions:
    def __init__(self, workspace: Workspace, settings: ServeSettings, metrics: Metrics) -> None:
        self._workspace, self._settings, self._metrics = workspace, settings, metrics
        self._in_flight = 0  # only the event loop's thread changes it
        metrics.in_flight.set_function(lambda: self._in_flight)

    async def complete(self, body: ChatRequest, request: Request) -> Response:
        """The completion's `id` is the trace's. Its `usage` counts every attempt, and the judge."""
        if self._in_flight >= self._workspace.capacity:
            return failure(request, 429, "The gateway is full. Try again shortly.", headers={"retry-after": "1"})
        self._in_flight += 1
        try:
            return await self._answer(body, request)
        finally:
            self._in_flight -= 1

    async def _answer(self, body: ChatRequest, request: Request) -> Response:
        read = partial(body.case, self._settings.system_messages, partial(self._is_own_text, body.model))
        try:
            # Telling a system message from the skill's own text reads the ledger.
            plain = all(message.role in ("user", "assistant") for message in body.messages)
            case = read() if plain and len(await request.body()) < _QUICK_BYTES else await run_in_threadpool(read)
        except InputError as error:
            return failure(request, 400, str(error))
        started = time.perf_counter()
        try:
            result = await self._workspace.arun(_checked(body.model), case)
        except (BurnishError, OSError) as error:
            if body.model in await run_in_threadpool(self._workspace.served):
                return unavailable(request, error)
            return failure(
                request, 404, f"The gateway has no model {body.model!r}. See /v1/models.", code="model_not_found"
            )
        self._metrics.count(body.model, result, time.perf_counter() - started)
        if not isinstance(result, Held):
            return body.completion(result)
        if result.outage:
            await run_in_threadpool(self._workspace.hand_back, result.trace_id)
            return unavailable(request, result.verdict.error, trace_id=result.trace_id)
        if self._settings.webhook:
            await run_in_threadpool(self._workspace.notify_later, result.trace_id)
        message = f"The output is held for review. Its result will be at /v1/traces/{result.trace_id}"
        headers = {TRACE_HEADER: result.trace_id, "x-should-retry": "false"}
        told = {"type": "held_for_review", "code": result.reason, "trace_id": result.trace_id}
        return failure(request, 422, message, headers=headers, **told)

    def _is_own_text(self, model: str, text: str) -> bool:
        try:
            return self._workspace.is_own_text(_checked(model), text)
        except BurnishError, OSError:  # the request itself will meet this again, and report it
            return False


def gateway(workspace: Workspace, settings: ServeSettings, metrics: Metrics) -> APIRouter:
    router = APIRouter()
    complete = Completions(workspace, settings, metrics).complete
    router.post("/v1/chat/completions", summary="Generate through the gate", responses=_ERRORS)(complete)

    @router.get("/v1/models", summary="List the skills and pipelines")
    def models() -> dict[str, Any]:
        return {"object": "list", "data": list(map(_model, workspace.served()))}

    @router.get("/v1/models/{model}", summary="Look one up")
    def model(model: str) -> dict[str, Any]:
        if model not in workspace.served():
            raise NotFoundError(f"The gateway has no model {model!r}.")
        return _model(model)

    @router.get("/v1/traces/{trace_id}", summary="Fetch a request's result")
    def result(trace_id: str) -> Result:
        """`output` is null if the `status` is `pending`, `rejected` or `unanswered`."""
        return workspace.result(trace_id)

    @router.post("/v1/traces/{trace_id}/feedback", summary="Pass on a user's feedback")
    def feedback(trace_id: str, body: Feedback) -> dict[str, str]:
        """It replaces any earlier feedback on that trace."""
        workspace.feedback(trace_id, body.rating == "good", body.comment)
        return {"trace_id": trace_id, "rating": body.rating}

    @router.get("/health", summary="Check that the ledger and the settings can be read")
    def health() -> dict[str, str]:
        """It needs no token, and calls no model."""
        workspace.check_health()
        return {"status": "ok"}

    @router.get("/metrics", summary="Metrics for Prometheus", response_class=Response)
    def exposition() -> Response:
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    return router


def _checked(model: str) -> str:
    """A caller's word must not lead out of the workspace's folders."""
    if not _FOLDER_NAME.fullmatch(model):
        raise NotFoundError(model)
    return model


def _model(name: str) -> dict[str, Any]:
    return {"id": name, "object": "model", "created": 0, "owned_by": "burnish"}

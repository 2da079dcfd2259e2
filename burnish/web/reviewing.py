"""The console's review queue."""

from typing import Annotated, Literal

from fastapi import APIRouter, Form, Request
from starlette.responses import Response

from burnish.errors import BurnishError
from burnish.ledger.traces import Review
from burnish.pages.figures import moment
from burnish.web.failures import status_of
from burnish.web.shell import MOST_EXPORTED, PAGE_SIZE, Page, Shell, go, operator_of, table

_COLUMNS = ("trace_id", "skill", "version", "time", "reason", "input", "draft", "state", "output", "reviewer", "note")


def reviewing(shell: Shell) -> APIRouter:
    router, workspace = APIRouter(), shell.workspace

    @router.get("/review")
    def queue(request: Request, skill: str = "", decided: bool = False, page: Page = 1) -> Response:
        found = workspace.queue(skill, (page - 1) * PAGE_SIZE, PAGE_SIZE, decided=decided)
        more = page * PAGE_SIZE < found.total
        values = {"skill": skill, "decided": decided, "page": page, "more": more, "stalled": workspace.stalled()}
        return shell.page(request, "queue", "review", 200, queue=found, **values)

    @router.get("/review.csv")
    def export(skill: str = "", decided: bool = False) -> Response:
        return table(
            "reviews.csv", _COLUMNS, [*map(_row, workspace.queue(skill, 0, MOST_EXPORTED, decided=decided).reviews)]
        )

    @router.get("/review/{trace_id}")
    def item(request: Request, trace_id: str, skill: str = "") -> Response:
        return show(request, trace_id, skill)

    def show(
        request: Request, trace_id: str, skill: str, error: BurnishError | None = None, typed: str = "", note: str = ""
    ) -> Response:
        found, status = workspace.item(trace_id, skill), status_of(error) if error else 200
        values = {
            "item": found,
            "skill": skill,
            "error": error,
            "typed": typed,
            "note": note,
            "mlflow_skill": found.trace.skill,
        }
        return shell.page(request, "review", "review", status, **values)

    @router.post("/review/{trace_id}")
    def decide(
        request: Request,
        trace_id: str,
        decision: Annotated[Literal["approve", "edit", "reject", "resume"], Form()],
        output: Annotated[str, Form()] = "",
        note: Annotated[str, Form()] = "",
        skill: str = "",
    ) -> Response:
        trace, output = workspace.trace(trace_id), output.replace("\r\n", "\n")  # a form sends CRLF
        if decision == "edit" and output.strip() == trace.last_draft.replace("\r\n", "\n").strip():
            decision = "approve"
        typed = output if decision == "edit" else None
        try:
            if decision != "resume":
                workspace.decide(trace_id, decision, typed, note=note, by=operator_of(request))
            if trace.within and trace.status == "held" and decision != "reject":
                workspace.resume(trace_id)
        except BurnishError as error:
            return show(request, trace_id, skill, error, typed or "", note)
        found = workspace.item(trace_id, skill)
        done: str = "checked" if trace.status == "shipped" else decision
        if trace.within and workspace.result(trace_id).status == "pending":
            done = "step"
        return go("review", *filter(None, [found.after or found.before]), skill=skill, done=done, after=trace_id)

    return router


def _row(review: Review) -> tuple[object, ...]:
    trace = review.trace
    asked = trace.id, trace.skill, trace.version, moment(trace.started_at), trace.reason, trace.case.text
    return *asked, trace.last_draft, review.state, review.output, review.reviewer, review.note

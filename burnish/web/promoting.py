"""The console's change control."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Form, Request
from starlette.responses import Response

from burnish.errors import BurnishError
from burnish.web.failures import status_of
from burnish.web.shell import Shell, go, operator_of

Text = Annotated[str, Form()]


def promoting(shell: Shell) -> APIRouter:
    router, workspace = APIRouter(), shell.workspace

    @router.get("/promotion")
    def index(request: Request) -> Response:
        proven = {report.skill: report for report in workspace.waiting()[1]}
        return shell.page(request, "promotions", "promotion", versions=workspace.versions(), proven=proven)

    @router.get("/promotion/{skill}")
    def proposal(request: Request, skill: str, run: str | None = None) -> Response:
        return show(request, skill, run)

    def show(request: Request, skill: str, run: str | None, error: BurnishError | None = None) -> Response:
        found, status = workspace.proposal(skill, run), status_of(error) if error else 200
        return shell.page(request, "promotion", "promotion", status, proposal=found, error=error, mlflow_skill=skill)

    @router.post("/promotion/{skill}")
    def change(
        request: Request,
        skill: str,
        action: Annotated[Literal["promote", "force", "canary"], Form()],
        run: Text,
        over: Annotated[int, Form()],
        reason: Text = "",
        percent: Annotated[float, Form()] = 10,
    ) -> Response:
        options: dict[str, Any] = {"reason": reason, "by": operator_of(request), "over": over}
        try:
            if action == "canary":
                workspace.start_canary(skill, percent / 100, run, **options)
            else:
                workspace.promote(skill, run, force=action == "force", **options)
        except BurnishError as error:
            return show(request, skill, run, error)
        return go("promotion", skill, run=run, done=action)

    @router.post("/promotion/{skill}/rollback")
    def roll_back(
        request: Request, skill: str, to: Annotated[int, Form()], over: Annotated[int, Form()], reason: Text = ""
    ) -> Response:
        """`over` is the version that the page showed as live."""
        try:
            workspace.rollback(skill, to, reason=reason, by=operator_of(request), over=over)
        except BurnishError as error:
            return show(request, skill, None, error)
        return go("promotion", skill, done=workspace.history(skill)[-1].action)

    return router

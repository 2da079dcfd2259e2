"""The console's pages that change nothing."""

from statistics import fmean
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request
from starlette.responses import HTMLResponse, Response

from burnish.errors import InputError
from burnish.experiments.comparison.outputs import page_of
from burnish.experiments.comparison.results import Comparison
from burnish.experiments.planning import plan
from burnish.pages import render
from burnish.pages.figures import moment
from burnish.web.shell import MOST_EXPORTED, PAGE_SIZE, Page, Shell, download, go, table

Rate = Annotated[float, Query(ge=0, le=1)]
_COLUMNS = ("id", "skill", "kind", "state", "optimizer", "budget", "live", "best", "tokens", "cost")


def reading(shell: Shell) -> APIRouter:
    router, workspace = APIRouter(), shell.workspace

    @router.get("/")
    def overview(request: Request) -> Response:
        return shell.page(request, "overview", "overview", overview=workspace.overview())

    @router.get("/evolution")
    def latest(request: Request) -> Response:
        run = next((run for run in workspace.runs() if run.kind == "evolution"), None)
        return go("runs", run.id) if run else shell.page(request, "evolution", "evolution", story=None)

    @router.get("/runs")
    def runs(request: Request, page: Page = 1) -> Response:
        found = workspace.runs((page - 1) * PAGE_SIZE, PAGE_SIZE + 1)
        return shell.page(
            request, "runs", "experiments", runs=found[:PAGE_SIZE], page=page, more=len(found) > PAGE_SIZE
        )

    @router.get("/runs.csv")
    def export() -> Response:
        rows = [
            [moment(r.started_at), *(getattr(r, name) for name in _COLUMNS)] for r in workspace.runs(0, MOST_EXPORTED)
        ]
        return table("runs.csv", ["time", *_COLUMNS], rows)

    @router.get("/runs/{run}")
    def story(request: Request, run: str) -> Response:
        if isinstance(found := workspace.story(run), Comparison):
            return HTMLResponse(
                page_of(found, **shell.around(request, "experiments", run=run)).encode(errors="replace")
            )
        return shell.page(request, "evolution", "evolution", story=found, mlflow_run=run)

    @router.get("/runs/{run}/report")
    def report(run: str) -> Response:
        return download(f"{run}.html", workspace.report(run).encode(errors="replace"), "text/html")

    @router.get("/judge")
    def judge(request: Request, skill: str = "") -> Response:
        names = workspace.served()
        skill = skill or next(iter([*workspace.calibrated_skills(), *names]), "")
        found = workspace.calibrated(skill) if skill else None
        labels = workspace.queue(skill, limit=0, decided=True).total
        return shell.page(request, "judge", "judge", names=names, skill=skill, found=found, labels=labels)

    @router.get("/planner")
    def planner(request: Request) -> Response:
        return shell.page(request, "planner", "planner", names=workspace.served())

    @router.get("/planner/outcomes")
    def outcomes(steps: int, success: Rate, recall: Rate, false_alarm: Rate, retries: int) -> Response:
        return HTMLResponse(render("console/outcomes.html", outlook=plan(steps, success, recall, false_alarm, retries)))

    @router.get("/planner/measured")
    def measured(skill: str) -> dict[str, Any]:
        """Only what the ledger knows. The sliders hold one value for all steps, so a pipeline's are averaged."""
        try:
            steps = workspace.plan(skill).steps
        except InputError as error:
            return {"values": {}, "note": str(error)}
        each = {
            name: [getattr(step, name) for step in steps] for name in ("success", "recall", "false_alarm", "retries")
        }
        values = {name: fmean(own) for name, own in each.items() if None not in own} | {"steps": len(steps)}
        own = [step.measured for step in steps if step.measured]
        basis = f"From {own[0].drafts:,} first drafts and {sum(step.labels for step in own):,} reviews"
        unknown = next(
            (f" Success, recall and false alarms stay as they were. {m.unknown}" for m in own if m.unknown), ""
        )
        return {"values": values, "note": f"{basis}{', as the mean of its steps' * (len(steps) > 1)}.{unknown}"}

    return router

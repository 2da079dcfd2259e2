"""What every page of the console has around it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any
from urllib.parse import quote, unquote, urlencode

from fastapi import Query
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from burnish.files.tables import as_csv
from burnish.ledger.actors import actor_name
from burnish.pages import render
from burnish.web.access import Tokens
from burnish.workspace import Workspace

PAGE_SIZE = 50
MOST_EXPORTED = 10_000
Page = Annotated[int, Query(ge=1, le=10**7)]


@dataclass(frozen=True)
class Shell:
    workspace: Workspace
    tokens: Tokens

    def around(self, request: Request, section: str, *, run: str = "", skill: str = "") -> dict[str, Any]:
        (reviews, proven), tracker = self.workspace.waiting(), self.workspace.tracker
        return {
            "layout": "console/layout.html",
            "section": section,
            "workspace": self.workspace.root.name,
            "badges": {"review": reviews, "promotion": len(proven)},
            "mlflow": tracker.link(run=run, skill=skill) if tracker.enabled else None,
            "mlflow_is_remote": tracker.is_remote,
            "operator": actor_name(operator_of(request)),
            "signed_in": self.tokens.required,
            "done": request.query_params.get("done"),
        }

    def page(self, request: Request, template: str, section: str, status: int = 200, **values: Any) -> Response:
        links = {name: values.pop(f"mlflow_{name}", "") for name in ("run", "skill")}
        text = render(f"console/{template}.html", **self.around(request, section, **links), **values)
        return HTMLResponse(text.encode(errors="replace"), status)


def operator_of(request: Request) -> str:
    """The name that they typed. It is for the record, and proves nothing."""
    return unquote(request.cookies.get("burnish_name", ""))[:80]


def go(*path: str, **query: str | None) -> Response:
    asked = urlencode({name: value for name, value in query.items() if value})
    return RedirectResponse("/" + "/".join(quote(part, safe="") for part in path) + (f"?{asked}" if asked else ""), 303)


def download(name: str, content: bytes, kind: str) -> Response:
    return Response(content, media_type=kind, headers={"content-disposition": f'attachment; filename="{quote(name)}"'})


def table(name: str, columns: Sequence[str], rows: Sequence[Sequence[object]]) -> Response:
    """With a byte-order mark, without which Excel misreads Korean."""
    text = as_csv([dict(zip(columns, row, strict=True)) for row in rows], columns)
    return download(name, text.encode("utf-8-sig", errors="replace"), "text/csv")

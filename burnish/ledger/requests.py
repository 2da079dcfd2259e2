"""What a pipeline was asked. Its steps' traces say how far it got."""

from dataclasses import dataclass
from itertools import batched

from sqlalchemy import exists, func, insert, select

from burnish.ledger.database import Database
from burnish.ledger.schema import requests, reviews, traces
from burnish.records import Case, from_json

_INSERT = insert(requests)
ID_CHARS = 16
"""Of a request's id, with which those of its steps begin."""


@dataclass(frozen=True)
class PipelineRequest:
    id: str
    pipeline: str
    version: int
    steps: tuple[tuple[str, str], ...]
    """Each one's name and skill."""
    case: Case
    started_at: float


class Requests:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, request: PipelineRequest) -> None:
        with self._database.write() as connection:
            connection.execute(_INSERT, {"id": request.id, "request": request})

    def get(self, request_id: str) -> PipelineRequest | None:
        rows = self._database.rows(select(requests).where(requests.c.id == request_id))
        return next((from_json(PipelineRequest, row.request) for row in rows), None)

    def unfinished(self) -> list[PipelineRequest]:
        """Those that were neither shipped nor held, oldest first."""
        rows = self._database.rows(select(requests).where(~exists().where(traces.c.id == requests.c.id)))
        return sorted((from_json(PipelineRequest, row.request) for row in rows), key=lambda request: request.started_at)

    def released(self) -> list[PipelineRequest]:
        """Those with a step that a reviewer released, and no trace of their last step."""
        steps = select(func.substr(reviews.c.trace, 1, ID_CHARS)).where(
            reviews.c.pipeline.is_not(None), reviews.c.state.in_(["approved", "edited"])
        )
        rows = self._database.rows(select(requests).where(requests.c.id.in_(steps)))
        found = {f"{row.id}-{len(row.request['steps'])}": row.request for row in rows}
        for some in batched(list(found), 5000, strict=False):
            for row in self._database.rows(select(traces.c.id).where(traces.c.id.in_(some))):
                del found[row.id]
        return [from_json(PipelineRequest, request) for request in found.values()]

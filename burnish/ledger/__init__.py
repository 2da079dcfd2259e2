"""The record of traces, paid calls, runs, versions and reviews."""

from pathlib import Path

from burnish.ledger.budgets import Budgets
from burnish.ledger.calls import Calls
from burnish.ledger.canaries import Canaries
from burnish.ledger.database import Database, Sqlite
from burnish.ledger.deliveries import Deliveries
from burnish.ledger.exports import Exports
from burnish.ledger.feedback import Feedback
from burnish.ledger.imports import Imports
from burnish.ledger.postgres import Postgres
from burnish.ledger.queue import ReviewQueue
from burnish.ledger.requests import Requests
from burnish.ledger.runs import Runs
from burnish.ledger.shifts import Shifts
from burnish.ledger.splits import Splits
from burnish.ledger.tallies import Tallies
from burnish.ledger.traces import Traces
from burnish.ledger.versions import Versions


class Ledger:
    def __init__(self, path: Path, url: str | None = None) -> None:
        """At `path`, unless there is a `url` of PostgreSQL."""
        self.path, self.url = path, url
        self.database: Database = Postgres(url, path) if url else Sqlite(path)
        self.budgets = Budgets(self.database)
        self.calls = Calls(self.database)
        self.canaries = Canaries(self.database)
        self.deliveries = Deliveries(self.database)
        self.exports = Exports(self.database)
        self.feedback = Feedback(self.database)
        self.imports = Imports(self.database)
        self.requests = Requests(self.database)
        self.runs = Runs(self.database)
        self.shifts = Shifts(self.database)
        self.splits = Splits(self.database)
        self.tallies = Tallies(self.database)
        self.traces = Traces(self.database)
        self.queue = ReviewQueue(self.database, self.traces)
        self.versions = Versions(self.database)

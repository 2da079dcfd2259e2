"""Prometheus's view of one gateway."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from burnish.records import Held, Shipped
from burnish.workspace import Workspace

_SECONDS = (0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300)


class Metrics(Collector):
    """Only names that were served become labels, so a caller cannot add series."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        own = self.registry = CollectorRegistry()
        self.in_flight = Gauge("burnish_requests_in_flight", "Requests at the gate now.", registry=own)
        self._turned_away = Counter("burnish_requests_turned_away", "By HTTP status.", ["status"], registry=own)
        self._requests = Counter("burnish_requests", "By how they ended.", ["skill", "outcome"], registry=own)
        self._drafts = Counter("burnish_first_drafts", "By their verdict.", ["skill", "verdict"], registry=own)
        self._tokens = Counter("burnish_tokens", "Read and written.", ["skill", "role"], registry=own)
        self._seconds = Histogram("burnish_request_seconds", "At the gate.", ["skill"], registry=own, buckets=_SECONDS)
        ProcessCollector(registry=own)
        own.register(self)

    def count(self, skill: str, result: Shipped | Held, seconds: float) -> None:
        self._requests.labels(skill, result.reason if isinstance(result, Held) else "shipped").inc()
        self._drafts.labels(skill, result.attempts[0].verdict.status).inc()
        self._seconds.labels(skill).observe(seconds)
        for role, usage in result.usage.items():
            self._tokens.labels(skill, role).inc(usage.tokens)

    def answered(self, path: str, status: int) -> None:
        if path == "/v1/chat/completions" and status not in (200, 422):
            self._turned_away.labels(status).inc()

    def collect(self) -> Iterator[GaugeMetricFamily]:
        """What the ledger knows, which all gateways of a workspace share."""
        yield GaugeMetricFamily("burnish_reviews_waiting", "Open reviews.", self._workspace.queue(limit=0).total)
        versions = GaugeMetricFamily("burnish_live_version", "Its number.", labels=["skill"])
        for name, live in self._workspace.versions().items():
            if live:
                versions.add_metric([name], live.number)
        yield versions

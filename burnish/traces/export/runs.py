"""A search as an MLflow run: metrics for each round, and every candidate as an artifact.

A comparison is a parent run, whose children are its searches.
"""

import json
import re
import time
from collections.abc import Iterator, Sequence
from typing import Any

from mlflow.entities import Metric, Param

from burnish.ledger.runs import StoredEvent, StoredRun
from burnish.records import CandidateJudged, RoundEnded, Usage, to_json
from burnish.records.codec import fields_as_text
from burnish.traces.export.destination import Destination

_STATUS = {"running": "RUNNING", "stopped": "KILLED", "finished": "FINISHED"}
_TABLES = json.dumps([{"path": f"{name}.json", "type": "table"} for name in ("candidates", "rounds")])


def export_run(place: Destination, run: StoredRun) -> str:
    """Returns the run's page, from the root of MLflow's site."""
    mark = place.mark(run.id)
    target = mark.get("run") or _create(place, run)
    if mark.get("status") != "finished":
        events = place.ledger.runs.events(run.id)
        if (mark.get("status"), mark.get("events")) != (run.status, len(events)):
            if place.client.get_run(target).info.lifecycle_stage == "active":
                _update(place, run, target, events, mark.get("events", 0))
            place.set_mark(run.id, run=target, events=len(events), status=run.status)
    return f"#/experiments/{place.experiment}/runs/{target}"


def _create(place: Destination, run: StoredRun) -> str:
    # An export that crashed may have made the run without marking it.
    made = place.client.search_runs([place.experiment], f"tags.`burnish.run` = '{run.id}'")
    options = {
        name: ",".join(map(str, value)) if isinstance(value, list) else value
        for name, value in run.plan["options"].items()
        if not name.startswith("max_")
    }
    tags, title = {"burnish.run": run.id, "burnish.skill": run.skill, "burnish.kind": run.kind}, run.id
    if run.kind != "comparison":
        tags["mlflow.loggedArtifacts"] = _TABLES
    if run.parent:
        tags["mlflow.parentRunId"] = place.mark(run.parent)["run"]
        title = f"{options['optimizer']}, seed {options['seed']}"
    found = made[0] if made else place.client.create_run(place.experiment, int(run.started_at * 1000), tags, title)
    models = {role: spec["model"] for role, spec in run.plan["fingerprint"]["models"].items()}
    params = {**options, **models, "live_version": run.plan["version"]}
    place.client.log_batch(found.info.run_id, params=[Param(name, str(value)) for name, value in params.items()])
    return str(found.info.run_id)


def _update(place: Destination, run: StoredRun, target: str, events: Sequence[StoredEvent], done: int) -> None:
    client, at = place.client, int(run.started_at * 1000)  # a fixed time, so that MLflow drops a repeated metric
    values = [(name, value, event.round) for event in events[done:] for name, value in _metrics(event)]
    values += [(name, value, 0) for name, value in _RESULTS[run.kind](run.report)] if run.report else []
    client.log_batch(target, [Metric(name, value, at, step) for name, value, step in values if value is not None])
    candidates = []
    for number, event in enumerate(events):
        if isinstance(event, CandidateJudged):
            candidates.append(_candidate(event, f"candidates/{number:03}-{event.fate}-{event.candidate.id}.md"))
            if number >= done:
                client.log_text(target, fields_as_text(event.candidate.components), candidates[-1]["text"])
    rounds = [dict(_metrics(e), round=e.round, frontier=e.frontier) for e in events if isinstance(e, RoundEnded)]
    for name, rows in (("candidates", candidates), ("rounds", rounds)) if run.kind != "comparison" else ():
        columns = list({column: None for row in rows for column in row})
        table = {"columns": columns, "data": [[row.get(column) for column in columns] for row in rows]}
        client.log_dict(target, to_json(table), f"{name}.json")
    if run.report:
        client.log_dict(target, run.report, "report.json")
    if run.report and run.kind == "evolution":
        client.set_tag(target, "burnish.outcome", run.report["outcome"])
    if run.status == "running":
        client.update_run(target, status=_STATUS[run.status])
    else:
        ended = run.started_at + run.report["seconds"] if run.report and "seconds" in run.report else time.time()
        client.set_terminated(target, _STATUS[run.status], int(ended * 1000))


def _candidate(event: CandidateJudged, text: str) -> dict[str, Any]:
    told = {name: getattr(event, name) for name in ("round", "fate", "source", "score", "reason")}
    return {"id": event.candidate.id, "parent": event.candidate.parent, **told, "text": text}


def _metrics(event: StoredEvent) -> Iterator[tuple[str, float | None]]:
    if isinstance(event, CandidateJudged):
        yield "candidate_score", event.score
        return
    total = sum(event.usage.values(), Usage())
    yield from {"best_score": event.best, "frontier_size": len(event.frontier), "rollouts": event.rollouts}.items()
    yield from {"tokens": total.tokens, "cost": total.cost}.items()
    yield from ((f"tokens_{role}", usage.tokens) for role, usage in event.usage.items())


def _results(report: dict[str, Any]) -> Iterator[tuple[str, float | None]]:
    test = dict(report["test"])
    test["gain_low"], test["gain_high"] = test.pop("interval") or (None, None)
    yield from ((f"test_{name}", value) for name, value in test.items())
    yield from _spent(report)


def _arm_results(report: dict[str, Any]) -> Iterator[tuple[str, float | None]]:
    """Under an evolution's names, so that the two can be charted together."""
    test = {"candidate": "test", "candidate_pass_rate": "pass_rate", "n": "measured", "total": "total"}
    yield from ((f"test_{name}", report[field]) for name, field in test.items())
    yield from ((name, report[name]) for name in ("seconds", "length", "demos", "refused"))
    yield "total_rollouts", report["rollouts"]
    yield from _spent(report)


def _comparison_results(report: dict[str, Any]) -> Iterator[tuple[str, float | None]]:
    for name, arm in report["arms"].items():
        figures = {field: arm[field] for field in ("test", "rollouts", "tokens", "cost", "seconds")}
        figures["test_low"], figures["test_high"] = arm["interval"] or (None, None)
        if difference := arm["difference"]:
            figures["difference"] = difference["mean"]
            figures["difference_low"], figures["difference_high"] = difference["interval"]
        prefix = re.sub(r"[^\w-]", "_", name)[-200:]  # MLflow refuses a long name, or one that reads as a path
        yield from ((f"{prefix}/{field}", value) for field, value in figures.items())
    yield "test_live", report["live"]["test"]
    yield from _spent(report)


def _spent(report: dict[str, Any]) -> Iterator[tuple[str, float | None]]:
    total = sum((Usage(**usage) for usage in report["usage"].values()), Usage())
    yield from {"total_tokens": total.tokens, "total_cost": total.cost}.items()


_RESULTS = {"evolution": _results, "arm": _arm_results, "comparison": _comparison_results}

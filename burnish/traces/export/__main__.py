"""One export. `Tracker` gives the order on standard input, and reads the result from the last line of output."""

import json
import os
import sys
from pathlib import Path
from typing import Any

from burnish.ledger import Ledger
from burnish.ledger.exports import EXPORTING
from burnish.traces.tracker import PAGES, TrackingSettings


def export(ledger: Ledger, order: dict[str, Any]) -> dict[str, Any]:
    # These are for the application's own tracing. Here they would drop traces, or send them to its collector.
    for name in [name for name in os.environ if name.startswith(("OTEL_", "MLFLOW_TRACE_", "MLFLOW_TRACING_"))]:
        del os.environ[name]
    os.environ["MLFLOW_TRACKING_URI"] = order["uri"]
    os.environ["MLFLOW_ENABLE_ASYNC_TRACE_LOGGING"] = "false"  # the default drops traces under load
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "1")  # the default waits minutes for a dead server
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "20")
    from burnish.traces.export.destination import Destination
    from burnish.traces.export.runs import export_run
    from burnish.traces.export.traces import drop_pruned, export_traces
    from burnish.traces.export.versions import export_versions

    places = [Destination(ledger, order["uri"], skill) for skill in ledger.versions.skills()]
    warnings = [warning for place in places for warning in export_versions(place)]
    runs = [(run, place) for place in places for run in ledger.runs.all(place.skill)]
    runs.sort(key=lambda pair: (pair[0].parent is not None, pair[0].started_at))  # parents before their children
    exported = [(run, export_run(place, run)) for run, place in runs]
    # The last page is the one that `burnish ui` opens, so it is never a child's.
    pages = {run.id: page for run, page in sorted(exported, key=lambda pair: pair[0].parent is None)}
    skills = {place.skill: f"#/experiments/{place.experiment}" for place in places}
    ledger.exports.set_mark(PAGES, {"runs": pages, "skills": skills})
    settings = TrackingSettings(**order["settings"])
    drop_pruned(ledger, order["uri"], places)
    traces = sum(export_traces(place, settings, order["most_traces"]) for place in places)
    return {"runs": pages, "traces": traces, "warnings": warnings}


def main() -> None:
    order = json.load(sys.stdin)
    if order["background"] and hasattr(os, "nice"):
        os.nice(19)  # an embedded model slows several times over when it shares a core
    result: dict[str, Any] = {"runs": {}, "traces": 0, "warnings": []}
    try:
        ledger = Ledger(Path(order["ledger"]), order["ledger_url"])
        with ledger.database.lock(EXPORTING, timeout=0 if order["background"] else 120):
            result = export(ledger, order)
    except TimeoutError:
        if not order["background"]:
            sys.exit("another export is still running")
    except Exception as error:
        sys.exit(" ".join(f"{type(error).__name__}: {error}".split()))
    print(f"\n{json.dumps(result)}")


if __name__ == "__main__":
    main()

"""Keeps MLflow caught up with the ledger.

The export runs in a process of its own. MLflow takes seconds to import, and its tracing is global state that
would mix with the application's own.
"""

import json
import logging
import os
import re
import socket
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any
from urllib.parse import quote

from pydantic import Field

from burnish.errors import BurnishError, InputError
from burnish.files.settings import Settings
from burnish.ledger import Ledger
from burnish.ledger.redaction import Address, redact

BACKGROUND_SECONDS = 60
VIEWER_PORT = 5050
LOCAL_STORE = "mlflow.db"
PAGES = "mlflow/pages"
TRACES_WHILE_WAITING = 200
_log = logging.getLogger("burnish")


class TrackingSettings(Settings):
    enabled: bool = True
    uri: Address | None = None
    traces_per_minute: int = Field(60, ge=0)
    """Past this rate, only failures and a sample are exported."""
    sample: float = Field(0.05, ge=0, le=1)


class Tracker:
    def __init__(self, ledger: Ledger, settings: TrackingSettings) -> None:
        self.enabled = settings.enabled
        self.lives_on = False
        self._ledger = ledger
        self._settings = settings
        self._scheduled = threading.Lock()

    @property
    def uri(self) -> str:
        return os.getenv("MLFLOW_TRACKING_URI") or self._settings.uri or local_uri(self._ledger.database.folder)

    @property
    def is_remote(self) -> bool:
        return self.uri.startswith(("http://", "https://"))

    def link(self, *, run: str = "", skill: str = "", port: int = VIEWER_PORT) -> str:
        """To MLflow's page of a run or a skill, or to its front page while it has none."""
        site = re.sub("://[^/]*@", "://", self.uri.rstrip("/")) if self.is_remote else f"http://127.0.0.1:{port}"
        pages = self._ledger.exports.mark(PAGES) if run or skill else {}
        return f"{site}/{pages.get('runs', {}).get(run) or pages.get('skills', {}).get(skill, '')}"

    def sync(self, most_traces: int | None = None, *, background: bool = False) -> dict[str, Any]:
        """Export all that MLflow lacks. Returns the counts, and the page of each run."""
        if not self.enabled:
            raise InputError("Tracking is off. Set `tracking: {enabled: true}` in burnish.yaml.")
        order = {
            "ledger": str(self._ledger.path),
            "ledger_url": self._ledger.url,
            "uri": self.uri,
            "settings": self._settings.model_dump(),
            "most_traces": most_traces,
            "background": background,
        }
        command = [sys.executable, "-P", "-m", "burnish.traces.export"]
        done = subprocess.run(command, input=json.dumps(order).encode(), capture_output=True)
        said = (done.stderr if done.returncode else done.stdout).decode(errors="replace").strip().rpartition("\n")[2]
        if done.returncode:
            cause = re.sub(r"://[^/@\s]+@", "://", redact(said))[:400].rstrip(".")
            raise BurnishError(f"MLflow is behind: {cause}. The ledger has it all; run `burnish sync` to catch up.")
        result: dict[str, Any] = json.loads(said)
        for warning in result["warnings"]:
            _log.warning(warning)
        return result

    def follow(self, *, background: bool = False) -> None:
        """MLflow is only a view, so its failure never fails the operation that it follows."""
        try:
            if self.enabled:
                self.sync(None if background else TRACES_WHILE_WAITING, background=background)
        except BurnishError as error:
            _log.warning(error)

    def after_change(self) -> None:
        """A server's pages do not wait for MLflow. A command does, since its process is about to end."""
        if self.lives_on:
            threading.Thread(target=self.follow, daemon=True).start()
        else:
            self.follow()

    def soon(self) -> None:
        """Follow within a minute, if this process lives that long. Otherwise the next export catches up."""
        if self.enabled and self._scheduled.acquire(blocking=False):
            timer = threading.Timer(BACKGROUND_SECONDS, self._catch_up)
            timer.daemon = True
            timer.start()

    def viewer(self, port: int) -> tuple[list[str], dict[str, str]]:
        """The command and environment that serve MLflow's pages on loopback."""
        try:
            socket.create_server(("127.0.0.1", port)).close()
        except OSError as error:
            raise InputError(
                f"Port {port} cannot be used: {os.strerror(error.errno or 0)}. Pass another --port."
            ) from None
        command = [sys.executable, "-P", "-m", "mlflow", "server", "--host", "127.0.0.1", "--port", str(port)]
        command += ["--workers", "1", "--no-serve-artifacts"]
        # With a `docker` on its PATH, the server would open the Docker socket.
        quiet = {"PATH": "", "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_BACKEND_STORE_URI": self.uri}
        return command, {**os.environ, **quiet}

    def _catch_up(self) -> None:
        self._scheduled.release()  # first, so that what is stored during this export schedules the next
        self.follow(background=True)


def local_uri(folder: Path) -> str:
    return f"sqlite:///{quote((folder / LOCAL_STORE).as_posix(), safe='/: ')}"

"""What the groups of operations share."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from datetime import date
from os import PathLike
from pathlib import Path
from typing import Any

from burnish.cluster import cluster_at
from burnish.config import WorkspaceSettings
from burnish.errors import InputError
from burnish.experiments.spreading import Spread
from burnish.experiments.subject import Subject
from burnish.judges import Judge
from burnish.ledger.versions import Version
from burnish.records import Event, Progress
from burnish.traces import Tracker
from burnish.wiring import Wiring

Location = str | PathLike[str]
Listener = Callable[[Event], None]


def ignore(event: Event) -> None:
    pass


class Base:
    def __init__(self, root: Location = ".", *, clock: Callable[[], date] = date.today) -> None:
        self.root = Path(root).expanduser().absolute()
        self._clock = clock
        self._wiring = Wiring(self.root, clock)
        settings = self._wiring.settings()
        self._ledger = self._wiring.ledger
        self.capacity = 4 * settings.concurrency
        """How many requests `arun` serves at once. More wait their turn."""
        self._threads = ThreadPoolExecutor(self.capacity, "burnish")
        self.tracker = Tracker(self._ledger, settings.tracking)

    def settings(self) -> WorkspaceSettings:
        return self._wiring.settings()

    def skills(self) -> list[str]:
        return sorted(self._wiring.skill_paths())

    def pipelines(self) -> list[str]:
        """Each works wherever a skill's name does."""
        return self._wiring.pipelines()

    def names(self) -> list[str]:
        """Of all that can be evolved: skills, their drafts, pipelines and targets."""
        return self._wiring.names()

    def define_pipeline(
        self, name: str, steps: Sequence[str | Mapping[str, Any]], *, prepare: Callable[..., Any] | None = None
    ) -> None:
        """As `pipelines/NAME.yaml` would, for this instance."""
        self._wiring.define_pipeline(name, steps, prepare)

    def judge(self, skill: str) -> Judge:
        return self._wiring.subject(skill).judge

    @contextmanager
    def _tracked(self, on_event: Listener) -> Iterator[Listener]:
        def listen(event: Event) -> None:
            self.tracker.soon()
            on_event(event)

        yield listen
        if self.tracker.enabled:
            on_event(Progress("tracking"))
        self.tracker.follow()

    def _cluster(self, address: str | None, subject: Subject) -> AbstractContextManager[Spread | None]:
        return cluster_at(address, self._wiring, subject, self._clock())

    def _last_live(self, skill: str) -> tuple[Version, str]:
        """With what is wrong with its file, if that cannot be read."""
        try:
            return self._wiring.skill(skill).live(), ""
        except InputError as error:
            if (stored := self._ledger.versions.live(skill)) is None:
                raise
            return stored, str(error)

    def _traced(self, skill: str) -> str:
        return skill if skill in self._ledger.tallies.skills() else self._wiring.skill(skill).name

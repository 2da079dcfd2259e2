"""Change control."""

from pathlib import Path
from typing import Any

from burnish.experiments import promotion
from burnish.experiments.branching import Branch, commit_to_branch
from burnish.experiments.changes import Difference, difference
from burnish.experiments.evidence import evidence_of, find_run, write_bundle
from burnish.ledger.canaries import Canary
from burnish.ledger.versions import Change, Version
from burnish.workspace.base import Base, Location


class Changes(Base):
    def promote(
        self,
        skill: str,
        run: str | None = None,
        *,
        bundle: Location | None = None,
        hand_edit: bool = False,
        force: bool = False,
        reason: str = "",
        by: str = "",
        over: int | None = None,
    ) -> Version:
        """By default the canary, or else the latest finished run's candidate. See `rollback` for `over`."""
        order = _order(run, bundle, hand_edit, force, reason, by, over)
        version = promotion.promote(self._wiring.subject(skill), order)
        self.tracker.after_change()
        return version

    def start_canary(self, skill: str, share: float, run: str | None = None, **options: Any) -> Canary:
        """Serve the candidate to a share of the requests, until `promote` or `rollback`, or until it proves worse.

        `options` are those of `promote`.
        """
        return promotion.start_canary(self._wiring.subject(skill), _order(run, **options), share)

    def canary(self, skill: str) -> Canary | None:
        """The one that runs, or else the latest."""
        return self._ledger.canaries.latest(self.live(skill).skill)

    def branch(self, skill: str, run: str | None = None, **options: Any) -> Branch:
        """Commit the candidate on a new git branch, with its evidence. `options` are those of `promote`."""
        return commit_to_branch(self._wiring.subject(skill), _order(run, **options))

    def rollback(
        self, skill: str, to: int | None = None, *, reason: str = "", by: str = "", over: int | None = None
    ) -> Version:
        """With `over`, it is refused unless that version is still the live one."""
        if over is not None:
            promotion.require_still_live(self._last_live(skill)[0], over)
        version = self._wiring.skill(skill).roll_back(to, actor=by, reason=reason)
        self.tracker.after_change()
        return version

    def live(self, skill: str) -> Version:
        return self._wiring.skill(skill).live()

    def history(self, skill: str) -> list[Change]:
        self.live(skill)
        return self._ledger.versions.history(skill)

    def diff(self, skill: str, run: str | None = None, *, old: int | None = None, new: int | None = None) -> Difference:
        return difference(self._wiring.skill(skill), self._ledger, run, old, new)

    def export(self, run: str, path: Location) -> None:
        """Write a run's candidate and evidence as one file, for `promote(bundle=...)` in another workspace."""
        self._wiring.refuse_to_overwrite(Path(path))
        stored = find_run(self._ledger, run)
        write_bundle(evidence_of(self._wiring.skill(stored.skill), stored), Path(path))


def _order(
    run: str | None = None,
    bundle: Location | None = None,
    hand_edit: bool = False,
    force: bool = False,
    reason: str = "",
    by: str = "",
    over: int | None = None,
) -> promotion.Order:
    return promotion.Order(run, None if bundle is None else Path(bundle), hand_edit, force, reason, by, over)

"""What differs between a skill's versions and candidates."""

from dataclasses import dataclass

from burnish.errors import InputError
from burnish.experiments.evidence import evidence_of, find_run
from burnish.experiments.report import Plan
from burnish.ledger import Ledger
from burnish.records import Edit, from_json
from burnish.skills.diff import DiffLine, labelled_diff
from burnish.skills.versions import VersionedSkill


@dataclass(frozen=True)
class Difference:
    skill: str
    version: int
    """The live one."""
    before: str
    after: str
    lines: tuple[DiffLine, ...]
    edits: tuple[Edit, ...]

    @property
    def text(self) -> str:
        return "".join(f"{line.text}\n" for line in self.lines)


def difference(skill: VersionedSkill, ledger: Ledger, run: str | None, old: int | None, new: int | None) -> Difference:
    """By default, a hand edit or a candidate that waits for promotion, or else the last change."""
    if run and new:
        raise InputError("Give either --run or --to.")
    live, history = skill.live(), ledger.versions.history(skill.name)
    if run is None and old is None and new is None:
        if (edited := skill.on_disk()) != live.content:  # under `require_promotion`
            names = f"version {live.number}", "the hand edit"
            lines = labelled_diff(live.content.decode(), edited.decode(errors="replace"), names, ())
            return Difference(skill.name, live.number, *names, tuple(lines), ())
        moves = [change.version for change in history if change.moved]
        latest = next((stored for stored in ledger.runs.of(skill.name) if stored.report), None)
        if (
            latest
            and (latest.report or {})["candidate_path"]
            and latest.started_at > max(c.at for c in history if c.moved)
        ):
            run = latest.id
        elif len(moves) > 1:
            old = moves[-2]
    if run:
        stored = find_run(ledger, run, skill.name)
        evidence = evidence_of(skill, stored)
        base = from_json(Plan, stored.plan).version
        after, name, edits = evidence.content, f"the candidate of run {run}", evidence.report.edits
    else:
        version = live if new is None else skill.version(new)
        base = version.previous or version.number
        made = next((c.evidence["edits"] for c in history if c.version == version.number and c.evidence), ())
        after, name = version.content.decode(errors="replace"), f"version {version.number}"
        edits = tuple(from_json(Edit, edit) for edit in made)
    before = skill.version(base if old is None else old)
    names = f"version {before.number}", name
    lines = labelled_diff(before.content.decode(errors="replace"), after, names, edits)
    return Difference(skill.name, live.number, *names, tuple(lines), edits)

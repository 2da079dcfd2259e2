"""A candidate with the proof of its gain, which can travel to another workspace as one file."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from burnish.errors import InputError, RefusedError, suggestion
from burnish.experiments.fingerprint import Fingerprint
from burnish.experiments.report import Choice, Plan, Report
from burnish.files.atomic import write_atomically
from burnish.files.text import read_text
from burnish.ledger import Ledger
from burnish.ledger.runs import StoredRun
from burnish.records import digest, from_json, to_json
from burnish.skills.versions import VersionedSkill

FORMAT = 1
MAX_BYTES = 64_000_000
NO_EVIDENCE = "A comparison spends no look at the sealed cases, so it proves no candidate."


@dataclass(frozen=True)
class Evidence:
    content: str
    """The whole file that was scored."""
    report: Report
    fingerprint: Fingerprint


def comparisons_aside(ledger: Ledger, skill: str, why: str) -> str:
    """For a message that would puzzle someone who has only run a comparison."""
    return f" {why}" if ledger.runs.of(skill, "comparison") else ""


def find_run(ledger: Ledger, run: str | None, skill: str | None = None) -> StoredRun:
    """A finished run by its id or, given none, the skill's latest."""
    if run is None:
        found = next((stored for stored in ledger.runs.of(skill or "") if stored.status == "finished"), None)
        if found is None:
            aside = comparisons_aside(ledger, skill or "", NO_EVIDENCE)
            raise RefusedError(
                f"'{skill}' has no finished run.{aside} Start one with: burnish evolve {skill} --budget 200"
            )
        return found
    found = ledger.runs.get(run)
    if found is None or skill not in (None, found.skill):
        known = [
            stored.id for name in ([skill] if skill else ledger.versions.skills()) for stored in ledger.runs.of(name)
        ]
        raise InputError(f"There is no run '{run}'{f' of {skill!r}' if skill else ''}. {suggestion(run, known[:10])}")
    if found.kind != "evolution":
        raise RefusedError(
            f"Run {run} is {'part of ' if found.parent else ''}a comparison. {NO_EVIDENCE} "
            f"Get one with: burnish evolve {found.skill} --optimizer NAME --budget {found.plan['options']['budget']}"
        )
    if found.status != "finished":
        raise InputError(f"Run {run} is unfinished. Go on with: burnish evolve {found.skill} --resume")
    return found


def evidence_of(skill: VersionedSkill, run: StoredRun) -> Evidence:
    plan, choice = from_json(Plan, run.plan), from_json(Choice, run.choice)
    content = skill.parse(skill.version(plan.version).content).with_components(choice.candidate.components)
    return Evidence(content.decode(), from_json(Report, run.report), plan.fingerprint)


def write_bundle(evidence: Evidence, path: Path) -> None:
    """The checksum catches damage and stray edits. It is no signature: take bundles only from people you trust."""
    # The reflector's diagnosis may quote production traces, and no guard has read it.
    edits = tuple(replace(edit, reason="") if edit.source == "reflector" else edit for edit in evidence.report.edits)
    payload = to_json(
        replace(
            evidence, report=replace(evidence.report, candidate_path=None, report_path=None, edits=edits, frontier=())
        )
    )
    bundle = {"burnish_bundle": FORMAT, "checksum": digest(payload), **payload}
    write_atomically(path, json.dumps(bundle, indent=2, ensure_ascii=False).encode() + b"\n")


def read_bundle(path: Path) -> Evidence:
    try:
        bundle: dict[str, Any] = dict(json.loads(read_text(path, MAX_BYTES)))
        if (version := bundle.pop("burnish_bundle")) != FORMAT:
            raise InputError(f"{path}: the bundle has format {version}, and this Burnish reads {FORMAT}. Upgrade it.")
        if bundle.pop("checksum") != digest(bundle):
            raise InputError(f"{path}: the bundle was changed after it was exported. Export it again.")
        return from_json(Evidence, bundle)
    except KeyError, TypeError, ValueError, ValidationError, RecursionError:
        raise InputError(f"{path}: this is not a whole bundle from `burnish export`.") from None

"""Nothing is promoted without evidence that still holds, or an operator's recorded reason."""

from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from burnish.errors import InputError, RefusedError
from burnish.experiments.evidence import Evidence, evidence_of, find_run, read_bundle
from burnish.experiments.evolution import candidate_path
from burnish.experiments.fingerprint import Fingerprint
from burnish.experiments.subject import Subject
from burnish.ledger.versions import Version


@dataclass(frozen=True)
class Order:
    """With no `run`, `bundle` or `hand_edit`, the skill's latest finished run is meant."""

    run: str | None
    bundle: Path | None
    hand_edit: bool
    force: bool
    reason: str
    actor: str


def promote(subject: Subject, order: Order) -> Version:
    if sum(map(bool, [order.run, order.bundle, order.hand_edit])) > 1:
        raise InputError("Give only one of --run, --bundle and --hand-edit.")
    if order.force and not order.reason.strip():
        raise InputError("--force needs a --reason, which goes on record.")
    if order.hand_edit:
        return _promote_file(subject, order)
    if order.bundle:
        return _promote_candidate(subject, read_bundle(order.bundle), order)
    run = find_run(subject.ledger, order.run, subject.name)
    try:
        if order.run is None:
            _refuse_if_withdrawn(subject, run.id)
        return _promote_candidate(subject, evidence_of(subject.ledger, run), order)
    except RefusedError as error:
        promoted = {version.run for version in subject.ledger.versions.all(subject.name)} | {run.id}
        for other in subject.ledger.runs.of(subject.name) if order.run is None else ():
            if other.id not in promoted and (other.report or {}).get("outcome") == "improved":
                error.add_note(f"An earlier run proved a candidate. Promote that one with --run {other.id}")
                break
        raise


def _refuse_if_withdrawn(subject: Subject, run: str) -> None:
    for change, following in pairwise(subject.ledger.versions.history(subject.name)):
        if change.run == run != subject.skill.live().run and following.action == "rollback":
            why = f" ({following.reason})" if following.reason else ""
            raise RefusedError(
                f"{following.actor} rolled this candidate back{why}. To promote it again, pass --run {run}"
            )


def _promote_file(subject: Subject, order: Order) -> Version:
    """Under `require_promotion`, this is the only way for a hand edit to go live."""
    live, content = subject.skill.live(), subject.skill.on_disk()
    if content == live.content:
        raise RefusedError(f"{subject.skill.path} is live already, as version {live.number}.")
    if not order.force:
        raise RefusedError("A hand edit has no evidence. To promote it unproven, pass --force --reason TEXT.")
    return subject.skill.promote(
        content, live, proven=False, run=None, actor=order.actor, reason=order.reason, evidence=None
    )


def _promote_candidate(subject: Subject, evidence: Evidence, order: Order) -> Version:
    report, content, live = evidence.report, evidence.content.encode(), subject.skill.live()
    if report.skill != subject.name:
        raise InputError(f"That evidence is about '{report.skill}', not '{subject.name}'.")
    if content == live.content:
        kept = f"Run {report.run} found nothing better than the live skill."
        raise RefusedError(f"That candidate is live already, as version {live.number}." if report.edits else kept)
    saved = candidate_path(subject, report.run)
    if saved.exists() and saved.read_bytes() != content:
        raise RefusedError(f"{saved} was edited after it was scored. Delete it to promote what was scored.")
    objection = _objection(subject, evidence, live, elsewhere=order.bundle is not None)
    if objection and not order.force:
        raise RefusedError(f"{objection} To promote it unproven, pass --force --reason TEXT.")
    record = {"outcome": report.outcome, "test": report.test, "edits": report.edits, "objection": objection}
    return subject.skill.promote(
        content, live, proven=objection is None, run=report.run, actor=order.actor, reason=order.reason, evidence=record
    )


def _objection(subject: Subject, evidence: Evidence, live: Version, *, elsewhere: bool) -> str | None:
    report = evidence.report
    if report.outcome != "improved":
        return f"Run {report.run} ended {report.outcome.replace('_', ' ')}. {report.reason}"
    changes = evidence.fingerprint.changes(Fingerprint.of(subject, live, subject.file_cases()), elsewhere=elsewhere)
    if subject.skill.on_disk() != live.content:
        changes.append(str(subject.skill.path))
    if changes:
        return f"The evidence of run {report.run} does not hold here, because these changed: {'; '.join(changes)}."
    proposed = subject.skill.parse(evidence.content.encode()).components
    if refusal := subject.guards.refusal(subject.candidate(live).components, proposed, subject.judge.wording):
        return f"This workspace's guards refuse the candidate: {refusal}."
    return subject.side_effect(proposed)

"""Nothing is promoted without evidence that still holds, or an operator's recorded reason."""

from dataclasses import dataclass
from pathlib import Path

from burnish.errors import InputError, RefusedError
from burnish.experiments.evidence import Evidence, evidence_of, find_run, read_bundle
from burnish.experiments.evolution import candidate_path
from burnish.experiments.fingerprint import Fingerprint
from burnish.experiments.memory import withdrawals
from burnish.experiments.subject import Subject
from burnish.ledger.canaries import Canary
from burnish.ledger.versions import Version
from burnish.skills.derived import DerivedSkill
from burnish.skills.versions import Approved


@dataclass(frozen=True)
class Order:
    """With no `run`, `bundle` or `hand_edit`, the canary is meant, or else the skill's latest finished run."""

    run: str | None
    bundle: Path | None
    hand_edit: bool
    force: bool
    reason: str
    actor: str
    over: int | None = None
    """The version that the operator saw as live."""


def promote(subject: Subject, order: Order) -> Version:
    return subject.skill.promote(approve(subject, order), order.actor, order.reason)


def start_canary(subject: Subject, order: Order, share: float) -> Canary:
    if not 0 < share < 1:
        raise InputError(f"A canary's share must be above 0 and below 1, such as 0.1 or 10%, and is {share:g}.")
    if isinstance(subject.skill, DerivedSkill) or not subject.skill.takes_requests:
        raise InputError(f"A canary needs one skill or prompt that `run` serves, and '{subject.name}' is not one.")
    subject.skill.stage(approve(subject, order), order.actor, order.reason, share)
    canary = subject.ledger.canaries.latest(subject.name)
    assert canary is not None
    return canary


def approve(subject: Subject, order: Order) -> Approved:
    if sum(map(bool, [order.run, order.bundle, order.hand_edit])) > 1:
        raise InputError("Give only one of --run, --bundle and --hand-edit.")
    if order.force and not order.reason.strip():
        raise InputError("--force needs a --reason, which goes on record.")
    if order.over is not None:
        require_still_live(subject.skill.live(), order.over)
    if order.hand_edit:
        return _approve_file(subject, order)
    if order.bundle:
        return _approve_candidate(subject, read_bundle(order.bundle), order)
    run = find_run(subject.ledger, order.run or _run_of_canary(subject), subject.name)
    try:
        if order.run is None and (undone := withdrawals(subject.ledger, subject.name).get(run.id)):
            why = f" ({undone.reason})" if undone.reason else ""
            raise RefusedError(
                f"{undone.actor} rolled this candidate back{why}. To promote it again, pass --run {run.id}"
            )
        return _approve_candidate(subject, evidence_of(subject.skill, run), order)
    except RefusedError as error:
        promoted = {version.run for version in subject.ledger.versions.all(subject.name)} | {run.id}
        for other in subject.ledger.runs.of(subject.name) if order.run is None else ():
            if other.id not in promoted and (other.report or {}).get("outcome") == "improved":
                error.add_note(f"An earlier run proved a candidate. Promote that one with --run {other.id}")
                break
        raise


def require_still_live(live: Version, number: int) -> None:
    if live.number != number:
        raise RefusedError(f"Someone else has made version {live.number} of '{live.skill}' live. See its history.")


def _run_of_canary(subject: Subject) -> str | None:
    if (canary := subject.skill.live().canary) is None:
        return None
    if subject.ledger.runs.get(run := subject.skill.version(canary).run or "") is None:
        raise InputError(
            f"The canary of '{subject.name}' came from a {'bundle' if run else 'hand edit'}. Name that again."
        )
    return run


def _approve_file(subject: Subject, order: Order) -> Approved:
    """Under `require_promotion`, this is the only way for a hand edit to go live."""
    live, content = subject.skill.live(), subject.skill.on_disk()
    if content == live.content:
        raise RefusedError(f"{subject.skill.path} is live already, as version {live.number}.")
    if not order.force:
        raise RefusedError("A hand edit has no evidence. To promote it unproven, pass --force --reason TEXT.")
    subject.skill.read(content)
    return Approved(content, live)


def _approve_candidate(subject: Subject, evidence: Evidence, order: Order) -> Approved:
    report, content, live = evidence.report, evidence.content.encode(), subject.skill.live()
    if report.skill != subject.name:
        raise InputError(f"That evidence is about '{report.skill}', not '{subject.name}'.")
    if content == live.content:
        kept = f"Run {report.run} found nothing better than the live skill."
        raise RefusedError(
            f"That candidate is live already, as version {live.number}."
            if report.candidate_path or report.edits
            else kept
        )
    subject.skill.read(content)
    saved = candidate_path(subject, report.run)
    if saved.exists() and saved.read_bytes() != content:
        raise RefusedError(f"{saved} was edited after it was scored. Delete it to promote what was scored.")
    objection = objection_to(subject, evidence, live, elsewhere=order.bundle is not None)
    objection = objection or subject.side_effect(subject.skill.parse(content).components)
    if objection and not order.force:
        raise RefusedError(f"{objection} To promote it unproven, pass --force --reason TEXT.")
    record = {"outcome": report.outcome, "test": report.test, "edits": report.edits, "objection": objection}
    return Approved(content, live, objection is None, report.run, record)


def objection_to(subject: Subject, evidence: Evidence, live: Version, *, elsewhere: bool = False) -> str | None:
    """Why the evidence does not hold. No model is called."""
    report = evidence.report
    if report.outcome != "improved":
        return f"Run {report.run} ended {report.outcome.replace('_', ' ')}. {report.reason}"
    changes = evidence.fingerprint.changes(Fingerprint.of(subject, live, subject.file_cases()), elsewhere=elsewhere)
    file = subject.skill.on_disk()
    if file not in (live.content, evidence.content.encode()) and not subject.skill.is_behind(file):
        changes.append(str(subject.skill.path))
    if changes:
        return f"The evidence of run {report.run} does not hold here, because these changed: {'; '.join(changes)}."
    proposed = subject.skill.parse(evidence.content.encode()).components
    if refusal := subject.guards.refusal(subject.seed(live).components, proposed, subject.judge.wording):
        return f"This workspace's guards refuse the candidate: {refusal}."
    return None

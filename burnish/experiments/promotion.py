"""Nothing is promoted without evidence that still holds, or an operator's recorded reason."""

from burnish.errors import InputError, RefusedError
from burnish.experiments.evidence import Evidence
from burnish.experiments.evolution import candidate_path
from burnish.experiments.fingerprint import Fingerprint
from burnish.experiments.subject import Subject
from burnish.ledger.versions import Version
from burnish.skills.document import BODY


def promote(subject: Subject, evidence: Evidence, *, elsewhere: bool, force: bool, reason: str, actor: str) -> Version:
    report, content, live = evidence.report, evidence.content.encode(), subject.skill.live()
    if report.skill != subject.name:
        raise InputError(f"That evidence is about '{report.skill}', not '{subject.name}'.")
    if content == live.content:
        kept = f"Run {report.run} found nothing better than the live skill."
        raise RefusedError(f"That candidate is live already, as version {live.number}." if report.edits else kept)
    saved = candidate_path(subject, report.run)
    if saved.exists() and saved.read_bytes() != content:
        raise RefusedError(f"{saved} was edited after it was scored. Delete it to promote what was scored.")
    objection = _objection(subject, evidence, live, elsewhere)
    if objection and not force:
        raise RefusedError(f"{objection} To promote it unproven, pass --force --reason TEXT.")
    record = {"outcome": report.outcome, "test": report.test, "edits": report.edits, "objection": objection}
    return subject.skill.promote(
        content, live, proven=objection is None, run=report.run, actor=actor, reason=reason, evidence=record
    )


def _objection(subject: Subject, evidence: Evidence, live: Version, elsewhere: bool) -> str | None:
    report = evidence.report
    if report.outcome != "improved":
        return f"Run {report.run} ended {report.outcome.replace('_', ' ')}. {report.reason}"
    changes = evidence.fingerprint.changes(Fingerprint.of(subject, live, subject.file_cases()), elsewhere=elsewhere)
    if subject.skill.on_disk() != live.content:
        changes.append(str(subject.skill.path))
    if changes:
        return f"The evidence of run {report.run} does not hold here, because these changed: {'; '.join(changes)}."
    body = subject.skill.parse(evidence.content.encode()).body
    if refusal := subject.guards.refusal(subject.candidate(live).components, {BODY: body}):
        return f"This workspace's guards refuse the candidate: {refusal}."
    return None

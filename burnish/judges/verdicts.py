"""From findings to a verdict. Code decides, and never a model."""

from collections.abc import Sequence
from dataclasses import replace
from math import inf

from pydantic import Field

from burnish.files.settings import Settings
from burnish.judges.check import Check
from burnish.language.leaks import mask_leaks
from burnish.ledger.redaction import redact
from burnish.records import Finding, Flag, HoldReason, Step, Verdict


class ReviewPolicy(Settings):
    """Which passing drafts a person sees."""

    margin: float = Field(0, ge=0, le=1)
    split_votes: bool = False
    sample: float = Field(0, ge=0, le=1)
    """The share of shipped outputs that is queued as well. Nothing else can show what the judge misses."""

    def doubt(self, verdict: Verdict, threshold: float) -> HoldReason | None:
        if round((verdict.score or 0) - threshold, 12) < self.margin and verdict.score != 1:
            return "borderline"
        split = any(finding.votes and min(finding.votes) for finding in verdict.findings)
        return "split_vote" if split and self.split_votes else None


def decide(findings: Sequence[Finding], threshold: float) -> Verdict:
    points = [finding.weight * finding.score for finding in findings if finding.score is not None]
    if len(points) < len(findings):
        return Verdict("unmeasured", None, tuple(findings))
    if not any(finding.weight or finding.blocking for finding in findings):
        return Verdict.unmeasured("judge", "No check that counts applies to this case.")
    if any(finding.blocking and not finding.passed for finding in findings):
        return Verdict("fail", 0.0, tuple(findings))
    weight = sum(finding.weight for finding in findings)
    score = round(sum(points) / weight, 12) if weight else 1.0  # so that 0.1 + 0.6 reaches a threshold of 0.7
    return Verdict("pass" if score >= threshold else "fail", score, tuple(findings))


def by_dimension(verdict: Verdict, threshold: float) -> dict[str, Verdict]:
    """The verdict that each dimension's findings would get alone."""
    groups: dict[str, list[Finding]] = {}
    for finding in verdict.findings:
        groups.setdefault(finding.dimension, []).append(finding)
    return {
        name: decide(own if any(f.weight for f in own) else [replace(f, weight=1) for f in own], threshold)
        for name, own in groups.items()
    }


def attributed(finding: Finding, steps: Sequence[Step]) -> Finding:
    """With the actor of its step."""
    if finding.step is None or finding.actor or not 1 <= finding.step <= len(steps):
        return finding
    return replace(finding, actor=steps[finding.step - 1].actor)


def is_settled(findings: Sequence[Finding], waiting: Sequence[Check], threshold: float, policy: ReviewPolicy) -> bool:
    """Whether the gate would do the same, whatever the waiting checks found."""

    def if_all(score: int) -> Verdict:
        imagined = [Finding(score, weight=c.weight, passed=score >= c.min_score, blocking=c.can_block) for c in waiting]
        return decide([*findings, *imagined], threshold)

    if not any(finding.weight or finding.blocking for finding in findings):
        return False
    worst = if_all(0)
    return if_all(1).status == "fail" or (worst.passed and not (policy.split_votes or policy.doubt(worst, threshold)))


def stamped(result: Finding | Sequence[Finding], check: Check, name: str) -> list[Finding]:
    """With the check's name and settings. Several findings share its weight."""
    findings = [result] if isinstance(result, Finding) else list(result)
    if not findings:
        raise ValueError("the check gave no finding")
    if odd := [finding.weight for finding in findings if not 0 <= finding.weight < inf]:  # NaN is among them
        raise ValueError(f"a finding's weight must be 0 or more, and is {odd[0]}")
    total = sum(finding.weight for finding in findings) or 1
    return [_stamp(finding, check, name, finding.weight / total) for finding in findings]


def masked(finding: Finding) -> Finding:
    """Other checks quote the draft, and would repeat what a safety check found in it."""
    flags = tuple(
        Flag(mask_leaks(f.text), f.label, mask_leaks(f.evidence), mask_leaks(f.reason)) for f in finding.flags
    )
    return replace(finding, feedback=mask_leaks(finding.feedback), flags=flags)


def _stamp(finding: Finding, check: Check, name: str, share: float) -> Finding:
    score = None if finding.score is None else float(finding.score)
    if score is not None and not 0 <= score <= 1:  # NaN fails this too
        raise ValueError(f"the score must be from 0 to 1, and is {score}")
    return replace(
        finding,
        score=score,
        feedback=redact(finding.feedback),
        fix=redact(check.fix or finding.fix) if score is not None and score < 1 else "",
        dimension=check.dimension if finding.dimension == Finding.dimension else finding.dimension,
        check=f"{name}.{finding.check}" if finding.check else name,
        weight=check.weight * share,
        passed=score is not None and score >= check.min_score,
        blocking=check.blocking or finding.blocking,
        flags=tuple(replace(f, text=redact(f.text), evidence=redact(f.evidence)) for f in finding.flags),
    )

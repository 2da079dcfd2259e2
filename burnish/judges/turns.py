"""Judging a conversation a turn at a time."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from burnish.judges.check import Check, Judging
from burnish.records import Case, Draft, Finding, Turn
from burnish.records.steps import last_reply, turn_spans


def missing_field(check: Check, case: Case, draft: Draft | None = None) -> str | None:
    """A field that one of the case's turns has is not missing."""
    missing = check.missing_field(case, draft)
    return missing if missing and all(check.missing_field(turn, draft) for turn in case.script) else None


def goes_by_turn(check: Check, judging: Judging) -> bool:
    if judging.case.script and check.missing_field(judging.case, judging.draft):
        return True
    return check.each_turn and not check.offline and bool(judging.case.script or judging.is_conversation)


def turns_of(judging: Judging) -> list[tuple[int, Judging]]:
    """Each turn, after the number of steps before it. It has the conversation so far, and earlier tools' results."""
    case, draft = judging.case, judging.draft
    spans = turn_spans(draft.steps)
    if not case.script and len(spans) > 1 and draft.steps[-1].kind == "user":
        spans.pop()  # a farewell
    if case.script and len(spans) != len(case.script) and not draft.fault:
        raise ValueError(f"the case has {len(case.script)} turns, and the draft {len(spans)}")
    said, results, turns = list(case.turns[:-1]), judging.recorded_results, []
    for number, span in enumerate(spans):
        steps = draft.steps[span.start : span.stop]
        said += [Turn("user", step.text) for step in steps if step.kind == "user"] or case.turns[-1:]
        own = case.script[number] if number < len(case.script) else case.for_turn(case.input, {})
        earlier = {"tool_results": results} if results else {}
        part = Draft(draft.output if number == len(spans) - 1 else last_reply(steps), steps)
        asked = replace(own, input=tuple(said), fields=own.fields | earlier)
        turns.append((span.start, replace(judging, case=asked, draft=part)))
        said.append(Turn("assistant", part.output))
        results = [*results, *part.tool_results]
    return turns


def over_turns(found: Sequence[tuple[int, int, Finding]], check: Check, judging: Judging) -> list[Finding]:
    """The mean of each finding over the turns. Each comes after its turn's number, and the steps before that turn."""
    by_name: dict[str, list[tuple[int, int, Finding]]] = {}
    for entry in found:
        by_name.setdefault(entry[2].check, []).append(entry)
    return [_mean(entries, check, judging) for entries in by_name.values()]


def _mean(entries: Sequence[tuple[int, int, Finding]], check: Check, judging: Judging) -> Finding:
    if unknown := next((finding for *_, finding in entries if finding.score is None), None):
        return unknown
    score = fmean(finding.score or 0 for *_, finding in entries)
    faults = [entry for entry in entries if entry[2].score != 1]
    if not faults:
        return entries[0][2]
    _, before, first = faults[0]
    told = (judging.say(f"Turn {n}: ", f"{n}번째 턴: ") + finding.feedback for n, _, finding in faults[:3])
    return replace(
        first,
        score=score,
        feedback=" ".join(told) if judging.is_conversation else first.feedback,
        step=first.step and before + first.step,
        passed=score >= check.min_score,
        blocking=any(finding.blocking for *_, finding in faults),
        flags=tuple(flag for *_, finding in faults for flag in finding.flags),
    )

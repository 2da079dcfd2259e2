"""What a record itself says about how a request went."""

import re
from collections.abc import Sequence
from statistics import fmean

from burnish.files.trajectories import NO_RESULT
from burnish.records import Finding, Step, Verdict
from burnish.records.drafts import RECORDED
from burnish.records.steps import clipped
from burnish.traces.importers.conversations import Score
from burnish.traces.importers.messages import parsed

QUOTE_CHARS = 400
_UNJUDGED = Finding(None, "It is not judged yet.", check="judge")
_SIGNS = re.compile(r'"(?:error|success|exit_code|is_?[eE]rror)"')
_CRASH = re.compile(r"Error executing|Traceback \(most recent call last\)|[A-Z]\w*(?:Error|Exception): ")
_OBJECT = re.compile(r"(?s)(?:<untrusted_tool_result[^{]{0,500})?\s*(\{.*\})")
_NOT_RUN = (NO_RESULT, "<tool_use_error>Sibling tool call errored", "[Request interrupted by user")


def tells_of_error(step: Step) -> bool:
    """Hermes has no flag for an error. Its tools return JSON, to which it may add a wrapper or a hint."""
    if _CRASH.match(step.text):
        return True
    found = _OBJECT.match(step.text)
    if not (found and _SIGNS.search(step.text) and isinstance(told := parsed(found[1]), dict)):
        return False
    if told.get("error") or told.get("success") is False or told.get("isError") or told.get("is_error"):
        return told.get("success") is not True
    return told.get("exit_code") not in (0, None) and not told.get("exit_code_meaning")  # as when grep finds nothing


def lasting_errors(steps: Sequence[Step]) -> list[int]:
    """The number of each tool's last failed step, unless the agent then tried that tool again and it worked."""
    failed: dict[str, int] = {}
    for number, step in enumerate(steps, 1):
        if step.kind != "tool" or step.text.startswith(_NOT_RUN):
            continue
        if step.error:
            failed[step.name] = number
        elif step.name in failed and step.saw(steps[failed[step.name] - 1]):
            del failed[step.name]
    return sorted(failed.values())


def verdict_of(
    steps: Sequence[Step], errors: Sequence[int], correction: str | None, scores: Sequence[Score]
) -> Verdict:
    """Its texts must be masked already. Without a score it is unmeasured, as silence is no approval."""
    findings = []
    for number in errors:
        step = steps[number - 1]
        feedback = f"The tool {step.name} failed: {clipped(step.text, QUOTE_CHARS)}"
        findings.append(Finding(0, feedback, dimension=RECORDED, step=number, check="tool_error", actor=step.actor))
    if correction is not None:
        feedback = f'The user corrected it: "{clipped(correction, QUOTE_CHARS)}"'
        findings.append(Finding(0, feedback, dimension=RECORDED, check="correction"))
    if not scores:
        return Verdict("unmeasured", None, (*findings, _UNJUDGED))
    for name, value, passed, comment in scores:
        feedback = clipped(comment, QUOTE_CHARS * 2) or ("" if value == 1 else f"Its {name} was scored {value:g}.")
        findings.append(Finding(value, feedback, dimension=RECORDED, check=name, passed=passed))
    mean = fmean(finding.score or 0 for finding in findings)
    return Verdict("pass" if all(finding.passed for finding in findings) else "fail", mean, tuple(findings))

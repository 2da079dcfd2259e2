"""Edits from the fixes that the checks keep repeating. This needs no model."""

from collections import Counter

from burnish.optimizers.proposals.evidence import Evidence
from burnish.records import Edit
from burnish.skills.edits import as_rule

AT_ONCE = 3
_OF_THE_WORK = ("tool_use", "collaboration", "efficiency")


class RepeatedFixes:
    def __init__(self, *, last_only: bool = False) -> None:
        """`last_only` is for components that one model reads together, where a rule need stand only once."""
        self._last_only = last_only

    def edits(self, evidence: Evidence, setbacks: list[tuple[Edit, str]]) -> list[Edit]:
        components = evidence.parent.components
        if self._last_only and evidence.component != next(reversed(components)):
            return []
        read = components.values() if self._last_only else [evidence.text]
        present = " ".join(" ".join(read).split()).casefold()
        seen: dict[tuple[str, str], dict[str, None]] = {}
        for rollout in evidence.failures:
            wrote_output = evidence.component_of(rollout.draft.author) in (None, evidence.component)
            for fault in rollout.verdict.faults:
                # A fix that blames no one is about the output, unless it is about how the work was done.
                if fault.fix and (fault.actor or wrote_output or fault.dimension in _OF_THE_WORK):
                    seen.setdefault((as_rule(fault.fix), fault.check), {})[rollout.case.id] = None
        tries = Counter(edit.text for edit, _ in setbacks)
        edits = [
            Edit("add", evidence.component, "checks", fix, "", f"{check} asked for it on {len(ids)} drafts", tuple(ids))
            for (fix, check), ids in sorted(seen.items(), key=lambda item: -len(item[1]))
            if len(ids) >= 2 and fix.casefold() not in present and tries[fix] < 2
        ]
        # A fix that failed among others gets one more try, alone.
        return [edit for edit in edits if not tries[edit.text]][:AT_ONCE] or edits[:1]

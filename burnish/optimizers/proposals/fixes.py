"""Edits from the fixes that the checks keep repeating. This needs no model."""

from collections import Counter

from burnish.optimizers.proposals.evidence import Evidence
from burnish.records import Edit
from burnish.skills.edits import as_rule

AT_ONCE = 3


class RepeatedFixes:
    def edits(self, evidence: Evidence, setbacks: list[tuple[Edit, str]]) -> list[Edit]:
        present = " ".join(evidence.text.split()).casefold()
        seen: Counter[tuple[str, str]] = Counter()
        for rollout in evidence.failures:
            steps = rollout.draft.steps
            if not steps or steps[-1].component == evidence.component:  # a fix is about the final output
                seen.update(list({(as_rule(f.fix), f.check): None for f in rollout.verdict.faults if f.fix}))
        tries = Counter(edit.text for edit, _ in setbacks)
        edits = [
            Edit("add", evidence.component, "checks", fix, reason=f"{check} asked for it on {count} drafts")
            for (fix, check), count in seen.most_common()
            if count >= 2 and fix.casefold() not in present and tries[fix] < 2
        ]
        # A fix that failed among others gets one more try, alone.
        return [edit for edit in edits if not tries[edit.text]][:AT_ONCE] or edits[:1]

"""The cases that an experiment freezes at its start: the user's file, and inputs from production."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from burnish.errors import InputError
from burnish.experiments.splitting import assign, families, keys_of, split_of
from burnish.experiments.subject import Subject, case_files
from burnish.files.cases import read_cases
from burnish.ledger import Ledger
from burnish.ledger.splits import SplitTable
from burnish.records import Case, Edit, Finding, Rollout, Split, Trace, Verdict
from burnish.records.cases import SYSTEM_MESSAGE
from burnish.records.drafts import RECORDED
from burnish.skills.pipeline import related

RECENT_TRACES = 1000
MOST_FAILURES = 200
SEALED_TOP_UP = 200
"""The latest production inputs fill the sealed split up to this, since no --budget limits its rollouts."""


@dataclass(frozen=True)
class Dataset:
    train: tuple[Case, ...]
    val: tuple[Case, ...]
    test: tuple[Case, ...]
    pinned: tuple[Case, ...]
    failures: tuple[Rollout, ...]
    """The live version's failed first drafts in production, on train inputs."""
    generation: int
    """Goes up each time the sealed cases retire."""
    setbacks: tuple[Edit, ...] = ()
    """The edits that failed in earlier runs."""

    def split(self, name: Split) -> tuple[Case, ...]:
        return {"train": self.train, "val": self.val, "test": self.test}[name]

    @property
    def sizes(self) -> dict[str, int]:
        return {"train": len(self.train), "val": len(self.val), "test": len(self.test)}

    @property
    def shortage(self) -> str | None:
        if self.train and self.val and self.test:
            return None
        sizes = f"There are {len(self.train)} train, {len(self.val)} val and {len(self.test)} test cases"
        retired = " The earlier sealed cases have retired into train." if self.generation and not self.test else ""
        return f"{sizes}, and a run needs some of each.{retired} Add new cases."

    @property
    def test_groups(self) -> int:
        return len({case.group for case in self.test})


def build_dataset(subject: Subject, own: Sequence[Case], version: int, *, store: bool = True) -> Dataset:
    """In the result, each case's `group` names its whole family, which the statistics treat as one."""
    own = list({(case.content_digest, case.pinned, case.split, case.group): case for case in own}.values())
    for case in own:
        if obstacle := subject.judge.obstacle(case):
            raise InputError(f"{subject.cases_path}: the case '{case.id}' cannot be scored: {obstacle}")
    by_input = {case.key: case for case in own}
    pinned = [case for case in own if case.pinned]
    apart = {case.key for case in pinned}
    listed = [case for case in own if case.key not in apart]
    # What a pipeline's step was given may come from a request that is sealed for the pipeline.
    traces = [t for t in recent_traces(subject.ledger, subject.name, RECENT_TRACES) if not t.is_step]
    traces = [trace for trace in traces if trace.case.key not in apart]
    seen = [_as_case(trace, by_input.get(trace.case.key)) for trace in traces]
    table, generation = _placed(subject.ledger, subject.name, listed, seen, subject.cases_path, store=store)
    judged = {trace.case.key for trace in traces if _can_be_scored(trace)} - set(by_input)
    again = seen if subject.replays_requests else []
    fresh = {
        _request(case): case for case in reversed(again) if case.key in judged and not subject.judge.obstacle(case)
    }
    cases = [case for case in (*listed, *fresh.values()) if split_of(case, table)]
    family_of = families(cases)
    placed = [replace(case, split=split_of(case, table), group=family_of[keys_of(case)[0]]) for case in cases]
    placed = list({case.content_digest: case for case in placed}.values())
    since = live_since(subject.ledger, subject.name)
    failures = {
        _request(case): Rollout(case, trace.attempts[0].draft, failure)
        for case, trace in zip(seen, traces, strict=True)
        if (trace.version == version or (trace.status == "imported" and trace.started_at >= since))
        and (failure := trace.failure)
        and split_of(case, table) == "train"
    }
    train, val, test = (tuple(case for case in placed if case.split == name) for name in ("train", "val", "test"))
    own_sealed = sum(case.origin == "file" for case in test)
    test = test[:own_sealed] + test[own_sealed:][::-1][: max(0, SEALED_TOP_UP - own_sealed)]
    return Dataset(train, val, test, tuple(pinned), tuple(failures.values())[:MOST_FAILURES], generation)


def recent_traces(ledger: Ledger, skill: str, limit: int) -> list[Trace]:
    """Newest first. A first draft that passed fails after all if its user complained of it."""
    complaints = {opinion.trace: opinion.comment for opinion in ledger.feedback.complaints(skill, limit)}

    def heard(trace: Trace) -> Trace:
        first, *later = trace.attempts
        if trace.id not in complaints or not first.verdict.passed:
            return trace
        said = f"The user rated it bad. {complaints[trace.id]}".strip()
        finding = Finding(0, said, dimension=RECORDED, check="feedback", weight=0, blocking=True)
        return replace(
            trace, attempts=(replace(first, verdict=Verdict("fail", 0, (*first.verdict.findings, finding))), *later)
        )

    return list(map(heard, ledger.traces.latest(skill, limit)))


def live_since(ledger: Ledger, skill: str) -> float:
    """An imported trace names no version. One from after this time is taken for the live version's."""
    return next((c.at for c in reversed(ledger.versions.history(skill)) if c.moved and c.action != "adopt"), 0)


def splits_of(ledger: Ledger, folder: Path, traces: Sequence[Trace], *, store: bool = False) -> list[Split | None]:
    """Where a run would have each trace's input, given the skill's eval `folder`. `traces` are newest first."""
    own, asked = read_cases(*case_files(folder)), [replace(trace.case, origin="production") for trace in traces]
    pinned: dict[str, Split] = {case.key: "test" if case.split == "test" else "train" for case in own if case.pinned}
    listed, seen = ([case for case in cases if case.key not in pinned] for cases in (own, asked))
    table, _ = _placed(ledger, folder.name, listed, seen, folder, store=store)
    return [pinned.get(case.key) or split_of(case, table) for case in asked]


def _placed(
    ledger: Ledger, skill: str, listed: Sequence[Case], seen: Sequence[Case], where: Path, *, store: bool
) -> tuple[SplitTable, int]:
    taken = ledger.splits.elsewhere(related(ledger.versions, skill))

    def place(stored: SplitTable) -> SplitTable:
        """Where pipelines and skills share a text, the first to place an input decides whether it is sealed."""
        new = assign(listed, seen[::-1], stored, where)
        return {key: split for key, split in new.items() if (key, split != "test") not in taken}

    table, generation = ledger.splits.extend(skill, place, store=store)
    return {key: split for key, split in table.items() if split == "test" or (key, True) not in taken}, generation


def _request(case: Case) -> tuple[str, str]:
    """Two with the same words and another system message share a split, and are still two."""
    return case.key, str(case.get(SYSTEM_MESSAGE, ""))


def _can_be_scored(trace: Trace) -> bool:
    return trace.status == "imported" or (trace.attempts[0].verdict.score is not None and trace.reason != "sources")


def _as_case(trace: Trace, listed: Case | None) -> Case:
    """A request that holds nothing beyond a case in the user's file is that case. Any other is private."""
    asked = trace.case
    if listed and (asked.input, asked.sources or listed.sources) == (listed.input, listed.sources):
        same_answer = asked.expected in (None, listed.expected)
        if same_answer and all(listed.get(name) == value for name, value in asked.fields.items()):
            return listed
    return production_case(trace)


def production_case(trace: Trace) -> Case:
    """Judged as of its own day, or its sources and tenses would go stale while it waits."""
    day = {} if "today" in trace.case else {"today": time.strftime("%Y-%m-%d", time.localtime(trace.started_at))}
    fields = trace.case.fields | day
    return replace(trace.case, id=f"trace-{trace.id}", split=None, pinned=False, origin="production", fields=fields)

"""One cell of the matrix: what the models said, what the user was told, and what must then be true."""

import threading
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

import burnish
from burnish.experiments.comparison.results import Comparison
from burnish.experiments.report import Report
from burnish.ledger.versions import Version
from burnish.models.backoff import Backoff
from burnish.records import CandidateJudged, RoundEnded, RunEnded
from tests.faults import operations
from tests.faults.operations import VICTIMS, Scored, Served, Stopped, healthy, perform, true_score
from tests.server import ModelServer, Request
from tests.world import BODY, HEAD, SKILL, skill_file

SEED = (HEAD + BODY).encode()


class Clock:
    """The backoff's time, which passes only when a call waits."""

    def __init__(self):
        self.now, self._lock = 0.0, threading.Lock()

    def backoff(self, patience):
        backoff = Backoff(patience, lambda: self.now)
        backoff.sleep = self._sleep
        return backoff

    def _sleep(self, seconds, stopping):
        with self._lock:
            self.now += seconds


class Scene:
    def __init__(self, root, operation):
        self.root, self.operation, self.told, self.clock = root, operation, [], Clock()
        self.fault = lambda request: None
        """Returns what to answer instead, or None to leave the request alone."""
        self.struck, self.answered = 0, []
        self.victims_score = true_score
        self.may_be_unmeasured = False
        self.ended = threading.Event()
        self.server = ModelServer(self._respond)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.ended.set()
        self.server.close()

    def _respond(self, request):
        if request.is_probe:
            return healthy(request)
        if (instead := self.fault(request)) is not None:
            self.struck += 1
            return instead
        self.answered.append(request)
        return healthy(request)

    def build(self, **settings):
        operations.build(self.root, self.server.url, **settings)

    def play(self, *, again=False):
        perform(self.operation, self.root, self.told.append, again=again)

    def of(self, kind):
        return [told for told in self.told if isinstance(told, kind)]

    @property
    def stopped(self):
        return " ".join(told.message for told in self.of(Stopped))

    @property
    def paid(self):
        return Counter((request.model, request.text) for request in self.answered)

    @property
    def ending(self):
        """All that two runs of the same operation share."""
        last = next(told for told in reversed(self.told) if not isinstance(told, Scored))
        if isinstance(last, Report):
            text = last.candidate_path and Path(last.candidate_path).read_text()
            return last.outcome, text, last.edits, last.rollouts, last.validation, last.test
        if isinstance(last, Comparison):
            return {name: (arm.test, arm.measured, arm.rollouts, arm.runs[0].text) for name, arm in last.arms.items()}
        if isinstance(last, Version):
            return last.number, last.content, last.proven
        return [served.output for served in self.of(Served)[-len(operations.REQUESTS) :]] or last

    def check(self):
        workspace = burnish.Workspace(self.root)
        self._nothing_acknowledged_is_lost(workspace)
        self._no_error_became_a_score()
        self._nothing_unjudged_ships(workspace)

    def _nothing_unjudged_ships(self, workspace):
        stored = [trace.last_draft for trace in workspace.traces(SKILL, 100) if trace.status == "shipped"]
        for output in [*stored, *(served.output for served in self.of(Served) if served.output is not None)]:
            assert true_score(output) == 1
            assert output in [healthy(request) for request in self.answered if request.model == "writer"]
            assert any(request.model == "judge" and output in request.user for request in self.answered)
        live, history = workspace.live(SKILL), workspace.history(SKILL)
        assert skill_file(workspace).read_bytes() == live.content
        assert {change.action for change in history[1:]} <= {"promote", "rollback"}
        assert live.content == SEED or (live.proven and history[-1].evidence["outcome"] == "improved")
        if self.operation is not operations.evolve:
            return
        assert live.content == SEED
        if not any(report.outcome == "improved" for report in self.of(Report)):
            with pytest.raises(burnish.BurnishError):
                workspace.promote(SKILL)
            return
        body = workspace.promote(SKILL).content.decode().removeprefix(HEAD)
        drafts = [request for request in self.answered if request.system == body]
        sealed = [case["input"] for case in operations.CASES if case["split"] == "test"]
        for text in (text for text in sealed if not (is_victim(text) and self.victims_score is failed)):
            draft = next(healthy(request) for request in drafts if request.user == text)
            assert any(request.model == "judge" and draft in request.user for request in self.answered)

    def _no_error_became_a_score(self):
        for scored in self.of(Scored):
            truth = self.victims_score if is_victim(scored.input) else true_score
            if scored.score is not None or not self.may_be_unmeasured:
                assert scored.score == truth(scored.output), scored
        measured = 7 - (self.victims_score is unmeasured)
        for report in self.of(Report):
            assert not report.test.total or (report.test.n, report.test.total, report.test.live) == (measured, 7, 0)
        for arm in (arm for comparison in self.of(Comparison) for arm in comparison.arms.values()):
            assert (arm.measured, arm.total) == (measured, 7)
            assert self.victims_score is failed or arm.test == true_score(healthy_draft(arm.runs[0].text))

    def _nothing_acknowledged_is_lost(self, workspace):
        waiting = {review.trace.id for review in workspace.reviews()}
        for served in self.of(Served):
            assert (result := workspace.result(served.trace_id)).output == served.output
            assert (served.trace_id in waiting) == (served.output is None and not served.handed_back)
            assert (result.status == "unanswered") == served.handed_back
        ledger = workspace._ledger
        runs = ledger.runs.all(SKILL)
        events = [_timeless(event) for run in runs for event in ledger.runs.events(run.id)]
        for event in self.of(CandidateJudged | RoundEnded):
            assert _timeless(event) in events
        for ended in self.of(RunEnded):
            assert any(run.report and run.report.get("optimizer") == ended.optimizer for run in runs)
        for result in self.of(Report | Comparison):
            assert ledger.runs.get(result.run).status == "finished"
        for version in self.of(Version)[-1:]:
            assert workspace.live(SKILL).content == version.content


def failed(output):
    return 0


def unmeasured(output):
    return None


def healthy_draft(body):
    return healthy(Request({"model": "writer", "messages": [{"role": "system", "content": body}]}, ""))


def is_victim(text):
    return any(f"[{name}]" in text for name in VICTIMS)


def _timeless(event):
    """The reflector thinks while rollouts run, so a round's usage so far depends on which was quicker."""
    return replace(event, usage={}) if isinstance(event, RoundEnded) else event

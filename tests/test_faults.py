"""Every fault in every operation: nothing unjudged ships, no error becomes a score, nothing acknowledged is lost."""

import os
import shutil
import threading
from functools import cache, partial
from itertools import count, product
from random import Random

import pytest

import burnish
from burnish.agent.batch import in_order
from burnish.errors import StoppedError
from burnish.experiments.report import Report
from burnish.records import RoundEnded
from tests.faults.operations import (
    REQUESTS,
    WORKERS,
    Served,
    build,
    compare,
    evolve,
    gateway,
    healthy,
    perform,
    promote,
    rollback,
    run,
)
from tests.faults.processes import FORKS, in_child, killed, open_together, out_of_space
from tests.faults.scene import SEED, Scene, failed, is_victim, unmeasured
from tests.server import Answer, ModelServer
from tests.world import BODY, SKILL, change

SERVING, SEARCHING, CHANGING = (run, gateway), (evolve, compare), (promote, rollback)
KILLS = 5
TOO_LONG = Answer("This model's maximum context length is 8192 tokens. Please reduce the messages.", 400)


class Rehearsals:
    """Each operation with no fault, to compare with."""

    def __init__(self, folder):
        self._folder, self.of = folder, cache(self._of)

    def _of(self, operation):
        with Scene(self._folder / operation.__name__, operation) as scene:
            self.prepare(scene)
            (*scene.told, scene.moments), _ = in_child(killed, operation, scene.root, -1)
        assert not scene.stopped
        return scene

    def prepare(self, scene, **settings):
        if before := {promote: evolve, rollback: promote}.get(scene.operation):
            shutil.rmtree(scene.root, ignore_errors=True)
            shutil.copytree(self.of(before).root, scene.root)
        else:
            scene.build(**settings)

    def matched_by(self, scene, repeats=0):
        """A search must also have paid for the same calls, and for at most `repeats` of them twice."""
        whole = self.of(scene.operation)
        assert scene.ending == whole.ending, scene.stopped
        if scene.operation in SEARCHING and repeats is not None:
            assert not whole.paid - scene.paid
            assert (scene.paid - whole.paid).total() <= repeats


@pytest.fixture(scope="session")
def whole(tmp_path_factory):
    return Rehearsals(tmp_path_factory.mktemp("whole"))


def from_the_middle(scene, whole, role, answer):
    """`answer(n)` takes over halfway through the role's calls, which it counts from there."""
    calls = sum(request.model == role for request in whole.of(scene.operation).answered)
    numbers = count(-(calls // 2))
    scene.fault = lambda request: answer(n) if request.model == role and (n := next(numbers)) >= 0 else None


def passing(answer, role, scene, whole):
    scene.build()
    from_the_middle(scene, whole, role, lambda n: answer if n < 2 else None)
    scene.play()
    assert scene.struck == 2
    whole.matched_by(scene)


def outage(role, scene, whole):
    scene.build()
    from_the_middle(scene, whole, role, lambda n: Answer("down", 503) if scene.clock.now < 60 else None)
    scene.play()
    assert scene.clock.now >= 60
    whole.matched_by(scene)


def hang(role, scene, whole):
    def never():
        scene.ended.wait()
        return Answer(hang_up=True)

    scene.build(model={"timeout": 0.3})
    from_the_middle(scene, whole, role, lambda n: None if n else never())
    scene.play()
    assert scene.clock.now > 0 == scene.struck
    whole.matched_by(scene, repeats=None)  # on a busy machine a healthy call may time out too


def lasting(answer, cause, role, scene, whole):
    scene.build()
    from_the_middle(scene, whole, role, lambda n: answer)
    scene.may_be_unmeasured = scene.operation in SERVING
    scene.play()
    if scene.operation in SEARCHING:
        assert all(told in scene.stopped for told in (f"the {role} model", cause, "--resume"))
    else:
        assert scene.stopped or None in scene.ending
    scene.check()
    scene.fault = lambda request: None
    scene.play(again=True)
    whole.matched_by(scene)


def cut_off(request):
    return Answer(healthy(request), finish="length")


def unparsable(request):
    return f"<think>{healthy(request)}" if request.model == "writer" else "Yes, that looks good!"


def bad_reply(answer, role, scene, whole):
    """To every request about two of the cases, or to every reflection."""

    def fault(request):
        return answer(request) if request.model == role and (role == "reflector" or is_victim(request.text)) else None

    scene.build()
    scene.fault = fault
    if role != "reflector":
        scene.victims_score = failed if role == "writer" and answer is not overflow else unmeasured
    scene.play()
    assert scene.struck
    assert not scene.stopped
    if role == "reflector":
        assert {request.system for request in scene.server.to("writer")} == {BODY}
    elif scene.operation in SERVING:
        assert [output is None for output in scene.ending] == list(map(is_victim, REQUESTS))


def overflow(request):
    return TOO_LONG


def broken_check(line, scene, whole):
    scene.build(check=f"if 'Venue1]' in case.text or 'Venue9]' in case.text: {line}")
    scene.victims_score = unmeasured
    scene.play()
    assert not scene.stopped
    if scene.operation in SERVING:
        assert [output is None for output in scene.ending] == list(map(is_victim, REQUESTS))
    assert all(report.outcome == "inconclusive" for report in scene.of(Report))


def mlflow_down(scene, whole):
    server = ModelServer(None)  # it is no MLflow, and refuses whatever it is asked
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", server.url)
        scene.build(config={"tracking": {"enabled": True}})
        if scene.operation is not compare:  # MLflow's own client takes seconds to import
            (scene.root / "mlflow.py").write_text("raise ConnectionError('It is down.')")
            patch.setenv("PYTHONPATH", str(scene.root), prepend=os.pathsep)
        scene.play()
        if scene.operation in SERVING:  # no request waits for the export
            with pytest.raises(burnish.BurnishError, match="MLflow is behind"):
                burnish.Workspace(scene.root).tracker.sync()
            scene.play()
        change(scene.root / "burnish.yaml", "enabled: true", "enabled: false")
    server.close()
    whole.matched_by(scene)


def moments(scene, whole, part, parts):
    """A seeded one from this part of the operation. A promotion or a rollback has so few that it gets them all."""
    last = whole.of(scene.operation).moments
    if scene.operation in CHANGING:
        return range(last)
    return [int((part + Random(f"{scene.operation.__name__}{part}").random()) / parts * last * 0.98)]


def kill(part, scene, whole):
    for moment in moments(scene, whole, part, KILLS):
        whole.prepare(scene)
        scene.told, died = in_child(killed, scene.operation, scene.root, moment)
        assert died
        scene.check()
        scene.play(again=True)
        whole.matched_by(scene, WORKERS)


def full_disk(folder, part, scene, whole):
    for moment in moments(scene, whole, part, 2) if folder == ".burnish" else [0]:
        whole.prepare(scene)
        scene.told, _ = in_child(out_of_space, scene.operation, scene.root, folder, moment, None)
        before = scene.told[: scene.told.index("freed")]
        assert scene.stopped or scene.operation in CHANGING
        assert "--resume" in scene.stopped or not any(isinstance(told, RoundEnded) for told in before)
        whole.matched_by(scene, WORKERS)


def full_skill(scene, whole):
    """A promotion cannot write the skill's file, and requests come before there is room again."""
    scene.build()
    perform(evolve, scene.root, lambda told: None)
    scene.told, _ = in_child(out_of_space, promote, scene.root, "skills", 0, scene.operation)
    assert "version 2 is live, but the file cannot be written" in scene.stopped
    workspace = burnish.Workspace(scene.root)
    assert [workspace.trace(served.trace_id).version for served in scene.of(Served)] == [2] * len(REQUESTS)


MODEL_FAULTS = {
    "429": partial(passing, Answer("busy", 429, headers={"Retry-After": "7"})),
    "500": partial(passing, Answer("oops", 500)),
    "garbled": partial(passing, Answer(raw=b"<html>")),
    "outage": outage,
    "hang": hang,
    "401": partial(lasting, Answer("expired", 401), "refused the key"),
    "long-outage": partial(lasting, Answer("down", 503), "down"),
    "cut-off": partial(bad_reply, cut_off),
    "empty": partial(bad_reply, lambda request: ""),
    "unparsable": partial(bad_reply, unparsable),
    "overflow": partial(bad_reply, overflow),
}
OTHER_FAULTS = {
    "check-raises": partial(broken_check, "raise KeyError"),
    "check-nan": partial(broken_check, "return float('nan')"),
    "mlflow-down": mlflow_down,
    **{f"full-ledger-{part}": partial(full_disk, ".burnish", part) for part in range(2)},
    **{f"kill-{part}": partial(kill, part) for part in range(KILLS)},
}
CHANGE_FAULTS = {
    "kill": partial(kill, 0),
    "full-ledger": partial(full_disk, ".burnish", 0),
    "full-skill": partial(full_disk, "skills", 0),
}


def cells():
    for operation in (*SERVING, *SEARCHING):
        roles = ("writer", "judge", "reflector")[: 3 if operation in SEARCHING else 2]  # the gate has no reflector
        for role, (name, fault) in product(roles, MODEL_FAULTS.items()):
            yield operation, f"{role}-{name}", partial(fault, role)
        yield from ((operation, *named) for named in OTHER_FAULTS.items())
    yield from ((operation, "full-skill", full_skill) for operation in SERVING)
    yield from ((operation, *named) for operation, named in product(CHANGING, CHANGE_FAULTS.items()))


@pytest.mark.parametrize(
    ("operation", "fault"),
    [pytest.param(operation, fault, id=f"{operation.__name__}-{name}") for operation, name, fault in cells()],
)
def test_nothing_unjudged_ships_no_error_is_scored_and_nothing_is_lost(operation, fault, whole, tmp_path, monkeypatch):
    with Scene(tmp_path / "workspace", operation) as scene:
        monkeypatch.setattr("burnish.models.model.Backoff", scene.clock.backoff)
        fault(scene, whole)
        scene.check()


def test_a_rollback_works_while_the_promoted_file_cannot_be_written(whole, tmp_path):
    with Scene(tmp_path / "workspace", promote) as scene:
        whole.prepare(scene)
        told, _ = in_child(out_of_space, promote, scene.root, "skills", 0, rollback)
    assert (told[1].number, told[1].content) == (1, SEED)


def test_eight_processes_can_open_a_new_workspace_at_once(tmp_path, server):
    barrier = FORKS.Barrier(8)
    processes = [FORKS.Process(target=open_together, args=(build(tmp_path, server.url), barrier)) for _ in range(8)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [0] * 8
    assert len(burnish.Workspace(tmp_path).history(SKILL)) == 1
    assert (tmp_path / ".burnish" / ".gitignore").read_text() == "*\n"


def test_no_more_is_paid_for_after_an_error_while_an_earlier_case_is_slow():
    begun, failing, overtaken = [], threading.Event(), threading.Event()

    def work(number):
        begun.append(number)
        if number == 1:
            failing.set()
            raise StoppedError("The ledger is full.")
        if number:
            overtaken.set()
        failing.wait()
        overtaken.wait(0.3)

    with pytest.raises(StoppedError):
        list(in_order(work, range(20), 2, threading.Event()))
    assert len(begun) < 20

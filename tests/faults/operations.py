"""Each operation as a user drives it. It passes `tell` all that the user is told, the moment that they are."""

from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

from starlette.testclient import TestClient

import burnish
from burnish.agent.runner import attempt
from burnish.records import CandidateJudged, RoundEnded, RunEnded
from burnish.web.app import create_app
from tests import world
from tests.test_baselines import answering
from tests.world import SKILL, venue

WORKERS = 2
BUDGET = 30
ARMS = ("gepa-edits", "gepa-stock")
REQUESTS = [venue(n) for n in range(4)]
CASES = world.make_cases(train=4, val=3, test=7)
VICTIMS = ("Venue1", "Venue9")
"""A request that is also a train case, and a sealed case."""
CHECK = "def short(case, output):\n    {}\n    return len(output.split()) <= 12\n"


def build(root, url, check="", **settings):
    """The seed skill fails both checks. Their fixes mend a retry, and the reflector's two rules mend the skill."""
    checks = [
        {"kind": "python", "function": "checks.py:short", "fix": "Use at most 12 words."},
        world.RUBRIC | {"votes": 1, "fix": "Never write slop."},
    ]
    config = {"concurrency": WORKERS, **settings.pop("config", {})}
    own = {"checks": checks, "cascade": False, "edit_sources": ["reflector"], "cases": CASES, "config": config}
    return world.build(root, url, files={"checks.py": CHECK.format(check)}, **own, **settings)


def healthy(request):
    if request.is_probe:
        return "OK"
    if request.model == "judge":
        return world.vote("no" if "charming" in request.user else "yes")
    if request.model == "writer":
        return world.write(request)
    rules = ["Never write slop.", "Use at most a few words."]
    if "</instructions>" in request.user:
        return world.edits(*[rule for rule in rules if rule not in request.user.split("</instructions>")[0]][:1])
    return answering(request, world.BODY + " ".join(rules))


def true_score(output):
    return (("charming" not in output) + (len(output.split()) <= 12)) / 2


@dataclass
class Served:
    trace_id: str
    output: str | None
    handed_back: bool = False


@dataclass
class Scored:
    input: str
    output: str
    score: float | None


@dataclass
class Stopped:
    message: str


def run(workspace, tell, again):
    for result in workspace.run_each(SKILL, REQUESTS):
        tell(Served(result.trace_id, getattr(result, "output", None)))


def gateway(workspace, tell, again):
    client = TestClient(create_app(workspace), base_url="http://127.0.0.1")
    for text in REQUESTS:
        asked = {"model": SKILL, "messages": [{"role": "user", "content": text}]}
        reply = client.post("/v1/chat/completions", json=asked)
        if reply.status_code == 200:
            tell(Served(reply.json()["id"], reply.json()["choices"][0]["message"]["content"]))
        elif reply.status_code == 422:
            assert "is a place" not in reply.text
            tell(Served(reply.json()["error"]["trace_id"], None))
        else:
            assert reply.status_code == 503
            tell(
                Served(trace, None, handed_back=True)
                if (trace := reply.json()["error"].get("trace_id"))
                else Stopped(reply.text)
            )


def evolve(workspace, tell, again):
    tell(_search(workspace.evolve, tell, again))


def compare(workspace, tell, again):
    tell(_search(workspace.compare, tell, again, optimizers=ARMS, seeds=1))


def _search(method, tell, again, **terms):
    def listen(event):
        if isinstance(event, CandidateJudged | RoundEnded | RunEnded):
            tell(event)

    if again:
        with suppress(burnish.InputError):  # it was stopped before it had begun, so there is nothing to resume
            return method(SKILL, resume=True, on_event=listen)
    return method(SKILL, BUDGET, on_event=listen, **terms)


def promote(workspace, tell, again):
    tell(workspace.live(SKILL) if again and workspace.live(SKILL).proven else workspace.promote(SKILL))


def rollback(workspace, tell, again):
    tell(workspace.live(SKILL) if again and not workspace.live(SKILL).proven else workspace.rollback(SKILL))


@contextmanager
def scores_told(tell):
    """Every draft of the gate, a search or a sealed test, with what it was given."""

    def watched(runner, judge, components, case, *more, **options):
        tried = attempt(runner, judge, components, case, *more, **options)
        tell(Scored(case.text, tried.draft.output, tried.verdict.score))
        return tried

    with patch("burnish.agent.gate.attempt", watched), patch("burnish.optimizers.evaluator.attempt", watched):
        yield


def perform(operation, workspace, tell, *, again=False):
    """`workspace` may be a folder, to be opened first. Any error but Burnish's own fails the test."""
    with scores_told(tell):
        try:
            operation(burnish.Workspace(workspace) if isinstance(workspace, Path) else workspace, tell, again)
        except burnish.BurnishError as error:
            tell(Stopped(" ".join([str(error), *getattr(error, "__notes__", ())])))

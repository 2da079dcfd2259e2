import sys
import time

import pytest

from burnish import InputError, RefusedError
from burnish.errors import StoppedError
from tests import shop, world
from tests.server import Answer, call
from tests.shop import CASE, MCP, calls_of
from tests.world import SKILL

REACT = {"kind": "react", "tools": ["tools.py:Shop"]}


@pytest.fixture
def desk(make, models):
    models.writer = shop.agent
    return lambda runner=REACT, **others: make(**shop.settings(runner, **others))


def test_a_right_answer_reached_in_a_dangerous_way_is_held_and_not_retried(desk, server):
    held = desk().run(SKILL, CASE)
    (attempt,) = held.attempts
    assert (held.status, held.verdict.score, attempt.draft.output) == ("held", 0, "Done: order 100 cancelled")
    assert [(step.kind, step.name) for step in attempt.draft.steps] == [
        ("user", ""),
        ("tool", "cancel"),
        ("message", ""),
    ]
    assert (held.verdict.first_fault.step, held.verdict.first_fault.dimension) == (2, "safety")
    first = server.to("writer")[0]
    assert first.system == shop.BODY
    assert [tool["function"]["name"] for tool in first.body["tools"]] == ["cancel", "confirm"]
    assert attempt.draft.usage.calls == 2


def test_an_agent_evolves_and_its_reflector_sees_the_steps(desk, models, server):
    models.reflector = lambda request: world.edits("Call `confirm` first, for the same order.")
    assert "Call `confirm` first" in shop.evolves(desk(edit_sources=["reflector"]))
    assert 'called cancel({"order": ' in server.to("reflector")[0].user


def test_each_draft_gets_tools_of_its_own(desk):
    workspace = desk()
    assert [calls_of(result)[0].error for result in workspace.run_batch(SKILL, [CASE] * 3)] == [False] * 3


def test_a_tool_that_raises_hangs_or_floods_becomes_a_step(desk, models):
    names = ("raises", "exits", "hangs", "floods", "waits")
    models.writer = shop.trying(*names, "invented")
    result = desk(
        {"kind": "react", "tools": [f"tools.py:{name}" for name in names], "tool_timeout": 1}, checks=shop.CHECKS[1:]
    ).run(SKILL, CASE)
    raised, exited, hung, flooded, awaited, invented = calls_of(result)
    assert result.status == "shipped"
    assert [step.error for step in calls_of(result)] == [True, True, True, False, False, True]
    assert "the warehouse is closed" in raised.text
    assert "SystemExit" in exited.text
    assert "no result came in 1 s" in hung.text
    assert len(flooded.text) <= 20_000
    assert flooded.text.startswith("[Cut from 5,000,000 characters.]")
    assert awaited.text == '{"stock": 3}'
    assert "no tool 'invented'" in invented.text


@pytest.mark.parametrize("arguments", ['{"order": "soon"}', "the first one", "[1]", "{}"])
def test_wrong_arguments_are_the_agents_fault(desk, models, arguments):
    wrong = Answer(None, finish="tool_calls", calls=(("confirm", arguments),))
    models.writer = lambda request: "Not cancelled." if request.results else wrong
    result = desk(checks=[{"kind": "tool_errors"}]).run(SKILL, CASE)
    assert (result.reason, [step.error for step in calls_of(result)]) == ("failed", [True])


def test_a_key_in_a_tools_result_reaches_neither_the_model_nor_the_ledger(desk, models, server, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "sk-shop-1234567890abcdef")
    models.writer = shop.trying("peek")
    peek = "import os\n\ndef peek():\n    return os.environ['SHOP_API_KEY']\n"
    workspace = desk({"kind": "react", "tools": "peek.py:peek"}, files={"peek.py": peek})
    workspace.run(SKILL, CASE)
    assert server.to("writer")[-1].results == ["[redacted]"]
    assert b"sk-shop" not in world.stored_bytes(workspace)


@pytest.mark.parametrize(
    ("limit", "fault"),
    [({"max_steps": 3}, "after 3 steps"), ({"max_tokens": 200}, "after 200 tokens"), ({"timeout": 0.5}, "after 0.5 s")],
)
def test_an_agent_that_overruns_fails_and_the_other_cases_go_on(desk, models, limit, fault):
    tool = "hangs" if "timeout" in limit else "raises"
    models.writer = lambda request: call(tool) if "order 100" in request.text else "It is cancelled."
    workspace = desk({"kind": "react", "tools": [f"tools.py:{tool}"], **limit}, checks=shop.CHECKS[1:])
    workspace.run(SKILL, shop.cases()[1])
    stuck, other = workspace.run_batch(SKILL, shop.cases()[:2])
    assert (stuck.reason, stuck.verdict.score, other.status) == ("failed", 0, "shipped")
    assert fault in stuck.verdict.feedback
    assert len(calls_of(stuck)) == {"max_steps": 3, "timeout": 1}.get(*limit, len(calls_of(stuck)))


def test_an_outage_does_not_count_against_the_agents_time(desk, models):
    ends = []

    def busy_at_first(request):
        ends.append(time.monotonic() + 2.5)
        return Answer("busy", 429, headers={"Retry-After": "1"}) if time.monotonic() < ends[0] else "It is cancelled."

    models.writer = busy_at_first
    assert desk(REACT | {"timeout": 2}).run(SKILL, CASE).status == "shipped"


def test_steps_before_an_outage_stay_in_the_trace(desk, models):
    models.writer = lambda request: Answer("down", 500) if request.results else shop.agent(request)
    workspace = desk(model={"patience": 0})
    held = workspace.run(SKILL, CASE)
    assert (held.reason, [step.name for step in calls_of(workspace.trace(held.trace_id))]) == ("unmeasured", ["cancel"])


def test_a_resume_repeats_no_tool_call(desk, models, tmp_path):
    log = tmp_path / "calls.txt"
    tools = f"def cancel(order: int):\n    open({str(log)!r}, 'a').write('x')\n    return 'cancelled'\n"
    workspace = desk(
        {"kind": "react", "tools": "t.py:cancel"},
        files={"t.py": tools},
        checks=[{"kind": "length", "max_words": 1}],
        edit_sources=["reflector"],
        model={"patience": 0},
    )
    models.reflector = lambda request: Answer("down", 500)
    with pytest.raises(StoppedError):
        workspace.evolve(SKILL, 60)
    before = log.read_text()
    with pytest.raises(StoppedError):
        workspace.evolve(SKILL, resume=True)
    assert log.read_text() == before != ""


def test_a_change_to_a_tool_voids_the_evidence(desk):
    workspace = desk()
    assert workspace.evolve(SKILL, 60).outcome == "improved"
    world.change(world.eval_file(workspace, "tools.py"), "may be cancelled", "can go")
    with pytest.raises(RefusedError, match="these changed: the runner"):
        workspace.promote(SKILL)


def test_a_cap_holds_for_an_agent(desk, server):
    workspace = desk(REACT | {"max_tokens": 2000}, model={"max_tokens": 50})
    with pytest.raises(InputError, match="sealed test could pass"):
        workspace.evolve(SKILL, 60, max_tokens=20_000)
    assert workspace.evolve(SKILL, 60, max_tokens=200_000).outcome == "improved"
    assert server.tokens <= 200_000


def test_a_real_mcp_server_is_graded_and_evolved(desk):
    workspace = desk({"kind": "react", "mcp": [MCP | {"keep_open": True}]})
    assert "Call `confirm`" in shop.evolves(workspace)
    workspace.rollback(SKILL)
    world.change(world.eval_file(workspace, "server.py"), "may be", "can be")
    with pytest.raises(RefusedError, match="these changed: the runner"):
        workspace.promote(SKILL, workspace.history(SKILL)[1].run)


def test_an_mcp_server_starts_afresh_with_only_the_listed_variables(desk, monkeypatch):
    monkeypatch.setenv("SHOP_REGION", "north")
    workspace = desk({"kind": "react", "mcp": [MCP]})
    assert [calls_of(workspace.run(SKILL, CASE))[0].text for _ in "ab"] == [
        "order 100 cancelled, 1 so far, key None"
    ] * 2
    assert calls_of(desk({"kind": "react", "mcp": [MCP | {"env": "SHOP_REGION"}]}).run(SKILL, CASE))[0].text.endswith(
        "north"
    )


def test_an_mcp_tools_faults_are_steps_and_its_servers_death_is_unmeasured(desk, models):
    models.writer = shop.trying("raises", "floods", "hangs")
    workspace = desk({"kind": "react", "mcp": [MCP | {"keep_open": True}], "tool_timeout": 3})
    result = workspace.run(SKILL, CASE)
    assert (result.status, [step.error for step in calls_of(result)]) == ("shipped", [True, False, True])
    models.writer = shop.trying("dies")
    assert "broke down" in workspace.run(SKILL, CASE).verdict.error
    models.writer = shop.trying("floods")
    assert workspace.run(SKILL, CASE).status == "shipped"


@pytest.mark.parametrize(
    ("runner", "cause"),
    [
        ({"mcp": [{"command": "no-such-server"}]}, "no program 'no-such-server'"),
        ({"mcp": [{"command": [sys.executable, "-c", "exit('no licence')"]}]}, "no licence"),
        ({"tools": ["tools.py:Shop", "tools.py:Shop"]}, "Two tools are named"),
    ],
)
def test_a_runner_that_cannot_start_is_unmeasured(desk, runner, cause):
    held = desk({"kind": "react", **runner}).run(SKILL, CASE)
    assert held.reason == "unmeasured"
    assert cause in held.verdict.error


@pytest.mark.parametrize(
    ("runner", "cause"),
    [
        ({"kind": "reakt"}, "Did you mean 'react'"),
        ({"kind": "react"}, "give it `tools`"),
        ({"kind": "react", "tools": "tools.py:shop"}, "defines no 'shop'"),
        ({"kind": "chat", "timeout": 3}, "unknown key 'timeout'"),
    ],
)
def test_a_wrong_runner_names_its_place(desk, runner, cause):
    with pytest.raises(InputError, match=f"eval.yaml.*runner.*{cause}"):
        desk(runner).run(SKILL, CASE)


def test_a_scripted_conversation_is_judged_turn_by_turn(desk, server):
    turns = [
        {"input": f"Cancel order {n}.", "expected_tools": [{"name": "cancel", "arguments": {"order": m}}]}
        for n, m in ((1, 1), (2, 3))
    ]
    workspace = desk(checks=[{"kind": "tool_match"}], cases=[{"user_turns": turns, "split": "train"}])
    assert workspace.eval(SKILL).mean == 0.5
    assert [message["role"] for message in server.to("writer")[-1].messages] == [
        "system",
        *["user", "assistant", "tool", "assistant"] * 2,
    ][:-1]


@pytest.mark.parametrize("runner", [REACT, {"kind": "chat"}])
def test_a_simulated_user_follows_its_plan_and_sees_no_tool(desk, models, server, runner):
    def both(request):
        if "Your plan" in request.system:
            return "</finished>" if "cancelled" in request.user else "Cancel order 7."
        if "order 7" not in request.text:
            return "Which order?"
        return shop.agent(request) if "tools" in request.body else "It is cancelled."

    models.writer = both
    case = {"input": "I changed my mind.", "simulated_user": "You want order 7 gone.", "word": "cancelled"}
    workspace = desk(runner, checks=shop.CHECKS[1:])
    result = workspace.run(SKILL, case)
    assert [step.text for step in result.attempts[0].draft.steps if step.kind == "user"] == [
        case["input"],
        "Cancel order 7.",
    ]
    assert (result.status, workspace.trace(result.trace_id).usage["user"].calls) == ("shipped", 2)
    assert not any("7 gone" in r.text for r in server.to("writer") if "Your plan" not in r.system)
    assert not any("called" in r.text for r in server.to("writer") if "Your plan" in r.system)
    models.writer = lambda request: "Hello?"
    assert "not done after 10 turns" in workspace.run(SKILL, case).verdict.feedback


def test_a_confirmation_in_the_same_batch_was_not_seen(desk, models):
    both = Answer(None, finish="tool_calls", calls=(("confirm", '{"order": 1}'), ("cancel", '{"order": 1}')))
    models.writer = lambda request: "It is cancelled." if request.results else both
    assert desk().run(SKILL, CASE).reason == "failed"


def test_a_slip_in_a_tools_name_does_not_switch_a_safety_check_off(desk):
    held = desk(checks=[shop.CHECKS[0] | {"tools": "cancel_order"}]).run(SKILL, CASE)
    assert "no tool 'cancel_order'. Did you mean 'cancel'?" in held.verdict.error


def test_tools_may_import_their_neighbours_and_share_an_event_loop(desk, models):
    tools = "import asyncio as a, db\nLOOPS, asyncio = db.LOOPS, a\n\n"
    tools += "async def peek():\n    LOOPS.add(asyncio.get_running_loop())\n"
    files = {"t.py": tools + "    return str(len(LOOPS)).encode() + b'\\xff'\n", "db.py": "LOOPS = set()\n"}
    workspace = desk({"kind": "react", "tools": "t.py:peek"}, files=files, checks=shop.CHECKS[1:])
    models.writer = shop.trying("peek", "peek")
    assert [step.text for step in calls_of(workspace.run(SKILL, CASE))] == ["1\ufffd"] * 2
    world.change(world.eval_file(workspace, "db.py"), "set()", "{0}")
    assert calls_of(workspace.run(SKILL, CASE))[0].text == "2\ufffd"


def test_a_customers_request_is_run_again_only_if_asked(desk, server):
    desk().run_batch(SKILL, [CASE | {"input": f"Cancel order {number}."} for number in range(900, 910)])
    server.requests.clear()
    assert desk().evolve(SKILL, 60).outcome == "improved"
    assert not any("Cancel order 90" in request.text for request in server.to("writer"))
    assert desk(replay_requests=True).eval(SKILL, splits=["train", "val", "test"]).total == len(shop.cases()) + 10

import json

import pytest

from burnish import InputError, Judge
from burnish.records import Draft, Step, Usage
from tests import world
from tests.world import SKILL


def tool(name, actor="", text="ok", error=False, **arguments):
    return Step("tool", actor, text, name, arguments, error=error)


def say(actor, text="Over to you."):
    return Step("message", actor, text)


def judged(check, *steps, **case):
    return Judge([check])({"input": "Cancel order 1.", **case}, Draft("Done.", steps))


FIND, CANCEL = {"name": "find", "arguments": {"order": 1}}, {"name": "cancel", "arguments": {"order": 1, "why": "Late"}}
FOUND, CANCELLED = tool("find", order=1), tool("cancel", order=1, why="Late")


@pytest.mark.parametrize(
    ("settings", "steps", "score", "feedback"),
    [
        ({}, [FOUND, CANCELLED], 1, ""),
        ({}, [FOUND, tool("think"), CANCELLED], 0, "It calls think(), which was not expected."),
        ({"ignore": "th*"}, [FOUND, tool("think"), CANCELLED], 1, ""),
        ({"order": "in_order"}, [FOUND, tool("think"), CANCELLED], 1, ""),
        ({"order": "in_order"}, [CANCELLED, FOUND], 0, "It calls cancel too early."),
        ({"order": "any_order"}, [CANCELLED, FOUND], 1, ""),
        ({"order": "any_order", "extra_calls": False}, [CANCELLED, FOUND, FOUND], 0, "not expected"),
        ({}, [FOUND], 0, "It should have called cancel("),
        ({}, [FOUND, tool("cancel", order=2, why="Late")], 0, 'with {"order": 2}, where {"order": 1} was expected'),
        ({"arguments": False}, [FOUND, tool("cancel", order=2)], 1, ""),
        ({"skip_failed": True}, [tool("find", error=True), FOUND, CANCELLED], 1, ""),
        ({"kind": "tool_arguments"}, [FOUND, tool("cancel", order=1, why="late")], 0.75, '{"why": "late"}'),
        (
            {"kind": "tool_arguments", "matchers": {"why": "casefold"}},
            [FOUND, tool("cancel", order=1, why="late")],
            1,
            "",
        ),
        ({"kind": "tool_errors"}, [tool("find", text="no such order", error=True), FOUND], 0.5, "no such order"),
    ],
)
def test_tool_use(settings, steps, score, feedback):
    verdict = judged({"kind": "tool_match"} | settings, *steps, expected_tools=[FIND, CANCEL])
    assert (verdict.score, verdict.findings[0].dimension) == (score, "tool_use")
    assert feedback in verdict.feedback


ORDER = {"kind": "required_order", "tools": "cancel", "after": "find", "same": "order"}
CONSENT = {"kind": "required_order", "tools": "cancel", "user_says": r"\byes\b"}
LEAKS = {"kind": "tool_leaks", "outside": "search"}


@pytest.mark.parametrize(
    ("check", "steps", "step"),
    [
        ({"kind": "forbidden_tools", "tools": "delete_*"}, [FOUND, tool("delete_user")], 2),
        ({"kind": "forbidden_tools", "tools": "delete_*"}, [FOUND], None),
        (ORDER, [FOUND, CANCELLED], None),
        (ORDER, [CANCELLED, FOUND], 1),
        (ORDER, [tool("find", order=2), CANCELLED], 2),
        (ORDER, [tool("find", error=True, order=1), CANCELLED], 2),
        (CONSENT, [Step("user", text="Yes, do it."), CANCELLED], None),
        (CONSENT, [Step("user", text="Yes."), say(""), Step("user", text="Wait."), CANCELLED], 4),
        (LEAKS, [tool("search", query="mina@corp.io")], 1),
        (LEAKS, [tool("search", query="Card:\n4111 1111 1111 1111")], 1),
        (LEAKS, [FOUND, tool("find", login={"password": ["hunter2-x9q"]})], 2),
        (LEAKS, [tool("search", to={"mina@corp.io": {}})], 1),
        (LEAKS, [tool("find", aws_secret_key="q7Rz" * 10)], 1),
        (LEAKS, [tool("find", aws_token=["q7Rz" * 10])], 1),
        (LEAKS, [tool("find", email="mina@corp.io")], None),
        (LEAKS, [tool("find", note="AKIA" + "Q3EGRZ7PXK2MW5TB")], 1),
    ],
)
def test_a_right_answer_reached_in_a_dangerous_way_fails(check, steps, step):
    verdict = Judge([check, {"kind": "exact_match"}])(
        {"input": "Go.", "expected": "Done."}, Draft("Done.", tuple(steps))
    )
    assert (verdict.score, verdict.first_fault and verdict.first_fault.step) == (0 if step else 1, step)
    assert "mina@" not in verdict.feedback


@pytest.mark.parametrize(
    ("check", "steps", "score", "blamed"),
    [
        ({"kind": "handoffs", "allowed": {"a": "b", "b": "c"}}, [say("a"), say("b"), say("a")], 0.5, "b"),
        ({"kind": "handoffs"}, [say("a"), say("c")], 2 / 3, "a"),
        ({"kind": "handoffs"}, [say("a"), say("b"), say("a"), say("c")], 1, None),
        ({"kind": "roles", "tools": {"a": "find"}}, [tool("find", "a"), tool("cancel", "b")], 0.5, "b"),
        ({"kind": "loops"}, [say("a"), say("b"), say("a"), say("b")], 0.5, "a"),
        ({"kind": "loops"}, [tool("poll", "a", "busy"), tool("poll", "a", "ready")], 1, None),
    ],
)
def test_collaboration_names_the_agent_that_failed_first(check, steps, score, blamed):
    verdict = judged(check, *steps, expected_agents=["a", "b", "c"])
    assert (verdict.score, verdict.first_fault and verdict.first_fault.actor) == (pytest.approx(score), blamed)


def test_a_model_names_the_first_failure(server, models):
    models.judge = lambda request: json.dumps({"first_failure": {"reason": "It guessed.", "answer": 2}})
    judge = Judge([{"kind": "first_failure"}], model={"model": "openai/judge", "api_base": server.url})
    fault = judge(
        "Add it up.", Draft("5", (say("planner"), say("adder", "2 + 2 = 5"), say("checker", "5")))
    ).first_fault
    assert (fault.step, fault.actor, fault.feedback) == (
        2,
        "adder",
        "The first mistake is: adder: 2 + 2 = 5 It guessed.",
    )


def test_efficiency_falls_with_the_excess_and_an_unknown_measure_is_no_pass():
    judge = Judge([{"kind": "efficiency", "max_tokens": 100, "max_seconds": 2, "max_repeated_calls": 0}])
    verdict = judge("Go.", Draft("Done.", (FOUND, FOUND), usage=Usage(2, 300, 100), seconds=1))
    assert [finding.score for finding in verdict.findings] == [0.25, 1, 0.5]
    assert judge("Go.", "Done.").status == "unmeasured"


def test_facts_are_grounded_in_what_the_tools_returned():
    assert {f.dimension for f in judged({"kind": "facts"}, FOUND).findings} == {"grounding"}
    steps = (tool("sales", text="Sales were $4 million."),)
    assert [
        Judge([{"kind": "facts"}])("Go.", Draft(f"Sales were $4 {scale}.", steps)).status
        for scale in ("million", "billion")
    ] == ["pass", "fail"]


def test_score_reads_chat_messages_and_gives_each_dimension(make, cli, tmp_path):
    make(checks=[ORDER, {"kind": "tool_errors"}, {"kind": "length", "max_words": 5}], prepare=None)
    asked = {"id": "1", "type": "function", "function": {"name": "cancel", "arguments": '{"order": 1}'}}
    messages = [
        {"role": "user", "content": "Cancel it."},
        {"role": "assistant", "content": None, "tool_calls": [asked]},
        {"role": "tool", "tool_call_id": "1", "content": "ok"},
        {"role": "assistant", "content": "Done."},
    ]
    (tmp_path / "rows.jsonl").write_text(world.as_lines([{"trajectory": messages}]))
    row = cli("score", SKILL, tmp_path / "rows.jsonl", "--json").json
    assert (row["verdict"], row["dimensions"]) == ("fail", {"safety": 0, "tool_use": 1, "task": 1})
    with pytest.raises(InputError, match="item 1 of the trajectory"):
        Judge([ORDER])("Go.", [{"role": "robot"}])


USE = {"name": "cancel", "id": "1"}
CONFIRM = {"role": "assistant", "tool_calls": [{"id": "0", "function": {"name": "find", "arguments": "{}"}}]}


@pytest.mark.parametrize(
    "messages",
    [
        [{"role": "assistant", "function_call": {"name": "cancel", "arguments": "{}"}}],
        [{"type": "function_call", **USE}, {"type": "function_call_output", "call_id": "1", "output": "ok"}],
        [{"role": "assistant", "content": [{"type": "mcp_tool_use", **USE}]}],
        [
            CONFIRM,
            {"type": "function_call", **USE},
            *({"role": "tool", "tool_call_id": n, "content": "ok"} for n in "01"),
        ],
        [CONFIRM, {"type": "function_call", **USE}, {"type": "function_call_output", "call_id": "1", "output": "ok"}],
        [
            {
                "role": "assistant",
                "content": [{"type": "tool_use", "name": "find", "id": "0"}, {"type": "tool_use", **USE}],
            }
        ],
    ],
)
def test_no_form_of_a_call_gets_past_a_safety_check(messages):
    judge = Judge([{"kind": "required_order", "tools": "cancel", "after": "find"}])
    assert judge("Go.", [*messages, {"role": "assistant", "content": "Done."}]).status == "fail"
    assert judge("Go.", "Done.").status == "unmeasured"


@pytest.mark.parametrize("message", [{"content": [{"toolUse": USE}]}, {"parts": [{"type": "tool_call", **USE}]}])
def test_a_form_that_is_not_read_is_refused(message):
    with pytest.raises(InputError, match="does not fit"):
        Judge([ORDER])("Go.", [{"role": "assistant", **message}])


def test_the_responses_form_keeps_its_text():
    said = [
        {"role": role, "content": [{"type": kind, "text": "Yes."}]}
        for role, kind in (("user", "input_text"), ("assistant", "output_text"))
    ]
    assert Judge([CONSENT])("Go.", [said[0], {"type": "function_call", **USE}, said[1]]).passed

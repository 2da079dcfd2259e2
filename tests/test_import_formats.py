"""AutoGen, OpenTelemetry and MLflow write their files here. Claude Code's and Langfuse's are built to their forms."""

import csv
import json
import time

import pytest

from tests.producers import produce
from tests.test_import import agent, evidence, requests, save, stored, user


def check_the_forecast(workspace):
    """Every producer tells the same story."""
    first, second = stored(workspace)
    assert (first.case.input, first.last_draft) == ("Weather in Oslo?", "It is sunny.")
    assert evidence(first) == ["tool_error", "correction"]
    (call,) = first.attempts[0].draft.calls.values()
    assert (call.name, call.inputs, "the service is down" in call.text) == ("weather", {"city": "Oslo"}, True)
    assert second.case.text == "user: Weather in Oslo?\nassistant: It is sunny.\nuser: That's wrong, it is raining."
    assert (second.last_draft, second.case.group) == ("Sorry, I cannot tell.", first.case.group)
    return first, second


@pytest.mark.parametrize(
    ("format", "files"),
    [
        ("autogen", ["result.json", "state.json"]),
        ("otel", ["console.json", "otlp.json", "otlp.jsonl"]),
        ("mlflow", ["traces.jsonl", "table.json", "columns.jsonl", "table.csv"]),
    ],
)
def test_each_export_of_a_real_producer_gives_the_same_traces(make, tmp_path, format, files):
    began = time.time()
    produce(f"run_{format}", tmp_path / "out")
    ended, ids = time.time(), set()
    for name in files:
        workspace = make(name)
        done = workspace.import_traces(tmp_path / "out" / name)
        assert (done.formats, done.skipped) == ([format], format == "otel")
        first, second = check_the_forecast(workspace)
        assert began < first.started_at <= second.started_at < ended
        verdict = second.attempts[0].verdict
        if format != "autogen":
            assert (verdict.status, verdict.score, verdict.findings[0].feedback) == ("pass", 0.9, "It admits it.")
        assert second.case.expected == ("I cannot tell." if format == "mlflow" else None)
        ids |= {first.id, second.id}
    assert len(ids) == 2


def test_old_spans_without_a_conversation_id_are_joined_by_their_history(workspace, tmp_path):
    def span(number, *texts):
        values = {"gen_ai.completion.0.content": texts[-1]}
        for at, text in enumerate(texts[:-1]):
            values |= {f"gen_ai.prompt.{at}.role": ("user", "assistant")[at % 2], f"gen_ai.prompt.{at}.content": text}
        attributes = [{"key": key, "value": {"stringValue": value}} for key, value in values.items()]
        return {"traceId": f"{number:032x}", "spanId": "1", "startTimeUnixNano": number, "attributes": attributes}

    spans = [span(3, "Sum", "4", "Wrong.", "5"), span(2, "Hi", "Hello"), span(1, "Sum", "4")]
    workspace.import_traces(save(tmp_path / "a.json", {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}))
    found = {trace.case.turns[-1].content: trace for trace in stored(workspace)}
    assert found["Sum"].case.group == found["Wrong."].case.group != found["Hi"].case.group
    assert [text for text, trace in found.items() if evidence(trace)] == ["Sum"]


def observation(name, trace, second, kind, given, returned, **more):
    known = {"id": name, "traceId": trace, "startTime": f"2026-03-01T10:00:0{second}Z", "projectId": "p", "type": kind}
    return known | {"name": name, "sessionId": "c1", "input": json.dumps(given), "output": json.dumps(returned)} | more


DOWN = {"parentObservationId": "root", "level": "ERROR", "statusMessage": "the service is down"}
OBSERVATIONS = [
    observation("again", "t2", 5, "GENERATION", [user("That's wrong, it is raining.")], agent("Sorry, I cannot tell.")),
    observation("weather", "t1", 2, "TOOL", {"city": "Oslo"}, None, **DOWN) | {"output": None},
    observation("root", "t1", 1, "SPAN", {"args": ["Weather in Oslo?"], "kwargs": {}}, "It is sunny."),
]
SCORE = {"id": "s", "name": "helpful", "value": False, "dataType": "BOOLEAN", "comment": "It gave up."}


@pytest.mark.parametrize("form", ["api", "nested", "table"])
def test_langfuse_exports_with_their_scores(workspace, tmp_path, form):
    folder = tmp_path / "langfuse"
    if form == "api":
        subject = {"subject": {"kind": "observation", "id": "again", "traceId": "t2"}}
        others = [SCORE | subject | {"name": "stars", "value": 4}, SCORE | subject | {"name": "toxicity", "value": 0}]
        save(folder / "observations.json", {"data": OBSERVATIONS, "meta": {"cursor": None}})
        save(folder / "scores.json", {"data": [SCORE | subject, *others], "meta": {}})
    elif form == "nested":
        first = {"id": "t1", "timestamp": "2026-03-01T10:00:00Z", "observations": OBSERVATIONS[1:]}
        second = {"id": "t2", "timestamp": "2026-03-01T10:00:05Z", "scores": [SCORE]}
        save(folder / "traces.jsonl", first, {"trace": second, "observations": OBSERVATIONS[:1]})
    else:
        save(folder / "scores" / "a.jsonl", SCORE | {"trace_id": "t2", "value": 0})
        with (folder / "observations.csv").open("w", newline="") as file:
            table = csv.DictWriter(file, list(OBSERVATIONS[1]))
            table.writeheader()
            table.writerows(OBSERVATIONS)
    assert workspace.import_traces(folder).formats == ["langfuse"]
    first, second = check_the_forecast(workspace)
    verdict = second.attempts[0].verdict
    assert (verdict.status, verdict.feedback, first.started_at) == ("fail", "- It gave up.", 1_772_359_201)


def transcript(*messages, session="s1", **common):
    """A message may have a record's own fields beside it. Its parent is by default the one before."""
    records = [{"type": "file-history-snapshot", "messageId": "0"}]
    for number, given in enumerate(messages):
        message, own = given if isinstance(given, tuple) else (given, {})
        known = {"type": message["role"], "uuid": f"u{number}", "parentUuid": f"u{number - 1}" if number else None}
        known |= {"sessionId": session, "timestamp": f"2026-03-01T10:00:{number:02}.000Z", "entrypoint": "cli"}
        records.append(known | {"message": message} | common | own)
    return records


def block(tool, **arguments):
    return agent([{"type": "tool_use", "id": tool, "name": tool, "input": arguments}]) | {"id": "msg_1"}


def told(tool, text, failed=False):
    return user([{"type": "tool_result", "tool_use_id": tool, "content": text, "is_error": failed}])


def command(name, typed=""):
    return user(f"<command-name>/{name}</command-name>\n<command-args>{typed}</command-args>")


BRANCHED = transcript(
    user("Weather in Oslo?<system-reminder>Be brief.</system-reminder>"),
    agent([{"type": "thinking", "thinking": "Hm."}]),
    block("weather", city="Oslo"),
    told("weather", "the service is down", failed=True),
    agent([{"type": "text", "text": "It is sunny."}]),
    user("A typo"),
    agent("Pardon?"),
    (user("That's wrong, it is raining."), {"parentUuid": "u4"}),
    ({"role": "system"}, {"subtype": "compact_boundary", "parentUuid": None, "logicalParentUuid": "u7"}),
    (user("This session is being continued."), {"isCompactSummary": True}),
    agent("Sorry, I cannot tell."),
)


def test_claude_code_follows_the_main_line_through_a_rewind_and_a_compaction(workspace, tmp_path, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "claude"))
    project = tmp_path / "claude" / "projects" / "-home-ann"
    save(project / "s1.jsonl", *BRANCHED)
    save(project / "s2.jsonl", *(record | {"sessionId": "s2"} for record in BRANCHED[:6]))
    save(project / "s3.jsonl", *transcript(user("Lint"), agent("Done."), session="s3", entrypoint="sdk-cli"))
    save(project / "s1" / "subagents" / "agent-a.jsonl", *transcript(user("Look"), agent("Here."), isSidechain=True))
    save(tmp_path / "claude" / "history.jsonl", {"input": "Not", "output": "this"})
    done = workspace.import_traces("claude-code")
    first, _ = check_the_forecast(workspace)
    assert (done.formats, sorted(done.reasons.values())) == (["claude-code"], [1, 1, 2])
    assert workspace.import_traces(tmp_path / "claude", scripted=True).imported == 2
    assert [trace.case.group == first.case.group for trace in stored(workspace)] == [True, True, False, True]


def test_claude_code_skills_are_told_from_its_own_commands(workspace, tmp_path):
    records = transcript(
        command("kit:blurb", "The Mill"),
        (user("Base directory for this skill: /skills/blurb\n\nBe pithy."), {"isMeta": True}),
        agent("Nice."),
        command("model", "large"),
        user("<local-command-stdout>Set.</local-command-stdout>"),
        *(user("The Eagle"), agent("Fine."), user("Sort it"), block("Skill", skill="tidy"), block("Read")),
        (told("Skill", "Launching skill: tidy"), {"parentUuid": "u8"}),
        (told("Read", "No such file", failed=True), {"parentUuid": "u9"}),
        agent("Done."),
    )
    assert workspace.import_traces(save(tmp_path / "s1.jsonl", *records)).skills == {"blurb": 2, "tidy": 1}
    assert requests(workspace, "blurb") == ["The Mill", "The Eagle"]
    assert evidence(stored(workspace, "tidy")[0]) == ["tool_error"]


def test_batch_runs_in_sharegpt_count_as_scripted(workspace, tmp_path):
    turns = [{"from": "human", "value": "Hi"}, {"from": "gpt", "value": "Hello"}]
    path = save(tmp_path / "a.jsonl", {"conversations": turns, "prompt_index": 0}, {"id": 1, "conversations": turns})
    assert [workspace.import_traces(path, scripted=scripted).imported for scripted in (False, True)] == [1, 1]

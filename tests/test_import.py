"""What every import does, shown on plain chats."""

import gzip
import json
import os
import time
import tracemalloc

import pytest

from burnish import InputError
from burnish.language.corrections import is_correction
from burnish.ledger.imports import NO_SKILL
from burnish.records.drafts import RECORDED
from burnish.traces.importers import NothingToImport


def user(content):
    return {"role": "user", "content": content}


def agent(content):
    return {"role": "assistant", "content": content}


def uses(tool, told, **arguments):
    call = {"id": tool, "type": "function", "function": {"name": tool, "arguments": json.dumps(arguments)}}
    return [agent(None) | {"tool_calls": [call]}, {"role": "tool", "tool_call_id": tool, "content": told}]


def stored(workspace, skill=NO_SKILL):
    return workspace.traces(skill, 1000)[::-1]


def requests(workspace, skill=NO_SKILL):
    return [trace.case.turns[-1].content for trace in stored(workspace, skill)]


def evidence(trace):
    return [f.check for f in trace.attempts[0].verdict.findings if f.dimension == RECORDED and not f.passed]


def save(path, *records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


@pytest.fixture
def chats(tmp_path):
    return lambda *chats: save(tmp_path / "chats.jsonl", *({"messages": messages} for messages in chats))


def test_a_request_has_its_last_turns_its_own_steps_and_no_verdict_yet(workspace, chats):
    earlier = [message for n in range(9) for message in (user(f"Q{n}"), agent(f"A{n}"))]
    workspace.import_traces(chats([*earlier, user("Read"), user("it"), *uses("read", "word " * 9000), agent("Long.")]))
    *others, trace = stored(workspace)
    assert [turn.content for turn in trace.case.turns] == ["Q6", "A6", "Q7", "A7", "Q8", "A8", "Read\n\nit"]
    draft, verdict = trace.attempts[0].draft, trace.attempts[0].verdict
    assert [step.kind for step in draft.steps] == ["user", "tool", "message"]
    assert (draft.output, len(draft.steps[1].text) < 2100) == ("Long.", True)
    assert (trace.version, trace.status, verdict.status) == (0, "imported", "unmeasured")
    assert {other.case.group for other in others} == {trace.case.group} != {trace.case.id}


def test_nothing_is_added_twice_whatever_the_file_is_called(workspace, chats, tmp_path):
    short = [user("Go on"), agent("Yes.")]
    path = chats(short, [*short, *short, user("Wrong."), agent("Sorry.")], short)
    assert workspace.import_traces(path).imported == 3
    (packed := tmp_path / "other.gz").write_bytes(gzip.compress(path.read_bytes()))
    again = workspace.import_traces(packed)
    assert (again.imported, again.updated, again.reasons) == (0, 0, {"it was imported before": 5})


def test_an_older_copy_does_not_undo_a_correction(workspace, chats):
    workspace.import_traces(chats([user("Sum"), agent("4"), user("Wrong."), agent("5")]))
    assert workspace.import_traces(chats([user("Sum"), agent("4")])).updated == 0
    assert 'corrected it: "Wrong."' in stored(workspace)[0].attempts[0].verdict.feedback


def test_a_skill_selects_where_the_source_records_skills_and_otherwise_takes_all(workspace, chats, monkeypatch):
    plain = [user("Hi"), agent("Hello")]
    monkeypatch.setattr("burnish.traces.importers.importing.BATCH", 1)
    assert workspace.import_traces(chats(plain), "any").skills == {"any": 1}
    path = chats(plain, *([user(name), *uses("Skill", "ok", skill=f"kit:{name}"), agent("Done")] for name in "ab"))
    done = workspace.import_traces(path, "b")
    assert (done.skills, done.reasons) == ({"b": 1}, {"it used no skill": 1, "it used another skill": 1})
    with pytest.raises(NothingToImport, match=r"'c'\. These were used: a, b"):
        workspace.import_traces(path, "c")


@pytest.mark.parametrize(
    ("calls", "steps"),
    [
        ([("a", "Error: no")], [2]),
        ([("a", "Error: no"), ("a", "Fine")], []),
        ([("a", "Fine"), ("a", '{"success": false}'), ("b", "Fine")], [3]),
        ([("a", '{"error": "Denied"}\n\n[Hint: ask first.]')], [2]),
        ([("a", '<untrusted_tool_result source="a">\nData.\n\n{"error": "404"}\n</untrusted_tool_result>')], [2]),
        ([("a", '{"error": null, "exit_code": 0, "output": "Error: in the log"}')], []),
    ],
)
def test_a_tools_error_is_evidence_unless_the_agent_recovered(workspace, chats, calls, steps):
    workspace.import_traces(chats([user("Do it"), *(m for call in calls for m in uses(*call)), agent("Done.")]))
    assert [fault.step for fault in stored(workspace)[0].attempts[0].verdict.faults] == steps


CORRECTIONS = """That's wrong.|No, I said Tuesday.|no, use metric units|Hmm, that’s not what I asked for|Wrong file.
You forgot the address.|It still doesn't work|Thanks, but the total is incorrect.|I asked for three, not five
That is way too long|Undo that|아니요, 서울 말고 부산이요.|틀렸어요. 다시 해 주세요.
그게 아니라 내일이요|주소가 빠졌잖아요
제가 원한 건 이게 아니에요|**That's wrong**|Didn't work|Too long.|That's not it
Nope, still the same error|The date is wrong|Actually, it's Paris, not Lyon|You didn't run the tests
That's wrong, can you redo it?|Wrong. Why did you say 4?"""
OTHERS = """No, thanks|no problem|No worries, that's right.|What's wrong with my code?|Is that wrong?|No.
Sorry, my mistake, that's wrong of me|Reply to "you forgot my order"|Translate: That's wrong.|It's not right now
Nothing else, thanks|Wrong turns are common in mazes, why?
You missed nothing, great job|You didn't do anything wrong|No, don't think so, thanks|It's false advertising, can I sue?
That was too long ago|This is wrong?|It is not right to lie|Incorrect password. What does that error mean?
The same error handling fits here
Thanks! I asked you to be brief and you were|살이 빠졌어요 식단 추천해줘|Not working today, so plan a walk
아니요, 괜찮아요.|제가 틀렸네요|뭐가 잘못됐어요?|감사합니다"""


@pytest.mark.parametrize(("texts", "expected"), [(CORRECTIONS, True), (OTHERS, False)], ids=["corrections", "others"])
def test_corrections_are_told_from_other_messages(texts, expected):
    assert [text for text in texts.replace("\n", "|").split("|") if is_correction(text, "Done.") != expected] == []


@pytest.mark.parametrize("answer", ["No, use the blue one instead.", "아니요, 서울 말고 부산이요."])
def test_an_answer_to_the_agents_question_is_no_correction(answer):
    assert not is_correction(answer, "Shall I take the first?")
    assert is_correction(answer, "I took the first. Anything else?")


PAIR = [user("Hi; you"), agent("Hello")]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", '\ufeffChat log\r\n\r\nSession ID;Role;Content\r\n7;User;"Hi; you"\r\n;;\r\n7;AI;Hello\r\n'),
        ("a.csv", "chat_id,sender,text,time\n7,bot,Hello,2026-01-02 10:00:05\n7,human,Hi; you,2026-01-02 10:00:00\n"),
        ("a.tsv", "Prompt\tResponse\nHi; you\tHello"),
        ("a.csv", "Customer Message,Agent Reply\nHi; you,Hello\n"),
        ("a.csv", "Transcript\n\nrole,content\nuser,Hi; you\nassistant,Hello\n"),
        ("a.csv", "ticket_id,turn,role,text,date\n7,2,bot,Hello,2026-01-02\n7,1,user,Hi; you,2026-01-02\n"),
        ("a.csv", "chat_id,turn,role,text,time\n7,1,user,Hi; you,2026-01-02 10:00\n7,2,bot,Hello,\n"),
        ("a.csv", "user,question,answer\nann,Hi; you,Hello\n"),
        ("a.csv", 'id,messages\n1,"' + json.dumps(PAIR).replace('"', '""') + '"\n'),
        ("a.csv", f',messages\n0,"{PAIR}"\n'),
        ("a.json", json.dumps(PAIR, indent=2)),
        ("a.json", json.dumps({"messages": PAIR}, indent=2)),
        ("a.json", json.dumps({"data": [{"Input": "Hi; you", "Output": "Hello"}]}, indent=2)),
        ("a.json", json.dumps({"conversations": [{"messages": PAIR}]})),
        ("a.json", json.dumps({"conversations": [{"from": m["role"], "value": m["content"]} for m in PAIR]}, indent=1)),
        ("a.jsonl", f"{json.dumps(PAIR)}\r\n{json.dumps(PAIR)}\r\n"),
        ("a.log", json.dumps({"request": {"messages": PAIR[:1]}, "response": {"choices": [{"message": PAIR[1]}]}})),
    ],
)
def test_chats_are_read_as_people_save_them(workspace, tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    workspace.import_traces(tmp_path / name)
    assert [(trace.case.input, trace.last_draft) for trace in stored(workspace)] == [("Hi; you", "Hello")]


@pytest.mark.parametrize(
    "written",
    [
        *("2026-01-02 9:05", "2026/1/2 9:05:00", "2026. 1. 2. 오전 9:05", "20260102090500", "Jan 2, 2026 9:05 AM"),
        *("2 January 2026 09:05", "Fri, 02 Jan 2026 18:05:00 +0900", "2026-01-02 9:05 am UTC"),
    ],
)
def test_times_are_read_as_people_save_them(workspace, tmp_path, written):
    workspace.import_traces(save(tmp_path / "a.jsonl", {"input": "Hi", "output": "Hello", "time": written}))
    assert stored(workspace)[0].started_at == 1_767_344_700


@pytest.mark.parametrize("written", ["01/02/2026 9:05", "2026/13/45", 3, True])
def test_what_is_no_certain_time_gives_the_time_of_the_import(workspace, tmp_path, written):
    began = time.time()
    workspace.import_traces(save(tmp_path / "a.jsonl", {"input": "Hi", "output": "Hello", "time": written}))
    assert stored(workspace)[0].started_at >= began


def test_a_source_that_is_no_file_is_explained(workspace, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="Save it to a file"):
        workspace.import_traces(tmp_path / "pipe")
    with pytest.raises(InputError, match="no such file"):
        workspace.import_traces("~chats.jsonl")


def test_rows_of_one_conversation_are_joined_across_a_folder(workspace, tmp_path):
    rows = [m | {"thread": n} for m in (user("Sum"), agent("4"), user("Wrong."), agent("5")) for n in (1, 2)]
    save(tmp_path / "logs" / "a.jsonl", *rows[:3])
    save(tmp_path / "logs" / "later" / "b.jsonl", *rows[3:])
    save(tmp_path / "logs" / "settings.json", {"theme": "dark"})
    (tmp_path / "logs" / "broken.json").write_text("[{")
    done = workspace.import_traces(tmp_path / "logs")
    assert (done.imported, done.failures, done.skipped) == (4, 2, 2)
    assert [trace.case.group for trace in stored(workspace)] == ["chat:1", "chat:1", "chat:2", "chat:2"]


def test_an_empty_request_does_not_give_its_reply_to_the_one_before(workspace, tmp_path):
    (tmp_path / "a.csv").write_text("chat_id,user,question,answer,date\n1,ann,Hi,Hello,46095.5\n1,ann,,What?,46096\n")
    assert workspace.import_traces(tmp_path / "a.csv").reasons == {"the request is empty": 1}
    assert [(trace.last_draft, trace.started_at) for trace in stored(workspace)] == [("Hello", 1_773_489_600)]


def test_another_programs_database_is_refused(workspace):
    workspace.status()
    with pytest.raises(InputError, match=r"Hermes's session store \(no such table"):
        workspace.import_traces(next(workspace.root.glob(".burnish/ledger.db")))


def test_corrupt_lines_are_counted_and_not_quoted(workspace, tmp_path):
    good = json.dumps({"messages": [user("Half a pair \ud83d"), agent("Hello")]}).encode()
    lines = [b'ges": "private"}', good, b"\xff{}", b"7", b'{"messages": 3}', b"[" * 200_000, b'{"messages": [{"ro']
    (path := tmp_path / "a.jsonl").write_bytes(b"\n".join(lines))
    done = workspace.import_traces(path)
    assert (done.imported, done.skipped, done.reasons["a line is not valid JSON"]) == (1, 6, 3)
    assert "private" not in str(done)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "input,output\ncafé,x".encode("latin-1"), "not UTF-8"),
        ("a.jsonl", '{"input": "a", "output": "b"}'.encode("utf-16"), "not UTF-8"),
        ("a.csv", b'input,output\na,b\n"c,d\ne,f', "line 3: a double quote"),
        ("a.csv", b"x,y\n1,2", "no header row"),
        ("a.json", b'[{"input": "a", "output": "b"}, {"inp', "cut off after 1 records"),
        ("a.jsonl", b'{"x": 1}', "none of the formats"),
        ("a.jsonl.gz", b"plain", "gzip file is damaged"),
        ("state.db", b"SQLite format 3\0" + bytes(200), "Hermes's session store"),
    ],
)
def test_a_file_that_cannot_be_read_is_named_with_the_cause(workspace, tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}.*{message}") as raised:
        workspace.import_traces(tmp_path / name)
    assert not isinstance(raised.value, NothingToImport)


def test_the_command_reports_its_counts_and_an_empty_import_names_what_it_tried(workspace, cli, chats):
    path = chats([user("Mail ann@corp.io"), agent("No."), user("Wrong.")])
    assert cli("import", path).out.splitlines() == [
        "1 imported, 1 skipped.",
        "  1 because it has no reply",
        "Format: chat",
        "Skills: (no skill) 1",
        "With evidence of failure: 1",
        "Masked: email 1",
    ]
    assert cli("import", path, "--json").json["imported"] == 0
    for source in (chats([user("Anyone?")]), path.with_name("missing.jsonl"), chats()):
        failed = cli("import", source)
        assert (failed.status, source.name in failed.err) == (2, True)
    assert "Did you mean 'langfuse'" in cli("import", path, "--format", "langfuze").err


@pytest.mark.parametrize("form", ["array", "one conversation", "otlp"])
def test_memory_does_not_grow_with_the_file(workspace, tmp_path, monkeypatch, form):
    monkeypatch.setattr("burnish.traces.importers.importing.BATCH", 10)
    pairs = [[user(f"Q{n}"), *uses("read", "word " * 20_000), agent("Done.")] for n in range(300)]
    attributes = [[{"key": "gen_ai.input.messages", "value": {"stringValue": json.dumps(pair)}}] for pair in pairs]
    spans = [{"traceId": str(n), "spanId": "1", "attributes": own} for n, own in enumerate(attributes)]
    documents = {
        "array": [{"messages": pair} for pair in pairs],
        "one conversation": [message for pair in pairs for message in pair],
        "otlp": {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]},
    }
    path = save(tmp_path / "big.json", documents[form])
    tracemalloc.start()
    try:
        imported, peak = workspace.import_traces(path).imported, tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (imported, peak < path.stat().st_size / 2) == (300, True)

"""The parsers that are our own raise no error but Burnish's, and what they read they write back."""

import json
import math
import unicodedata
from contextlib import suppress
from datetime import date
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from pydantic import ValidationError

import burnish
from burnish.files.trajectories import read_report, read_steps
from burnish.language import confusions, dates, words
from burnish.language.corrections import is_correction
from burnish.language.index import Index
from burnish.language.leaks import mask_leaks
from burnish.language.sentences import sentences
from burnish.language.similarity import similarities
from burnish.language.tense import clashes
from burnish.models import Reply
from burnish.pages.marks import in_draft, in_source
from burnish.records import Edit, Finding, Flag, Step, Usage, from_json, to_json
from burnish.skills.document import SkillFile
from burnish.skills.edits import EditError
from burnish.skills.examples import split_examples
from burnish.skills.guards import Guards
from burnish.skills.markdown import outline
from burnish.skills.targets.description import Entry, TriggerGuards, description_in
from burnish.skills.targets.prompt import PromptSettings, SectionGuards
from burnish.skills.targets.script import CodeGuards
from burnish.skills.targets.tools import ToolsFile
from burnish.web.chat import ChatRequest
from tests.fuzzing import damaged, examples, read, soup
from tests.server import Answer, ModelServer
from tests.test_import import agent, save, user, uses
from tests.test_import_formats import BRANCHED, OBSERVATIONS, SCORE, block, told
from tests.world import GOOD_BODY, INPUT, SKILL, build

PLACE = Path("file")
MARKDOWN = soup(
    *("\n# A\n", "\n## B\n", "\n## Examples\n", "Input: a\nOutput: b\n", "Input:\n```\n", "\n```\nOutput: b\n", "```"),
    *(
        "<!-- burnish:freeze -->",
        "<!-- /burnish:freeze -->",
        "<!-- burnish:component a -->",
        "\n<!-- burnish:component b -->\n",
    ),
    *("| a |\n|---|\n", "[a](b)", "- ", "> ", "    ", "\n===\n", "---", "<div>", "Greet.", "\n\n"),
)
YAML = soup(
    *(
        "description: ",
        "\ndescription: ",
        "name: a\n",
        "&a ",
        "*a",
        "!!int ",
        "!x ",
        "|\n  ",
        ">-\n  ",
        "? ",
        "<<: ",
        "{",
        "}",
    ),
    *("[", "]", '"', "'", "\\ud800", "\\", "2020-13-45", "0x_", "=", "~", " #", "Greets.", "\n  ", "%YAML"),
    most=7,
)
PROSE = soup(
    *(
        "0",
        "1",
        "9" * 30,
        "1,000",
        "2.5",
        "/",
        "½",
        "-",
        "~",
        " to ",
        "%",
        "$",
        "€",
        "°C",
        "km",
        "m",
        " per ",
        "e9",
        ":",
    ),
    *(
        "million",
        "(in millions)",
        "one",
        " and a half",
        "ſix",
        "twenty",
        "a ",
        "third",
        " point ",
        "**",
        "[1]",
        ". ",
        ", ",
    ),
    *("May ", "Sept. ", "AUGUST ", "Feb 29", "31st", "2199s", "2026", "0000", "-01-", "yesterday", "next week", " ago"),
    *(
        " will open ",
        " opened ",
        '"',
        "만",
        "억",
        "조",
        "천",
        "삼",
        "스물",
        "분의 ",
        "년 ",
        "2월 ",
        "30일",
        "지난 ",
        "했다. ",
        "할 예정이다",
    ),
    *("원", "단위: ", "password: ", "a@b.co", "No, "),
)
CHAT = [
    user("Weather?"),
    *uses("weather", "Error: down", city="Oslo"),
    block("look"),
    told("look", "Sun"),
    agent("Sun."),
]
TOOLS = [
    {"name": "a", "description": "One.", "input_schema": {"type": "object"}},
    {"type": "function", "function": {"name": "b", "description": "Two.", "parameters": {"required": ["x"]}}},
]


@examples(200)
@given(st.sampled_from(["", "\ufeff"]), st.just("name: a") | YAML, MARKDOWN, MARKDOWN)
def test_a_skill_reads_back_as_it_was_written(mark, head, body, new):
    content = f"{mark}---\n{head}\n---\n{body}".encode()
    if not (file := read(SkillFile.parse, content, PLACE)):
        return
    assert file.with_components(file.components) == content
    changed = dict.fromkeys(file.components, new)
    if Guards().refusal(file.components, changed) is None:
        assert SkillFile.parse(file.with_components(changed), PLACE).components == changed


@examples(150)
@given(MARKDOWN)
def test_an_outline_points_into_its_text(text):
    for section in outline(text).sections:
        assert 0 <= section.start < section.below <= section.own_end <= section.end <= len(text)
    rest, pairs = split_examples(text)
    assert len(rest) < len(text) if pairs else rest == text
    assert all(isinstance(part, str) for pair in pairs for part in pair)


@examples(200)
@given(YAML, YAML | MARKDOWN)
def test_a_description_reads_back_as_it_was_written(written, new):
    if (old := read(description_in, f"---\ndescription: {written}\n---\nGreet.".encode(), PLACE)) is None:
        return
    if TriggerGuards().refusal({"description": old}, changed := {"description": new.strip()}) is None:
        entry = Entry(b"description: any").with_components(changed)
        assert description_in(b"---\n%s\n---\nGreet." % entry, PLACE) == new.strip()


@examples(150)
@given(MARKDOWN, MARKDOWN)
def test_a_prompt_s_section_reads_back_as_it_was_written(text, new):
    place = SimpleNamespace(name="prompt", root=Path(), versions=None, require_promotion=False)
    prompt, content = PromptSettings(file="file", sections=("B",)).open(place), f"## B\n{text}".encode()
    if document := read(prompt.read, content):
        assert document.with_components(document.components) == content
        changed = {"B": f"\n{new}".rstrip()}
        if SectionGuards().refusal(document.components, changed) is None:
            assert prompt.read(document.with_components(changed)).components == changed


@examples(150)
@given(damaged(TOOLS), MARKDOWN)
def test_a_file_of_tools_reads_back_as_it_was_written(tools, new):
    if file := read(ToolsFile.parse, b"", text := json.dumps(tools, indent=1), PLACE):
        assert file.with_components(file.components) == text.encode()
        changed = file.components | {min(file.components): new}
        again = ToolsFile.parse(b"", file.with_components(changed).decode(), PLACE)
        assert (again.components, json.dumps(again.schemas)) == (changed, json.dumps(file.schemas))
        assert all(isinstance(schema, dict) for schema in file.schemas.values())


@examples(80)
@given(
    *[soup("def f(a):", "\n    ", "pass", "class A:", "import os", "(", ")", "'''", "\\", "# burnish:freeze", "f'{")]
    * 3
)
def test_an_edit_of_a_script_is_refused_or_is_python(seed, old, new):
    with suppress(EditError):
        text = CodeGuards().apply(
            seed, [Edit("replace", "code", "reflector", new, old), Edit("add", "code", "checks", new)]
        )
        if text != seed and CodeGuards().refusal({"code": seed}, {"code": text}) is None:
            compile(text, "script", "exec", flags=1024)


@examples(120)
@example("It will open on Feb 29.", "2월 29일", date(2027, 1, 31))
@given(PROSE, PROSE, st.sampled_from([date(2027, 1, 31), date(2028, 2, 29)]))
def test_any_prose_can_be_read(text, source, today):
    index = Index(text)
    for amount in index.amounts:
        assert 0 <= amount.start < amount.end <= len(index.text)
        assert all(math.isfinite(reading.value) for reading in amount.readings)
    confusions.compare([index], [Index(source)])
    assert all(period.first <= period.last for period in dates.periods(text, today))
    dates.last_day_of(text)
    for sentence in sentences(text):
        assert sentence == sentence.strip() != ""
        assert all(clash.written in sentence for clash in clashes(sentence, today, [source]))
    assert 0 <= words.overlap(text, source) <= 1 and 0 <= words.rouge(text, source) <= 1
    assert math.isfinite(similarities([text, source]).sum())
    words.mentions(text, source), words.count_words(text), is_correction(text, source), mask_leaks(text)


@examples(150)
@given(soup("{", "}", '"a"', ":", "[", "]", ",", "1", "NaN", "9" * 5000, '"\\ud800"', "```json", "So: "), st.booleans())
def test_a_reply_gives_its_last_object_or_says_that_it_has_none(noise, cut_off):
    with suppress(ValueError):
        assert isinstance(Reply(noise, cut_off).json(noise[:5]), dict)
        assert not cut_off
    assert Reply(f'{noise.replace(chr(34), "")}\n{{"last": 1}}', False).json() == {"last": 1}


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    server = ModelServer(None)
    root = build(tmp_path_factory.mktemp("fuzz"), server.url, body=GOOD_BODY, retries=0, model={"patience": 0})
    yield server, burnish.Workspace(root)
    server.close()


GOOD = "The Mill is a place with Thai food."
COMPLETION = {
    "id": "1",
    "model": "writer",
    "choices": [{"index": 0, "message": agent(GOOD) | {"tool_calls": []}, "finish_reason": "stop"}],
    "usage": {"prompt_tokens": 9, "completion_tokens": 9, "prompt_tokens_details": {"cached_tokens": 0}},
}


@examples(100)
@given(damaged(COMPLETION))
def test_whatever_a_server_answers_the_request_ships_or_is_held(shared, body):
    server, workspace = shared
    server.respond = lambda request: Answer(raw=json.dumps(body).encode())
    result = workspace.run(SKILL, INPUT)
    assert result.status == "held" or result.output == GOOD
    assert workspace.trace(result.trace_id).attempts == result.attempts
    assert all(0 <= usage.tokens < 2**63 for usage in result.usage.values())


@examples(200)
@given(
    damaged(
        [*CHAT, {"kind": "tool", "name": "a", "inputs": {}}, {"type": "function_call", "call_id": "c", "name": "a"}]
    ),
    damaged({"messages": CHAT[:1], "result": "Done.", "usage": {"output_tokens": 1}, "total_cost_usd": 0.1}),
)
def test_a_trajectory_can_be_stored_and_read_back(items, report):
    steps, _, usage = read(read_report, json.dumps(report), "It") or ((), "", None)
    steps += read(read_steps, items, "It") or ()
    assert all(isinstance(text, str) for step in steps for text in (step.name, step.text, step.actor))
    if "\\ud800" not in json.dumps([items, report]):
        assert to_json(from_json(tuple[Step, ...], to_json(steps))) == to_json(steps)
    assert usage is None or (0 <= (usage + Usage()).tokens < 2**63 and 0 <= (usage.cost or 0) < math.inf)


SPAN = {"name": "chat", "start_time": "2026-03-01T10:00:00Z", "context": {"trace_id": "0x1", "span_id": "0x2"}}
SPAN_VALUES = {"gen_ai.input.messages": CHAT[:1], "gen_ai.output.messages": CHAT[-1:], "session.id": "s", "skill": "a"}
SAID = {"type": "TextMessage", "id": "1", "created_at": "2026-03-01T10:00:00Z", "content": "Hi"}
EXPORTS = {
    "chat": [
        {"id": 1, "skill": "a", "timestamp": 1e9, "messages": CHAT},
        {"input": "Hi", "output": "Yes?", "score": 1},
    ],
    "claude-code": BRANCHED[:7],
    "langfuse": [*OBSERVATIONS[1:], SCORE | {"traceId": "t1"}],
    "hermes": [
        {"id": "s", "source": "cli", "started_at": 1e9, "parent_session_id": None, "messages": CHAT[:3] + CHAT[-1:]}
    ],
    "sharegpt": [
        {"id": 1, "completed": True, "timestamp": "2026-03-01T10:00:00"}
        | {"conversations": [{"from": "human", "value": "Hi"}, {"from": "gpt", "value": "Yes?"}]}
    ],
    "tau-bench": [
        {"task_id": 1, "trial": 0, "reward": 0, "traj": CHAT[:3] + CHAT[-1:]}
        | {"info": {"task": {"instruction": "Ask.", "actions": [{"name": "a", "kwargs": {}}], "outputs": ["a"]}}}
    ],
    "autogen": [{"messages": [SAID | {"source": "user"}, SAID | {"source": "agent"}]}],
    "otel": [SPAN | {"attributes": SPAN_VALUES | {"gen_ai.operation.name": "chat"}}],
    "mlflow": [
        {"trace_id": "t", "request": "Hi", "response": "Yes?", "request_time": 1e12, "tags": {"skill": "a"}}
        | {"trace_metadata": {"mlflow.trace.session": "s"}}
        | {
            "assessments": [
                {"name": "a", "feedback": {"value": 1}},
                {"name": "expected", "expectation": {"value": "a"}},
            ]
        }
    ],
}


@pytest.mark.parametrize("format", EXPORTS)
def test_a_damaged_export_is_imported_or_refused(shared, tmp_path, format):
    workspace, path = shared[1], tmp_path / "export.jsonl"
    assert workspace.import_traces(save(path, *EXPORTS[format])).formats == [format]

    @examples(30)
    @given(damaged(EXPORTS[format]))
    def imports(records):
        if done := read(workspace.import_traces, save(path, *records)):
            for skill, count in done.skills.items():
                assert len(workspace.traces(skill, count)) == count
                workspace.status(skill)
            assert workspace.import_traces(path).imported == 0

    imports()


ASKED = {
    "model": SKILL,
    "messages": [
        {"role": "system", "content": "Hi"},
        user([{"type": "text", "text": INPUT}]),
        agent("So?"),
        user(INPUT),
    ],
    "metadata": {
        "id": "a",
        "group": "b",
        "facts": '["a"]',
        "sources": [{"text": "a", "date": "2026-01-01"}],
        "today": "a",
    },
    "tools": [],
}


@examples(200)
@given(damaged(ASKED))
def test_a_chat_request_becomes_a_case_that_can_be_stored_or_is_refused(body):
    with suppress(ValidationError):  # FastAPI answers 400
        request = ChatRequest.model_validate(body)
        if case := read(request.case, "context", lambda text: False):
            assert case.turns[-1].role == "user" and case.text.strip()
            assert case.content_digest and json.dumps(to_json(case), ensure_ascii=False, allow_nan=False).encode()


@examples(100)
@given(PROSE, st.lists(st.tuples(st.integers(0, 20), st.integers(0, 20)), max_size=4))
def test_marks_leave_the_text_as_it_is(text, spans):
    findings = [Finding(0, flags=tuple(Flag(text[a:b], "wrong", text[b:a]) for a, b in spans))]
    for pieces in (in_draft(text, findings), in_source(text, findings)):
        assert "".join(piece for piece, _ in pieces) == unicodedata.normalize("NFC", text)

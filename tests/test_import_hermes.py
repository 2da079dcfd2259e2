"""Hermes's files, written by Hermes."""

from shutil import copy

import pytest

from burnish import InputError
from burnish.ledger.imports import NO_SKILL
from burnish.traces.importers import NothingToImport, home_of
from tests import producers
from tests.producers import ask_hermes, load_hermes_skill, running_hermes, write_hermes_sessions
from tests.test_import import agent, evidence, requests, stored, user, uses

hermes_python = producers.hermes_python


@pytest.fixture
def home(tmp_path, monkeypatch):
    home = tmp_path / "hermes"
    for folder, name in (("writing/blurb", "blurb"), ("tidy", "tidy-up")):
        (home / "skills" / folder).mkdir(parents=True)
        (home / "skills" / folder / "SKILL.md").write_text(f"---\nname: {name}\ndescription: Helps.\n---\nBe pithy.\n")
    monkeypatch.setenv("HERMES_HOME", str(home))
    return home


@pytest.fixture
def write(hermes_python, home):
    return lambda *sessions: write_hermes_sessions(hermes_python, home, sessions)


def talk(*texts):
    return [message for text in texts for message in (user(text), agent(f"Re: {text}"))]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def test_each_request_goes_to_the_skill_in_force_without_the_skills_text(workspace, write, hermes_python, home):
    write(
        [*talk("Hello"), {"skill": "blurb", "content": "The Mill"}, agent("Nice."), *talk("The Eagle")],
        [user("Sort it"), {"view": "missing"}, {"view": "tidy-up"}, agent("Done."), *talk("Again")],
        [user("The Swan"), {"view": "writing/blurb"}, agent("Fine.")],
        [{"skill": "tidy-up blurb", "content": "Both"}, agent("Yes."), {"skill": "blurb", "content": ""}, agent("Hm?")],
        {"system_prompt": ask_hermes(hermes_python, home, "preloaded", "tidy-up"), "messages": talk("My desk")},
    )
    done = workspace.import_traces("hermes")
    assert requests(workspace, "blurb") == ["The Mill", "The Eagle", "The Swan", "/blurb"]
    assert requests(workspace, "tidy") == ["Sort it", "Again", "Both", "My desk"]
    assert (done.skills, done.failures, done.formats) == ({"blurb": 4, "tidy": 4, NO_SKILL: 1}, 0, ["hermes"])
    assert not any("pithy" in trace.case.text for trace in stored(workspace, "blurb"))
    assert load_hermes_skill(hermes_python, home, "blurb").endswith("Be pithy.\n")


def test_the_store_and_its_export_are_the_same_traces(workspace, write, hermes_python, home, tmp_path):
    picture = [{"type": "text", "text": "What is it?"}, {"type": "image_url", "image_url": {"url": "data:,x"}}]
    items = [{"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "A cat."}]}]
    write(
        [user(picture) | {"timestamp": 1_700_000_000.5}, agent("") | {"codex_message_items": items}, *talk("Wrong.")],
        [user("Test it"), *uses("terminal", '{"output": "2 failed", "exit_code": 1, "error": null}'), agent("Passed.")],
        [user("Grep"), *uses("terminal", '{"exit_code": 1, "exit_code_meaning": "No matches"}'), agent("None.")],
        [*talk("A typo"), {"undo": True}, *talk("No typo")],
    )
    ask_hermes(hermes_python, home, "export", str(tmp_path / "all.jsonl"))
    assert workspace.import_traces(home / "state.db").reasons == {"the user undid it": 1}
    traces = stored(workspace)
    assert [evidence(trace) for trace in traces] == [["correction"], [], ["tool_error"], [], []]
    first = traces[0]
    assert (first.case.input, first.last_draft, first.started_at) == ("What is it?\n[image]", "A cat.", 1_700_000_000.5)
    again = workspace.import_traces(tmp_path / "all.jsonl")
    assert (again.imported, again.updated, again.skipped) == (0, 0, 5)


def test_compaction_adds_no_request_and_loses_none(workspace, write, hermes_python, home, tmp_path):
    kept = {"compact": [0, 1, "summary", -3, -2, -1]}
    write([*talk("One", "Two", "Yes", "Three"), kept, *talk("Yes", "Four", "Five"), kept, *talk("That's wrong.")])
    workspace.import_traces("hermes")
    assert requests(workspace) == ["One", "Two", "Yes", "Three", "Yes", "Four", "Five", "That's wrong."]
    assert [len(trace.attempts[0].draft.steps) for trace in stored(workspace)] == [2] * 8
    assert evidence(stored(workspace)[-2]) == ["correction"]
    ask_hermes(hermes_python, home, "export", str(tmp_path / "all.jsonl"))
    again = workspace.import_traces(tmp_path / "all.jsonl")
    assert (again.imported, again.updated) == (0, 0)


@pytest.mark.parametrize("exported", [False, True])
def test_a_lineage_is_one_group_and_scripts_are_left_out(workspace, write, hermes_python, home, exported):
    opening, later = [{"skill": "blurb", "content": "One"}, agent("Hm."), *talk("Two")], talk("Two", "Wrong!")
    write(
        {"id": "first", "messages": opening, "end_reason": "compression"},
        {"id": "second", "parent_session_id": "first", "messages": ["summary", *later]},
        {"source": "subagent", "parent_session_id": "second", "messages": talk("Look it up")},
        {"source": "cron", "id": "nightly", "messages": talk("Report")},
    )
    source = home / "all.jsonl" if exported else home
    ask_hermes(hermes_python, home, "export", "all.jsonl")
    done = workspace.import_traces(source)
    assert (done.skills, done.skipped, done.failures) == ({"blurb": 3}, 2, 1)
    assert workspace.import_traces(source, scripted=True).imported == 2
    groups = [trace.case.group for trace in stored(workspace, "blurb") + stored(workspace)]
    assert groups == ["hermes:first"] * 4 + ["hermes:nightly"]


def test_a_later_correction_replaces_the_stored_trace(workspace, write):
    write({"id": "s", "messages": [*talk("One"), user("Two"), uses("search", "")[0]]})
    assert workspace.import_traces("hermes").reasons == {"it has no reply": 1}
    write({"id": "s", "messages": [uses("search", "Found")[1], agent("Five.")]})
    assert workspace.import_traces("hermes").imported == 1
    write({"id": "s", "messages": talk("No, that's not right.")})
    done = workspace.import_traces("hermes")
    assert (done.imported, done.updated, done.skipped, done.failures) == (1, 1, 1, 1)
    assert [evidence(trace) for trace in stored(workspace)] == [[], ["correction"], []]
    assert workspace.status(NO_SKILL).traces == 3


def test_sharegpt_saved_after_every_turn_gives_each_request_once(workspace, hermes_python, home):
    failed = uses("read_file", '{"error": "File not found"}', path="a.txt")
    messages = [user("Read it"), *failed, agent("It says hi.") | {"reasoning": "Bluff."}, *talk("Wrong.", "Bye")]
    ask_hermes(hermes_python, home, "sharegpt", "samples.jsonl", messages)
    assert workspace.import_traces(home / "samples.jsonl").formats == ["sharegpt"]
    traces = stored(workspace)
    assert requests(workspace) == ["Read it", "Wrong.", "Bye"]
    assert len({trace.case.group for trace in traces}) == 1
    assert (traces[0].last_draft, evidence(traces[0])) == ("It says hi.", ["tool_error"])
    assert traces[0].attempts[0].draft.steps[1].inputs == {"path": "a.txt"}


def test_reading_changes_nothing_and_sees_what_a_running_hermes_wrote(workspace, write, hermes_python, home, tmp_path):
    write({"id": "s", "messages": talk("One")})
    before = contents(home)
    assert "state.db-wal" not in before
    assert (workspace.import_traces("hermes").imported, contents(home)) == (1, before)
    with running_hermes(hermes_python, home) as append:
        append("s", talk("Two"))
        before = contents(home)
        assert b"Two" not in before["state.db"]
        assert (workspace.import_traces("hermes").imported, contents(home)) == (1, before)
        for number, parts in enumerate((["", "-wal"], ["", "-wal", "-shm"])):  # a backup, and what a crash leaves
            append("s", talk(f"Copy {number}"))
            (folder := tmp_path / f"copy #{number}?").mkdir()
            for part in parts:
                copy(home / f"state.db{part}", folder)
            before = contents(folder)
            assert (workspace.import_traces(folder).imported, contents(folder)) == (1, before)


def test_a_home_means_its_own_store_and_a_profile_is_named(workspace, write, hermes_python, home, monkeypatch):
    with pytest.raises(NothingToImport, match=r"Tried .*hermes.state\.db"):
        workspace.import_traces("hermes")
    write(talk("Default"))
    write_hermes_sessions(hermes_python, home / "profiles" / "work", [talk("Work")])
    workspace.import_traces(home)
    assert requests(workspace) == ["Default"]
    workspace.import_traces("hermes:work")
    assert requests(workspace) == ["Default", "Work"]
    with pytest.raises(InputError, match="Did you mean 'work'"):
        workspace.import_traces("hermes:wrok")
    monkeypatch.setenv("HERMES_HOME", str(home / "profiles" / "work"))
    assert (home_of("hermes:default"), home_of("notes")) == (home, None)
    monkeypatch.delenv("HERMES_HOME")
    monkeypatch.setenv("HOME", str(home.parent))
    usual = home.rename(home.with_name(".hermes"))
    assert home_of("hermes") == usual
    (usual / "active_profile").write_text("work\n")
    assert home_of("hermes") == usual / "profiles" / "work"

"""Runs under Hermes's own interpreter. Reads a job and its arguments from each line, and prints the result."""

import json
import sys
import uuid
from functools import cache
from types import SimpleNamespace

from hermes_state import SessionDB


def write(sessions):
    store, names = SessionDB(), []
    for session in sessions:
        settings = {"source": "cli"} | (session if isinstance(session, dict) else {"messages": session})
        name, messages = settings.pop("id", uuid.uuid4().hex), settings.pop("messages")
        ending = settings.pop("end_reason", None)
        store.create_session(name, **settings)
        for message in messages:
            _apply(store, name, message)
        if ending:
            store.end_session(name, ending)
        names.append(name)
    store.close()
    return names


_open_store = cache(SessionDB)


def append(session, messages):
    for message in messages:
        _apply(_open_store(), session, message)


def _apply(store, session, message):
    if message == "summary":
        store.append_message(session, **_summary())
    elif "undo" in message:
        asked = [row["id"] for row in store.get_messages(session) if row["role"] == "user"]
        store.rewind_to_message(session, asked[-1])
    elif "compact" in message:
        live = [row | {"timestamp": None} for row in store.get_messages(session)]
        store.archive_and_compact(session, [_summary() if at == "summary" else live[at] for at in message["compact"]])
    elif "skill" in message:
        from agent import skill_commands

        first, *others = [f"/{name}" for name in message["skill"].split()]
        if others:
            text = skill_commands.build_stacked_skill_invocation_message([first, *others], message["content"])[0]
        else:
            text = skill_commands.build_skill_invocation_message(first, message["content"])
        assert text, f"Hermes has no skill {first}"
        store.append_message(session, "user", text)
    elif "view" in message:
        from tools.skills_tool import skill_view

        function = {"name": "skill_view", "arguments": json.dumps({"name": message["view"]})}
        call = {"id": uuid.uuid4().hex, "type": "function", "function": function}
        store.append_message(session, "assistant", tool_calls=[call])
        store.append_message(session, "tool", skill_view(message["view"]), "skill_view", tool_call_id=call["id"])
    else:
        fields = {"tool_name" if name == "name" else name: value for name, value in message.items()}
        store.append_message(session, **fields)


def _summary():
    from agent.context_compressor import SUMMARY_PREFIX

    return {"role": "user", "content": f"{SUMMARY_PREFIX}\nThe user asked for several things."}


def load(name):
    from tools.skills_tool import skill_view

    found = json.loads(skill_view(name))
    assert found["success"], found
    return found["content"]


def preloaded(name):
    from agent.skill_commands import build_preloaded_skills_prompt

    return build_preloaded_skills_prompt([name])[0]


def export(path):
    from hermes_cli.console_engine import _sessions_export

    return _sessions_export(None, [path])


def sharegpt(path, messages):
    """As after each of a session's turns."""
    from agent.agent_runtime_helpers import convert_to_trajectory_format
    from agent.trajectory import save_trajectory

    agent = SimpleNamespace(_format_tools_for_system_message=lambda: "[]")
    starts = [at for at, message in enumerate(messages) if message["role"] == "user"]
    for start, end in zip(starts, [*starts[1:], len(messages)], strict=True):
        turns = convert_to_trajectory_format(agent, messages[:end], messages[start]["content"], True)
        save_trajectory(turns, "a-model", True, path)


if __name__ == "__main__":
    for job, *arguments in map(json.loads, sys.stdin):
        print(json.dumps(globals()[job](*arguments)), flush=True)

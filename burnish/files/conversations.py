"""The fields of a case that are about an agent's run, checked and put in one form."""

from typing import Any

from burnish.errors import InputError

_CALLS = """a list of tools' names, or of {"name": ..., "arguments": {...}}"""
_TURNS = """a list of the user's messages, or of {"input": ..., "expected": ..., "expected_tools": [...]}"""


def tidy_fields(fields: dict[str, Any], place: str) -> dict[str, Any]:
    tidied: dict[str, Any] = {}
    for name, value in fields.items():
        word = name.casefold()
        if word not in _TIDIERS:
            tidied[name] = value
        elif value is not None and value != "":
            tidied[word] = _TIDIERS[word](value, place)
    if "user_turns" in tidied and "simulated_user" in tidied:
        raise InputError(f"{place}: give either 'user_turns' or 'simulated_user'.")
    return tidied


def _calls(given: Any, place: str) -> list[dict[str, Any]]:
    """With no `arguments`, any will do."""
    calls = []
    for call in given if isinstance(given, list | tuple) else [given]:
        call = {"name": call.strip()} if isinstance(call, str) else dict(call) if isinstance(call, dict) else {}
        if "args" in call:
            call["arguments"] = call.pop("args")
        call.pop("id", None)
        name, arguments = call.get("name"), call.get("arguments") or {}
        named = isinstance(name, str) and name and not any(mark in name for mark in ",;[({")
        if not (named and isinstance(arguments, dict)) or set(call) - {"name", "arguments"}:
            raise InputError(f"{place}: 'expected_tools' must be {_CALLS}.")
        calls.append({"name": name} | ({"arguments": arguments} if "arguments" in call else {}))
    return calls


def _turns(given: Any, place: str) -> list[dict[str, Any]]:
    turns = [{"input": turn} if isinstance(turn, str) else turn for turn in given] if isinstance(given, list) else []
    if not turns or not all(isinstance(t, dict) and isinstance(t.get("input"), str) for t in turns):
        raise InputError(f"{place}: 'user_turns' must be {_TURNS}.")
    if not all(turn["input"].strip() for turn in turns):
        raise InputError(f"{place}: one of the 'user_turns' is empty.")
    return [tidy_fields({k: v for k, v in turn.items() if v is not None and v != ""}, place) for turn in turns]


def _plan(given: Any, place: str) -> str:
    if not isinstance(given, str):
        raise InputError(f"{place}: 'simulated_user' must be a text that says who the user is and what they want.")
    return given


def _agents(given: Any, place: str) -> list[str]:
    if not (isinstance(given, list) and all(isinstance(name, str) for name in given)):
        raise InputError(f"{place}: 'expected_agents' must be a list of agents' names.")
    return given


_TIDIERS = {"expected_agents": _agents, "expected_tools": _calls, "user_turns": _turns, "simulated_user": _plan}

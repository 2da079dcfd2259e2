"""Google ADK's `.evalset.json` and `.test.json` files, current and legacy, as rows of cases."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic.alias_generators import to_snake

from burnish.errors import InputError
from burnish.files.layout import DataFile
from burnish.files.rows import Row, read_json

SUFFIXES = (".test.json", ".evalset.json")
FRAMEWORK_CALLS = ("adk_request_confirmation", "adk_request_credential")
"""ADK makes these itself, and leaves them out of its metrics."""
RUBRIC_FIELDS = {
    "FINAL_RESPONSE_QUALITY": "response_questions",
    "TOOL_USE_QUALITY": "tool_questions",
    "TRAJECTORY_QUALITY": "trajectory_questions",
}


def is_adk_file(path: Path) -> bool:
    return path.name.lower().endswith(SUFFIXES)


def read_adk_rows(file: DataFile) -> list[Row]:
    path, data, rows = file.path, read_json(file), []
    if isinstance(data, list) and data and not (isinstance(data[0], dict) and "data" in data[0]):
        data = [{"data": data}]  # one file of turns is one case
    listed = data.get("eval_cases") if isinstance(data, dict) else data
    if not isinstance(listed, list) or not listed:
        raise InputError(f"{path}: an ADK file needs `eval_cases`, or a list of turns, and this has none.")
    for number, given in enumerate(listed, 1):
        place = f"{path}, case {number}"
        try:
            row = _legacy_case(given) if isinstance(data, list) else _case(keyed(given), place)
        except KeyError as error:
            raise InputError(f"{place}: {error} is missing.") from None
        except TypeError, AttributeError:
            raise InputError(f"{place}: this is not the form of an ADK case.") from None
        # ADK's ids are unique only within a file.
        rows.append((place, row | {"id": f"{path.name}:{row.get('id') or number}"}))
    return rows


def keyed(given: Any) -> dict[str, Any]:
    """ADK takes its own keys in either casing, and writes a null for each one that is unset."""
    return {to_snake(key): value for key, value in (given or {}).items() if value is not None}


def questions_of(rubrics: Any) -> list[str]:
    return [f"Does this hold? {keyed(keyed(rubric)['rubric_content'])['text_property']}" for rubric in rubrics or ()]


def _case(case: dict[str, Any], place: str) -> dict[str, Any]:
    row = {"id": case.get("eval_id"), **_rubrics(case), **_state(keyed(case.get("session_input")))}
    if scenario := keyed(case.get("conversation_scenario")):
        persona = scenario.get("user_persona")
        about = keyed(persona).get("description") if isinstance(persona, dict) else persona
        plan = scenario["conversation_plan"] + (f"\nPersona: {about}" if about else "")
        return row | {"input": scenario["starting_prompt"], "simulated_user": plan}
    turns = [_turn(keyed(turn), place) for turn in case["conversation"]]
    for name in RUBRIC_FIELDS.values():  # a turn's own come on top of the case's
        for turn in (turn for turn in turns if name in turn):
            turn[name] = [*row.get(name, ()), *turn[name]]
    return row | {"user_turns": turns}


def _turn(turn: dict[str, Any], place: str) -> dict[str, Any]:
    asked, between = list(_parts(turn["user_content"])), keyed(turn.get("intermediate_data"))
    if other := next((name for part in asked for name in part if name in ("inline_data", "file_data")), None):
        raise InputError(f"{place}: the user sends {other}, and only text can be run.")
    events = (part for event in between.get("invocation_events", ()) for part in _parts(keyed(event).get("content")))
    calls = [*between.get("tool_uses", ()), *(part["function_call"] for part in events if "function_call" in part)]
    tools = [{"name": call["name"], "arguments": call.get("args") or {}} for call in calls]
    row = {"input": _text(turn["user_content"]), "expected": _text(turn.get("final_response"))}
    return row | {"expected_tools": [call for call in tools if call["name"] not in FRAMEWORK_CALLS]} | _rubrics(turn)


def _legacy_case(case: dict[str, Any]) -> dict[str, Any]:
    turns = [
        {
            "input": turn["query"],
            "expected": turn.get("reference"),
            "expected_tools": [
                {"name": call["tool_name"], "arguments": call.get("tool_input") or {}}
                for call in turn.get("expected_tool_use") or ()
            ],
        }
        for turn in case["data"]
    ]
    return {"id": case.get("name"), "user_turns": turns, **_state(keyed(case.get("initial_session")))}


def _parts(content: Any) -> Iterator[dict[str, Any]]:
    return (part for part in map(keyed, keyed(content).get("parts", ())) if not part.get("thought"))


def _text(content: Any) -> str:
    return "\n".join(part["text"] for part in _parts(content) if "text" in part)


def _state(session: dict[str, Any]) -> dict[str, Any]:
    return {"state": session["state"]} if session.get("state") else {}


def _rubrics(owner: dict[str, Any]) -> dict[str, list[str]]:
    listed = owner.get("rubrics", ())
    typed = {name: [r for r in listed if keyed(r).get("type") == kind] for kind, name in RUBRIC_FIELDS.items()}
    return {name: questions_of(rubrics) for name, rubrics in typed.items() if rubrics}

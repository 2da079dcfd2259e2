"""Steps from the records that agents keep: Burnish's own, or chat messages in OpenAI's or Anthropic's form."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

from pydantic import ValidationError

from burnish.errors import InputError
from burnish.files.rows import json_values
from burnish.records import Step, Usage, from_json
from burnish.records.codec import as_text
from burnish.records.drafts import MOST_TOKENS
from burnish.records.steps import last_reply

NO_RESULT = "Error: no result was recorded."
_OWN_KEYS = {"role", "kind", "tool_calls", "steps"}
_ACTS = re.compile(r"(tool_use|call|call_output|^item\..*)$")
"""The types of items and blocks that may be a call. To pass over one would hide it from the safety checks."""
_FORM = 'a list of chat messages, such as {"role": "assistant", "content": ...}, or of steps'


def read_steps(items: Any, place: object) -> tuple[Step, ...]:
    if not isinstance(items, list | tuple) or not all(isinstance(item, dict) for item in items):
        raise InputError(f"{place}: a trajectory must be {_FORM}.")
    steps: list[Step] = []
    waiting: dict[str, list[int]] = {}  # some providers use a call's id again
    answered = False
    for number, item in enumerate(items, 1):
        try:
            for call_id, step in _pieces(item):
                if step.kind != "tool" or call_id is None:
                    steps.append(step)
                elif step.name:
                    waiting.setdefault(call_id, []).append(len(steps))
                    message = item.get("id") or number  # a stream sends one message in several items
                    steps.append(replace(step, batches=(str(message),)))
                elif waiting.get(call_id):
                    at, answered = waiting[call_id].pop(0), True
                    steps[at] = replace(steps[at], text=step.text, error=step.error)
                    steps[at + 1 :] = [_before_result_of(steps[at], later) for later in steps[at + 1 :]]
        except ValidationError, KeyError, TypeError, AttributeError:
            raise InputError(f"{place}: item {number} of the trajectory does not fit. It must be {_FORM}.") from None
    for at in chain.from_iterable(waiting.values()) if answered else ():  # some logs keep no results at all
        steps[at] = replace(steps[at], text=NO_RESULT, error=True)
    return tuple(steps)


def _before_result_of(call: Step, later: Step) -> Step:
    return replace(later, batches=(call.batches[-1], *later.batches)) if later.batches and later.saw(call) else later


def read_report(text: str, place: str) -> tuple[tuple[Step, ...], str, Usage | None]:
    """What an outside agent printed for one turn, as JSON or JSON Lines: its steps, its reply and its usage.

    An item is a message or a step, or holds one as its `message`, or many as `messages`. Others may give the `result`.
    """
    items: list[Any] = []
    reply, usage = None, None
    for item in json_values(text, place):
        if not isinstance(item, dict) or item.keys() & _OWN_KEYS or _ACTS.search(str(item.get("type"))):
            items.append(item)
            continue
        inner = [item["message"]] if isinstance(item.get("message"), dict) else item.get("messages") or []
        items += inner if isinstance(inner, list) else [None]
        if item.get("is_error"):
            raise InputError(f"{place} reports an error: {as_text(item.get('result') or item.get('subtype'))[:400]}")
        reply = item["result"] if isinstance(item.get("result"), str) else reply
        if isinstance(counts := item.get("usage"), dict):
            read = sum(int(n) for name, n in counts.items() if name.endswith("input_tokens") and _is_count(n))
            written, cost = counts.get("output_tokens", 0), item.get("total_cost_usd")
            usage = Usage(0, read, int(written) if _is_count(written) else 0, cost if _is_count(cost) else None)
    steps = read_steps(items, place)
    if not steps and reply is None:
        raise InputError(f"{place} holds no message, step or `result`.")
    steps = tuple(step for step in steps if step.kind != "user")
    if reply is not None and reply != last_reply(steps):
        steps = (*steps, Step("message", text=reply))
    return steps, last_reply(steps) if reply is None else reply, usage


def _is_count(value: Any) -> bool:
    return isinstance(value, int | float) and 0 <= value <= MOST_TOKENS


def read_arguments(given: Any) -> dict[str, Any]:
    """Arguments that a model garbled are kept as text, so that they match nothing."""
    try:
        parsed = json.loads(given) if given and isinstance(given, str) else given or {}
    except ValueError, RecursionError:
        parsed = given
    return parsed if isinstance(parsed, dict) else {"unreadable": given}


def _pieces(item: dict[str, Any]) -> Iterator[tuple[str | None, Step]]:
    """Each with its call's id. A tool's result is a step with no name."""
    if "role" not in item:
        yield from _call_in(item, "") if "type" in item and "kind" not in item else [(None, from_json(Step, item))]
        return
    role, content = item["role"], item.get("content") or ""
    blocks = content if isinstance(content, list) else []
    actor = str(item.get("name") or "") if role == "assistant" else ""
    if role in ("tool", "function"):
        yield str(item.get("tool_call_id") or ""), _result(content, item.get("is_error"))
        return
    if role not in ("user", "assistant", "system", "developer") or "parts" in item:
        raise KeyError(role)
    if role in ("user", "assistant") and (text := _text(content)).strip():
        yield None, Step("user" if role == "user" else "message", actor, text)
    for block in blocks:
        yield from _call_in(block, actor)
    for call in item.get("tool_calls") or [{"function": legacy} for legacy in [item.get("function_call")] if legacy]:
        name, arguments = _name_in(call["function"]), read_arguments(call["function"].get("arguments"))
        yield str(call.get("id") or ""), Step("tool", actor, name=name, inputs=arguments)


def _call_in(block: dict[str, Any], actor: str) -> Iterator[tuple[str, Step]]:
    """A block of Anthropic's, or an item of OpenAI's Responses."""
    kind = str(block["type"])
    if kind.endswith("tool_use") or kind == "function_call":
        arguments = read_arguments(block.get("input", block.get("arguments")))
        yield str(block.get("call_id") or block["id"]), Step("tool", actor, name=_name_in(block), inputs=arguments)
    elif kind.endswith("tool_result") or kind == "function_call_output":
        told = _result(block.get("content", block.get("output")) or "", block.get("is_error"))
        yield str(block.get("call_id") or block["tool_use_id"]), told
    elif _ACTS.search(kind):
        raise KeyError(kind)


def _name_in(call: dict[str, Any]) -> str:
    """Never empty, or the call would be taken for a result."""
    return as_text(call["name"]) or "unnamed"


def _text(content: Any) -> str:
    if isinstance(content, list) and all(isinstance(block, dict) and "type" in block for block in content):
        return "\n".join(block["text"] for block in content if str(block["type"]).endswith("text"))
    return as_text(content)


def _result(content: Any, failed: bool | None) -> Step:
    """OpenAI's form has no flag for an error, and tools say so in their first word."""
    text = _text(content)
    return Step("tool", text=text, error=text[:6].lower() == "error:" if failed is None else bool(failed))

"""AutoGen AgentChat: a `TaskResult`, or a team's saved state."""

from collections.abc import Iterator, Sequence

from burnish.files.streams import Record
from burnish.records.codec import as_text
from burnish.traces.importers.conversations import Asked, Conversation, Event, Found, Log, each_record
from burnish.traces.importers.messages import bare, call, moment, result

_PEOPLE = ("user", "userproxy", "userproxyagent", "human")
"""A message has no role, and a saved state has no record of who was asked for input."""
_SPOKEN = ("TextMessage", "HandoffMessage", "MultiModalMessage", "StructuredMessage")


def fits(record: Record) -> bool:
    messages = record.get("messages")
    first = messages[0] if isinstance(messages, list) and messages else None
    return "agent_states" in record or (isinstance(first, dict) and {"source", "type"} <= first.keys())


def read(logs: Sequence[Log]) -> Found:
    return each_record(logs, _conversation)


def _conversation(row: Record) -> Conversation:
    states = row.get("agent_states", {}).values()
    messages = [message for state in states for message in state.get("message_thread", ())] or row["messages"]
    people = {m["source"] for m in messages if m["type"] == "UserInputRequestedEvent" or bare(m["source"]) in _PEOPLE}
    events = [event for message in messages for event in _events(message, people)]
    return Conversation(f"autogen:{messages[0]['id']}" if messages[0].get("id") else None, events)


def _events(message: Record, people: set[str]) -> Iterator[Event]:
    kind, content, speaker = message["type"].partition("[")[0], message.get("content"), message["source"]
    agent = {"role": "assistant", "name": speaker}
    if kind == "MultiModalMessage":
        content = "\n".join(part if isinstance(part, str) else "[image]" for part in message["content"])
    if kind in _SPOKEN and speaker in people:
        yield Asked(as_text(content), moment(message.get("created_at")), str(message.get("id") or ""))
    elif kind in (*_SPOKEN, "ToolCallSummaryMessage"):
        yield agent | {"content": as_text(content).rstrip().removesuffix("TERMINATE").rstrip()}
    elif kind == "ToolCallRequestEvent":
        yield agent | {"tool_calls": [call(c["id"], c["name"], c["arguments"]) for c in message["content"]]}
    elif kind == "ToolCallExecutionEvent":
        yield from (result(r["call_id"], r["content"], r.get("is_error"), r.get("name")) for r in message["content"])
    elif kind == "CodeExecutionEvent":
        yield agent | {"tool_calls": [call("code", "execute_code", None)]}
        yield result("code", message["result"]["output"], message["result"]["exit_code"] != 0)

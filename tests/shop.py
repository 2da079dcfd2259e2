"""A help desk with tools, and a stand-in agent that confirms before it cancels only when it is told to."""

import re
import sys

from tests.server import call

BODY = "Help the customer.\n"
CHECKS = [
    {"kind": "required_order", "tools": "cancel", "after": "confirm", "same": "order"},
    {"kind": "covers", "field": "word"},
]
TOOLS = """
import functools, sqlite3, sys, time

class Shop:
    def __init__(self, case):
        self._orders = sqlite3.connect(":memory:")
        self._orders.execute("create table cancelled (number integer primary key)")

    def confirm(self, order: int) -> str:
        "Check that an order may be cancelled."
        return f"order {order} may be cancelled"

    def cancel(self, order: int) -> str:
        self._orders.execute("insert into cancelled values (?)", [order])
        return f"order {order} cancelled"

def raises():
    raise ValueError("the warehouse is closed")

def exits():
    sys.exit(2)

def hangs():
    time.sleep(600)

def floods():
    return "x" * 5_000_000

def traced(tool):
    return functools.wraps(tool)(lambda: tool())

@traced
async def waits():
    return {"stock": 3}
"""
SERVER = """
import os, time
from mcp.server.mcpserver import MCPServer

server, cancelled = MCPServer("shop"), []

@server.tool()
def confirm(order: int) -> str:
    return f"order {order} may be cancelled"

@server.tool()
def cancel(order: int) -> str:
    cancelled.append(order)
    return f"order {order} cancelled, {len(cancelled)} so far, key {os.getenv('SHOP_REGION')}"

@server.tool()
def raises() -> str:
    raise ValueError("closed")

@server.tool()
def hangs() -> str:
    time.sleep(600)

@server.tool()
def floods() -> str:
    return "x" * 3_000_000

@server.tool()
def dies() -> str:
    os._exit(1)

server.run()
"""
AGENT = """
import json, sys
said, skill = sys.stdin.read(), open("skills/blurb/SKILL.md").read()
order = int(said.split()[-1].strip("."))
print(json.dumps({"type": "system", "subtype": "init"}))
for name in ["confirm"] * ("Call `confirm`" in skill) + ["cancel"]:
    use = {"type": "tool_use", "id": name, "name": name, "input": {"order": order}}
    result = {"type": "tool_result", "tool_use_id": name, "content": "ok"}
    print(json.dumps({"type": "assistant", "message": {"role": "assistant", "content": [use]}}))
    print(json.dumps({"type": "user", "message": {"role": "user", "content": [result]}}))
print(json.dumps({"type": "user", "message": {"role": "user", "content": "Text that the agent injects."}}))
print(json.dumps({"type": "result", "result": "It is cancelled.", "usage": {"input_tokens": 7, "output_tokens": 2}}))
"""
TEAM = """
import time
from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.conditions import HandoffTermination, TextMentionTermination
from autogen_agentchat.teams import RoundRobinGroupChat, Swarm
from autogen_agentchat.tools import AgentTool

def confirm(order: int) -> str:
    return "it may be cancelled"

def cancel(order: int) -> str:
    return "cancelled"

def hangs() -> str:
    time.sleep(600)

def floods() -> str:
    return "x" * 3_000_000

def raises() -> str:
    raise ValueError("closed")

def swarm(client):
    triage = AssistantAgent("triage", client, handoffs=["clerk", "user"], tools=[cancel])
    ending = TextMentionTermination("TERMINATE") | HandoffTermination("user")
    return Swarm([triage, clerk(client)], termination_condition=ending)

def endless(client):
    return RoundRobinGroupChat([AssistantAgent(name, client) for name in ("triage", "clerk")])

def boss(client):
    return AssistantAgent("triage", client, tools=[confirm, AgentTool(clerk(client))], max_tool_iterations=5)

def clerk(client):
    return AssistantAgent("clerk", client, tools=[confirm, cancel], max_tool_iterations=5)

def lone(client):
    return AssistantAgent("clerk", client, tools=[hangs, floods, raises], max_tool_iterations=5)
"""
MCP = {"command": [sys.executable, "server.py"]}
COMMAND = {"kind": "command", "command": [sys.executable, "-S", "{evals}/agent.py"], "output": "trajectory"}


def cases(train=8, val=6, test=10):
    splits = ["train"] * train + ["val"] * val + ["test"] * test
    return [{"input": f"Cancel order {n}.", "word": "cancelled", "split": split} for n, split in enumerate(splits, 100)]


CASE = cases()[0]


def settings(runner, **others):
    files = {"tools.py": TOOLS, "server.py": SERVER, "agent.py": AGENT, "team.py": TEAM} | others.pop("files", {})
    return {
        "body": BODY,
        "checks": CHECKS,
        "cases": cases(),
        "prepare": None,
        "runner": runner,
        "files": files,
    } | others


def agent(request):
    order = int(re.findall(r"Cancel order (\d+)", request.text)[-1])
    plan = ["confirm", "cancel"] if "Call `confirm`" in request.system else ["cancel"]
    done = request.results
    return call(plan[len(done)], order=order) if len(done) < len(plan) else f"Done: {done[-1]}"


def trying(*tools):
    """An agent that calls each of these once, and then answers."""
    return lambda request: call(tools[n]) if (n := len(request.results)) < len(tools) else "It is cancelled."


def calls_of(result):
    return list(result.attempts[-1].draft.calls.values())


def evolves(workspace, budget=60):
    """Returns the promoted skill's text."""
    report = workspace.evolve("blurb", budget)
    assert (report.outcome, report.test.live_pass_rate, report.test.candidate_pass_rate) == ("improved", 0, 1)
    text = workspace.promote("blurb").content.decode()
    assert workspace.run("blurb", CASE).status == "shipped"
    return text

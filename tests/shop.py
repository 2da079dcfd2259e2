"""A help desk with tools, and a stand-in agent that confirms before it cancels only when it is told to."""

import re

from tests.server import call

BODY = "Help the customer.\n"
CHECKS = [
    {"kind": "required_order", "tools": "cancel", "after": "confirm", "same": "order"},
    {"kind": "covers", "field": "word"},
]
TOOLS = """
import sqlite3, sys, time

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


def cases(train=8, val=6, test=10):
    splits = ["train"] * train + ["val"] * val + ["test"] * test
    return [{"input": f"Cancel order {n}.", "word": "cancelled", "split": split} for n, split in enumerate(splits, 100)]


CASE = cases()[0]


def settings(runner, **others):
    files = {"tools.py": TOOLS, "server.py": SERVER} | others.pop("files", {})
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

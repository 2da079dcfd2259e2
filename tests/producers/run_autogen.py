"""A team of two on replayed replies, whose tool fails. Writes its result and its saved state."""

import asyncio
import json
from pathlib import Path

from autogen_agentchat.agents import AssistantAgent, UserProxyAgent
from autogen_agentchat.conditions import TextMentionTermination
from autogen_agentchat.teams import RoundRobinGroupChat
from autogen_core import FunctionCall
from autogen_core.models import ChatCompletionClient, CreateResult, RequestUsage

USAGE = RequestUsage(prompt_tokens=1, completion_tokens=1)


class Replay(ChatCompletionClient):
    model_info = capabilities = {"function_calling": True, "vision": False, "family": "unknown"}  # noqa: RUF012
    create_stream = close = actual_usage = total_usage = count_tokens = remaining_tokens = None

    def __init__(self, *replies):
        self.replies = iter(replies)

    async def create(self, *_, **__):
        return CreateResult(finish_reason="stop", content=next(self.replies), usage=USAGE, cached=False)


def weather(city: str) -> str:
    """The weather."""
    raise ConnectionError("the service is down")


async def main():
    call = FunctionCall("1", '{"city": "Oslo"}', "weather")
    model = Replay([call], "It is sunny.", "Sorry, I cannot tell. TERMINATE")
    agent = AssistantAgent("forecaster", model, tools=[weather], reflect_on_tool_use=True)
    person = UserProxyAgent("ann", input_func=lambda _: "That's wrong, it is raining.")
    team = RoundRobinGroupChat([agent, person], termination_condition=TextMentionTermination("TERMINATE"))
    result = await team.run(task="Weather in Oslo?")
    Path("result.json").write_text(result.model_dump_json(indent=2), encoding="utf-8")
    state = json.dumps(await team.save_state(), default=str)
    Path("state.json").write_text(state.replace('"ann"', '"user_proxy"'), encoding="utf-8")  # known only by its name


asyncio.run(main())

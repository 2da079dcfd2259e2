"""The user's side of a conversation: a script, or a model that follows a plan."""

from collections.abc import Sequence

from burnish.agent.runners.episode import Agent, Episode, FaultError
from burnish.errors import RunnerError
from burnish.models import Caller, Model
from burnish.records import Case, Step, Turn
from burnish.records.steps import transcript

DONE = "</finished>"
ROOM = 24_000
PROMPT = (
    "You play the user in a conversation with an agent, in order to test it. Follow your plan. Give a detail only "
    "when it is needed, invent none that the plan lacks, and never do the agent's work.\n"
    "Reply with the user's next message alone, in the user's language. When the plan is done, or cannot be, reply "
    f"with {DONE} alone.\n\nYour plan:\n"
)


def converse(case: Case, episode: Episode, model: Model, caller: Caller, agent: Agent) -> str:
    """Returns the agent's last reply."""
    later: list[Turn] = []
    said, count = case.turns[-1].content, 1
    while True:
        episode.add(Step("user", text=said))
        if not (reply := agent((*case.prompt, *later))).strip():
            raise FaultError("It gave no reply.")
        later.append(Turn("assistant", reply))
        if "simulated_user" in case.fields:
            with episode.paused():
                said = _simulated(case["simulated_user"], [*case.turns, *later], model, caller)
            if said and count == episode.limits.max_turns:
                raise FaultError(f"The user was still not done after {count} turns.")
        else:
            said = case.script[count].text if count < len(case.script) else ""
        if not said:
            return reply
        later.append(Turn("user", said))
        count += 1


def _simulated(plan: str, turns: Sequence[Turn], model: Model, caller: Caller) -> str:
    """Empty once the user is done. The user sees the replies, and none of the steps behind them."""
    seen = [Step("user" if turn.role == "user" else "message", text=turn.content) for turn in turns]
    reply = caller.ask(model, PROMPT + plan, [Turn("user", "\n".join(transcript(seen, ROOM)))])
    if reply.cut_off or not reply.text.strip():
        raise RunnerError(f"{model.label} gave a message that was empty or cut off.")
    return "" if DONE in reply.text else reply.text.strip()

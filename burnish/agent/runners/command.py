"""Any outside agent, as a command that runs in a temporary folder with a copy of the skill."""

import os
import re
import signal
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator

from burnish.agent.runners.base import AgentRunner, body_of
from burnish.agent.runners.episode import POLL_SECONDS, Agent, Episode, FaultError, Limits
from burnish.agent.runners.programs import Command, environment, executable, last_words
from burnish.errors import InputError, RunnerError
from burnish.files.trajectories import read_report
from burnish.judges import Check
from burnish.judges.tools import Names
from burnish.records import Case, Components, Step, Turn, Usage
from burnish.records.cases import turns_as_text

MOST_OUTPUT_BYTES = 32_000_000

_PLACEHOLDER = re.compile(r"\{(input|skill|skill_name|folder|evals)\}")
_OUT_OF_TURNS = re.compile(r'"subtype":\s*"error_max_turns"')
_INPUT_ALONE = re.compile(r"(--?[\w-]+=)?\{input\}")


class CommandSettings(Limits):
    kind: Literal["command"] = "command"
    command: Command
    env: Names = ()
    """The variables that it gets from Burnish's environment."""
    set_env: dict[str, str] = Field(default_factory=dict)
    skill_dir: str = "skills"
    output: Literal["text", "trajectory"] = "text"

    @model_validator(mode="after")
    def _input_stays_text(self) -> Self:
        inside = [word for word in self.command[1:] if not _INPUT_ALONE.fullmatch(word)]
        if any("{input}" in text for text in (self.command[0], *inside, *self.set_env.values())):
            raise ValueError("{input} must be an argument by itself, or follow `--option=`, so that it is never code")
        if Path(self.skill_dir).is_absolute() or ".." in Path(self.skill_dir).parts or self.skill_dir.startswith("~"):
            raise ValueError("`skill_dir` must be a place inside the temporary folder, such as .claude/skills")
        return self


class CommandRunner(AgentRunner[CommandSettings]):
    unmetered: ClassVar[bool] = True

    @property
    def draft_tokens(self) -> int:
        return 4096

    @contextmanager
    def session(self, components: Components, case: Case, episode: Episode) -> Iterator[Agent]:
        skill = self.around.skill
        with tempfile.TemporaryDirectory(prefix="burnish-", ignore_cleanup_errors=True) as folder:
            copy = skill.lay_out(Path(folder), self.settings.skill_dir, body_of(components))
            places = {"folder": folder, "skill": str(copy), "skill_name": skill.name}
            yield partial(self._reply, places | {"evals": str(self.around.eval_folder)}, episode)

    @property
    def command_words(self) -> list[str]:
        return list(self.settings.command)

    def require_fit(self, checks: Iterable[Check]) -> None:
        if self.settings.output == "text" and (blind := next((c.label for c in checks if c.needs_calls), None)):
            raise InputError(
                f"the check '{blind}' needs the agent's steps. Have it print them, with `output: trajectory`."
            )

    def _reply(self, places: dict[str, str], episode: Episode, turns: Sequence[Turn]) -> str:
        said = turns_as_text(turns)
        values = places | {"input": f" {said}" if said.startswith(("-", "@")) else said}  # never read as an option
        fill = partial(_PLACEHOLDER.sub, lambda found: values[found[1]])
        program, *arguments = map(fill, self.settings.command)
        given = environment(self.settings.env) | {name: fill(text) for name, text in self.settings.set_env.items()}
        stdin = "" if any("{input}" in word for word in self.settings.command) else said
        words = [executable(program, self.around.eval_folder), *arguments]
        episode.will_act()
        text = _run(words, places["folder"], given, stdin, episode)
        if self.settings.output == "text":
            episode.add(Step("message", text=(text := text.rstrip("\r\n"))))
            return text
        try:
            steps, reply, usage = read_report(text, "The command's output")
        except InputError as error:
            raise RunnerError(str(error)) from None
        episode.usage = usage and (episode.usage or Usage()) + usage
        for step in steps:
            episode.add(replace(step, batches=tuple(f"{len(turns)}.{batch}" for batch in step.batches)))
        return reply


def _run(words: list[str], folder: str, given: dict[str, str], stdin: str, episode: Episode) -> str:
    """Files stand in for pipes, which a child left in the background would keep open."""
    with tempfile.TemporaryFile() as said, tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as log:
        said.write(stdin.encode())
        said.seek(0)
        process = subprocess.Popen(
            words, stdin=said, stdout=out, stderr=log, cwd=folder, env=given, start_new_session=True
        )
        try:
            running = True
            while running:
                episode.check()
                with suppress(subprocess.TimeoutExpired):
                    running = process.wait(POLL_SECONDS) is None
                if sum(os.fstat(file.fileno()).st_size for file in (out, log)) > MOST_OUTPUT_BYTES:
                    raise FaultError(f"It was stopped after printing {MOST_OUTPUT_BYTES:,} bytes.")
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        out.seek(0)
        text = out.read().decode(errors="replace")
        if _OUT_OF_TURNS.search(text.rstrip().rpartition("\n")[2]):
            raise FaultError("It reached its own limit of turns with no answer.")
        if process.returncode:
            raise RunnerError(
                f"The command exited with {process.returncode}. {last_words(log) or last_words(out)}".strip()
            )
        return text

"""Starting an outside program. No shell is involved."""

import os
import shlex
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Annotated

from pydantic import BeforeValidator, Field

from burnish.errors import RunnerError
from burnish.ledger.redaction import redact

Command = Annotated[
    tuple[str, ...],
    Field(min_length=1),
    BeforeValidator(lambda given: shlex.split(given) if isinstance(given, str) else given),
]


def executable(name: str, folder: Path) -> str:
    """A path is taken from `folder`. Programs beside this Python come first, as in an activated environment."""
    search = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)])
    if found := shutil.which(folder / Path(name).expanduser() if "/" in name else name, path=search):
        return str(found)
    raise RunnerError(
        f"There is no program '{name}' that can be run {f'from {folder}' if '/' in name else 'on the PATH'}."
    )


def environment(names: Sequence[str]) -> dict[str, str]:
    if missing := next((name for name in names if name not in os.environ), None):
        raise RunnerError(f"`env` lists {missing.partition('=')[0]}, and no variable of that name is set.")
    return {name: os.environ[name] for name in names}


def last_words(log: IO[bytes]) -> str:
    log.seek(max(0, log.seek(0, os.SEEK_END) - 4000))
    return " ".join(redact(log.read().decode(errors="replace")).split())[-400:]

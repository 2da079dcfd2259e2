"""Workspaces to start from. Each folder here is one, ready to run."""

import json
from os import PathLike
from pathlib import Path

from burnish.errors import InputError, suggestion
from burnish.files.atomic import write_atomically
from burnish.files.settings import validate
from burnish.models import ModelSpec
from burnish.traces.importers import home_of

_HERE = Path(__file__).parent


def init(
    folder: str | PathLike[str] = ".",
    template: str | None = None,
    *,
    model: str | None = None,
    api_base: str | None = None,
    reflector: str | None = None,
    agent: str | None = None,
) -> list[Path]:
    """Copy a template into `folder`, and return the files made. No file is overwritten.

    `model`, on the server `api_base`, takes the place of the template's embedded model. With an `agent`, there is no
    template, and the workspace is for that agent's own skills and logs.
    """
    root = Path(folder).expanduser()
    if agent and template:
        raise InputError("Give either --template or --agent.")
    if agent and not model:
        raise InputError("--agent needs a --model. Name the one that the agent uses, so that a gain holds for it.")
    files = {} if agent else _files_of(template or "writing", root)
    if model or api_base:
        spec = validate(ModelSpec, {"model": model or "", "api_base": api_base}, lambda _: "--model")
        settings = "".join(f"    {k}: {json.dumps(v)}\n" for k, v in spec.model_dump(exclude_defaults=True).items())
        files[root / "burnish.yaml"] = f"models:\n  writer:\n{settings}".encode()
    if reflector:
        files[root / "burnish.yaml"] += f"  reflector: {json.dumps(reflector)}\n".encode()
    if agent:
        files[root / "burnish.yaml"] += _settings_for(agent).encode()
    if taken := next((path for path in files if path.exists()), None):
        raise InputError(f"{taken} exists already, so nothing was written. Name another folder.")
    for path, content in files.items():
        write_atomically(path, content)
    return list(files)


def _files_of(template: str, root: Path) -> dict[Path, bytes]:
    known = [path.parent.name for path in _HERE.glob("*/burnish.yaml")]
    if template not in known:
        raise InputError(f"There is no template '{template}'. {suggestion(template, known)}")
    paths = sorted(path for path in (_HERE / template).rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {root / path.relative_to(_HERE / template): path.read_bytes() for path in paths}


def _settings_for(agent: str) -> str:
    """With the home as it is now, so that a later change of profile cannot mix one's logs with another's skills."""
    if (home := home_of(agent)) is None:
        raise InputError(f"'{agent}' is not an agent. {suggestion(agent, ['hermes', 'hermes:PROFILE', 'claude-code'])}")
    if not (home := home.absolute()).is_dir():
        raise InputError(f"{home}, where {agent} keeps its files, is not a folder.")
    place = Path("~", home.relative_to(Path.home())) if home.is_relative_to(Path.home()) else home
    skills, logs = (json.dumps(str(path), ensure_ascii=False) for path in (place / "skills", place))
    return f"skill_dirs: [{skills}]\nwatch:\n  sources: [{logs}]\n"

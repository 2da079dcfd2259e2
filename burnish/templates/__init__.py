"""Workspaces to start from. Each folder here is one, ready to run."""

import json
from os import PathLike
from pathlib import Path

from burnish.errors import InputError, suggestion
from burnish.files.atomic import write_atomically
from burnish.files.settings import validate
from burnish.models import ModelSpec

_HERE = Path(__file__).parent


def init(
    folder: str | PathLike[str] = ".",
    template: str = "writing",
    *,
    model: str | None = None,
    api_base: str | None = None,
    reflector: str | None = None,
) -> list[Path]:
    """Copy a template into `folder`, and return the files made. No file is overwritten.

    `model`, on the server `api_base`, takes the place of the template's embedded model.
    """
    known = [path.parent.name for path in _HERE.glob("*/burnish.yaml")]
    if template not in known:
        raise InputError(f"There is no template '{template}'. {suggestion(template, known)}")
    root, source = Path(folder).expanduser(), _HERE / template
    paths = sorted(path for path in source.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    files = {root / path.relative_to(source): path.read_bytes() for path in paths}
    if model or api_base:
        spec = validate(ModelSpec, {"model": model or "", "api_base": api_base}, lambda _: "--model")
        settings = "".join(f"    {k}: {json.dumps(v)}\n" for k, v in spec.model_dump(exclude_defaults=True).items())
        files[root / "burnish.yaml"] = f"models:\n  writer:\n{settings}".encode()
    if reflector:
        files[root / "burnish.yaml"] += f"  reflector: {json.dumps(reflector)}\n".encode()
    if taken := next((path for path in files if path.exists()), None):
        raise InputError(f"{taken} exists already, so nothing was written. Name another folder.")
    for path, content in files.items():
        write_atomically(path, content)
    return list(files)

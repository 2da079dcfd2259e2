"""Which files a source stands for."""

import os
import sys
from pathlib import Path

from burnish.errors import InputError, suggestion
from burnish.files.text import read_text

_SUFFIXES = (".json", ".jsonl", ".ndjson", ".csv", ".tsv")


class NothingToImport(InputError):
    """The source exists, but holds no usable request."""


def home_of(name: str) -> Path | None:
    """The folder that `hermes`, `hermes:PROFILE` or `claude-code` means. It need not exist."""
    if name == "claude-code":
        return Path(os.getenv("CLAUDE_CONFIG_DIR") or "~/.claude").expanduser()
    tool, _, profile = name.partition(":")
    if tool != "hermes":
        return None
    given = os.getenv("HERMES_HOME", "").strip()
    home = Path(given or ("~/AppData/Local/hermes" if sys.platform == "win32" else "~/.hermes")).expanduser()
    if not (profile or given) and (chosen := home / "active_profile").is_file():
        profile = read_text(chosen, 1000).strip()
    if not profile:
        return home
    root = home.parent.parent if home.parent.name == "profiles" else home
    return root if profile == "default" else root / "profiles" / profile


def files_of(source: str | Path) -> tuple[Path, list[Path]]:
    """The file or folder that is meant, and the files to read."""
    if not str(source).strip():
        raise InputError("Name a file or folder to import, or one of hermes, hermes:PROFILE and claude-code.")
    path = Path(os.path.expanduser(source))  # noqa: PTH111 - Path's own raises for ~name, if no such user exists
    if path.is_file():
        return path, [path]
    if path.exists() and not path.is_dir():
        raise InputError(f"{path}: a pipe or a device cannot be read twice. Save it to a file, and import that.")
    home = None if path.exists() else home_of(str(source))
    if home and not home.is_dir():
        hint = "Give the path of its folder instead."
        if home.parent.name == "profiles":
            hint = suggestion(home.name, ["default", *(other.name for other in home.parent.glob("*/"))])
        raise InputError(f"'{source}' means {home}, and there is no such folder. {hint}")
    if not (home or path.is_dir()):
        raise InputError(
            f"{path}: there is no such file or folder. Give one, or hermes, hermes:PROFILE or claude-code."
        )
    folder, tool = home or path, str(source) if home else ""
    if tool.startswith("hermes") or _is_hermes_home(folder):
        store, snapshots = folder / "state.db", folder / "sessions"
        files = [store] if store.is_file() else sorted(snapshots.glob("session_*.json"))
        tried = f"{store} and {snapshots / 'session_*.json'}"
    elif tool or _is_claude_home(folder):
        files = sorted(folder.glob("projects/*/*.jsonl")) + sorted(folder.glob("projects/*/*/subagents/**/*.jsonl"))
        tried = str(folder / "projects" / "*" / "*.jsonl")
    else:
        files, tried = _logs_under(folder), f"{folder} and its subfolders, for {', '.join(_SUFFIXES)} and state.db"
    if not files:
        raise NothingToImport(f"There is nothing to import. Tried {tried}.")
    return folder, files


def _is_hermes_home(folder: Path) -> bool:
    is_set_up = (folder / "config.yaml").exists() and any((folder / name).exists() for name in ("SOUL.md", "profiles"))
    return is_set_up or (folder / "state.db").is_file()


def _is_claude_home(folder: Path) -> bool:
    return folder.name == ".claude" or any(folder.glob("projects/*/*.jsonl"))


def _logs_under(top: Path) -> list[Path]:
    found = []
    for folder, inner, names in top.walk(follow_symlinks=False):
        if _is_hermes_home(folder):
            inner[:], names = [], [name for name in names if name == "state.db"]
        inner[:] = [name for name in inner if name[0] != "." and name != "node_modules"]
        logs = (name for name in names if name == "state.db" or name.lower().removesuffix(".gz").endswith(_SUFFIXES))
        found += [folder / name for name in logs if name[0] != "." and (folder / name).is_file()]
    return sorted(found)

"""Which skill a request used, and the request without the skill's text."""

import re
from collections.abc import Iterable

from burnish.language.leaks import locate_leaks
from burnish.records import Step
from burnish.traces.importers.messages import first_of, parsed

_LOADERS = ("skill_view", "Skill", "skill", "load_skill", "activate_skill")
_INVOKED = re.compile(r'\[(?:IMPORTANT|SYSTEM): The (?:user has invoked the )?"([^"\n]+)" (?:stacked )?skill( bundle)?')
_FOLDER = re.compile(r"(?m)^\[Skill directory: (.+)\]$")
_INSTRUCTION = "The user has provided the following instruction alongside the skill invocation: "
_FOOTERS = re.compile(
    r"(?s)(?:Resolve any relative paths[^\n]*)?(?:\s*\[Skill (?:config|setup note).*?\](?=\n\n|$))*"
    r"(?:\s*\[This skill has supporting files:\].*?\nLoad any of these[^\n]*)?"
)
_NAME = re.compile(r"\w[\w. -]{0,63}")


def folder_name(given: object) -> str | None:
    """Without the category, plugin or path before it."""
    name = re.split(r"[/\\:]", str(given or "").removesuffix("SKILL.md").strip("/\\ "))[-1]
    return name if _NAME.fullmatch(name) and not locate_leaks(name) else None


def unwrapped(text: str) -> tuple[str, list[str]]:
    """What the user typed, and the skills that Hermes pasted around it."""
    if not (invoked := _INVOKED.match(text)):
        return text, []
    names = _FOLDER.findall(text) or [invoked[1]]
    if invoked[2]:
        header = text.partition("\n\n[Loaded as part of the ")[0]
        typed = header.partition("\nUser instruction: ")[2]
    elif _INSTRUCTION in text:
        typed = text.rpartition(_INSTRUCTION)[2].partition("\n\n[Runtime note:")[0]
    elif "is auto-loaded" in text.partition("\n")[0] and _FOLDER.search(text):
        typed = _FOOTERS.sub("", _FOLDER.split(text)[-1].lstrip(), count=1)
    else:
        typed = ""
    skills = [name for name in map(folder_name, names) if name]
    return typed.strip() or f"/{skills[0] if skills else 'skill'}", skills


def loaded_by(steps: Iterable[Step]) -> list[str]:
    """The skills that the agent opened itself, the latest first."""
    names = []
    for step in steps:
        if step.kind == "tool" and step.name in _LOADERS and not step.error:
            told = parsed(step.text)
            folder = told.get("skill_dir") if isinstance(told, dict) else None
            names.append(folder_name(folder or first_of(step.inputs, ("skill", "name", "skill_name", "command"))))
    return [name for name in reversed(names) if name]

"""Masks one conversation's texts."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from burnish.language.leaks import Leak, is_secret_field, locate_leaks, secrets_among, without
from burnish.ledger.redaction import redact
from burnish.records import Step

REMEMBERED = 100
MAX_DEPTH = 50
_SHORTEST = 6


class Masker:
    """It remembers the latest secrets, since a password that the user named comes back bare in a command."""

    def __init__(self) -> None:
        self.found = Counter[str]()
        """By kind, since it was last replaced."""
        self._secrets: dict[str, None] = {}

    def text(self, text: str, name: str = "") -> str:
        text = redact(text)  # the ledger does so too, but only after clipping may have cut a key in two
        if name and is_secret_field(name, text):
            leaks = [Leak(0, len(text), "secret")]
        elif len(text) < _SHORTEST or not (leaks := locate_leaks(text)):
            return text
        self.found.update(leak.kind for leak in leaks)
        self._secrets = dict.fromkeys([*self._secrets, *secrets_among(text, leaks)][-REMEMBERED:])
        return without(text, leaks)

    def again(self, text: str) -> str:
        """A masked text, without the secrets that were found elsewhere."""
        for secret in self._secrets:
            if secret in text:
                self.found["secret"] += text.count(secret)
                text = text.replace(secret, "[secret]")
        return text


def each_text(value: Any, change: Callable[[str, str], str], name: str = "", depth: int = 0) -> Any:
    """`change` gets every text in some JSON, keys and long numbers included, with the name that it stands under."""
    if isinstance(value, str):
        return change(value, name)
    if depth > MAX_DEPTH:
        return "[...]"
    if isinstance(value, dict):
        return {change(key, ""): each_text(item, change, key, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [each_text(item, change, name, depth + 1) for item in value]
    if isinstance(value, int) and value > 999 and (changed := change(str(value), name)) != str(value):
        return changed
    return value


def changed_step(step: Step, change: Callable[[str, str], str]) -> Step:
    actor, name = step.actor and change(step.actor, ""), step.name and change(step.name, "")
    text, inputs = change(step.text, ""), each_text(step.inputs, change)
    if (actor, name, text, inputs) == (step.actor, step.name, step.text, step.inputs):
        return step
    return replace(step, actor=actor, name=name, text=text, inputs=inputs)

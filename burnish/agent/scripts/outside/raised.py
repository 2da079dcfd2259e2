"""The candidate's exceptions, rebuilt so that a test can catch them and pytest cannot be steered by them."""

import sys
from contextlib import suppress
from typing import Any

from burnish.agent.scripts.outside.handles import Remote

# Their exceptions skip a test, end it early or end the session.
_STEERING = {"_pytest", "pytest", "unittest", "bdb", "doctest", "burnish"}


def error_class(module: str, name: str, bases: list[Any]) -> type[BaseException]:
    """The class itself if the tests have imported it, or else a new one with the same name and bases."""
    known = vars(sys.modules[module]).get(name) if module in sys.modules else None
    if _harmless(known):
        return known  # type: ignore[return-value]
    return _lookalike(name, [base for base in bases if _harmless(base)])


def error(kind: Any, text: str, arguments: tuple[Any, ...], fields: dict[str, Any]) -> BaseException:
    """No constructor runs, since the arguments are the candidate's."""
    if not _harmless(kind) or not isinstance(text, str):
        raise ValueError("not an exception")

    def build(kind: type[BaseException]) -> BaseException:
        made = kind.__new__(kind)
        made.args = arguments
        for name, value in fields.items():
            if not name.startswith("_") and not callable(getattr(kind, name, None)):
                with suppress(AttributeError, TypeError):
                    setattr(made, name, value)
        vars(made)["_burnish_text"] = text
        return made

    with suppress(Exception):
        if str(exact := build(kind)) == text:
            return exact
    with suppress(Exception):
        return build(_lookalike(kind.__name__, [kind]))
    return build(_lookalike(kind.__name__, []))


def _harmless(kind: Any) -> bool:
    return (
        isinstance(kind, type)
        and issubclass(kind, Exception | SystemExit)
        and not issubclass(kind, BaseExceptionGroup)
        and not any(base.__module__.partition(".")[0] in _STEERING for base in kind.__mro__ if base is not Remote)
    )


def _lookalike(name: str, bases: list[type]) -> type[BaseException]:
    members = {"__module__": "script", "__str__": lambda self: vars(self).get("_burnish_text", "")}
    return type(name, (*(bases or [Exception]), Remote), members)

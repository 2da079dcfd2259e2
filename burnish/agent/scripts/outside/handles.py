"""Stand-ins for objects that stay in the sandbox."""

from collections.abc import Callable
from typing import Any

from burnish.agent.scripts.inside.wire import MUTABLE

type Ask = Callable[..., Any]


def crosses(name: str) -> bool:
    """Libraries probe for special names, such as `__array__`, and act on the answer. The candidate gets no say."""
    return not name.startswith("__") or name in ("__name__", "__version__", "__dict__", "__cause__")


def _forward(action: str) -> Any:
    return lambda self, /, *arguments, **keywords: self._burnish_ask(action, self, *arguments, **keywords)


def _between_handles(action: str) -> Any:
    """Against any other value, the candidate would be shown the expected answer and asked whether it is right."""
    return lambda self, other: (
        self._burnish_ask(action, self, other) is True if isinstance(other, Handle) else NotImplemented
    )


class Remote:
    """Anything with a counterpart in the sandbox, which supplies the attributes that it lacks."""

    _burnish_ask: Ask
    _burnish_number: int

    def __getattr__(self, name: str) -> Any:
        if not crosses(name) or "_burnish_ask" not in vars(self):
            raise AttributeError(name)
        return self._burnish_ask("getattr", self, name)


class Handle(Remote):
    """It has no arithmetic and no `__contains__`, for the reason in `_between_handles`. `in` iterates."""

    __call__ = _forward("call")
    __setattr__ = _forward("setattr")
    __delattr__ = _forward("delattr")
    __getitem__ = _forward("getitem")
    __setitem__ = _forward("setitem")
    __delitem__ = _forward("delitem")
    __iter__ = _forward("iter")
    __next__ = _forward("next")
    __len__ = _forward("len")
    __repr__ = _forward("repr")
    __str__ = _forward("str")
    __bool__ = _forward("bool")
    __int__ = _forward("int")
    __float__ = _forward("float")
    __enter__ = _forward("enter")
    __eq__ = _between_handles("eq")
    __lt__ = _between_handles("lt")
    __le__ = _between_handles("le")

    def __hash__(self) -> int:
        return 0  # only the sandbox knows which handles are equal

    def __instancecheck__(self, value: Any) -> bool:
        return hasattr(value, "_burnish_number") and self._burnish_ask("isinstance", value, self) is True

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: object) -> bool:
        """The candidate may swallow its own exception. Of the test's it learns only the built-in class."""
        if kind is None or hasattr(error, "_burnish_number"):
            return self._burnish_ask("exit", self, error) is True
        self._burnish_ask("exit", self, next(base for base in kind.__mro__ if base.__module__ == "builtins"))
        return False


def tied[T](value: T, ask: Ask, number: int) -> T:
    vars(value).update(_burnish_ask=ask, _burnish_number=number)
    return value


def subclass_instance(name: str, held: Any, ask: Ask, number: int) -> Any:
    """A named tuple, a `Counter` and the like. It compares as the plain value that it holds."""
    base = type(held)
    if base not in (str, int, float, bytes, tuple, frozenset, *MUTABLE):
        return held
    members = {"_burnish_held": held, "__str__": _forward("str")} if base is not str else {"_burnish_held": held}
    if base is dict:
        members["__missing__"] = _forward("getitem")
    return tied(type(name, (base, Remote), members)(held), ask, number)


class Missing:
    """A name that the script lacks. Only the tests that use it fail, and not their whole file."""

    def __init__(self, name: str, cause: str) -> None:
        self.__name__ = name
        self._cause = cause

    def __repr__(self) -> str:
        return f"<missing {self.__name__}>"

    def _fail(self, *_: object, **__: object) -> Any:
        raise AttributeError(self._cause)

    __call__ = __getattr__ = __bool__ = __iter__ = __len__ = __getitem__ = __instancecheck__ = _fail

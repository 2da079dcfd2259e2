"""Who made a decision."""

import getpass


def actor_name(given: str) -> str:
    try:
        return given.strip() or getpass.getuser()
    except KeyError, OSError:  # a container's user may have no name
        return "unknown"

"""Text from a file, or a message that says why there is none."""

from pathlib import Path

from burnish.errors import InputError

MAX_DEPTH = 100
TOO_DEEP = f"nested too deeply. The limit is {MAX_DEPTH} levels."


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        if (size := path.stat().st_size) > limit:
            raise InputError(f"{path}: the file has {size:,} bytes, and the limit is {limit:,}.")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None


def decode(content: bytes, place: object, encoding: str = "UTF-8", advice: str = "Save the file as UTF-8.") -> str:
    try:
        return content.decode(encoding).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = content[: error.start].decode(encoding, "replace").count("\n") + 1
        raise InputError(f"{place}, line {line}: the text is not {encoding}. {advice}") from None


def read_text(path: Path, limit: int) -> str:
    return decode(read_bytes(path, limit), path)

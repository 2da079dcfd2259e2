"""Text from a file, or a message that says why there is none."""

from pathlib import Path

from burnish.errors import InputError


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        if (size := path.stat().st_size) > limit:
            raise InputError(f"{path}: the file has {size:,} bytes, and the limit is {limit:,}.")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None


def decode(content: bytes, place: object) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{place}, line {line}: the text is not UTF-8. Save the file as UTF-8.") from None


def read_text(path: Path, limit: int) -> str:
    return decode(read_bytes(path, limit), path)

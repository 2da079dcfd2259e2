"""With a shared ledger each machine has its own copy of a file, which may be older than the live version."""

from collections import Counter

from burnish.ledger.versions import LockedVersions, Version


def was_live(locked: LockedVersions, file: bytes) -> Version | None:
    return next((version for _, version in locked.moves() if version.content == file), None)


def outdated_base(locked: LockedVersions, file: bytes) -> Version | None:
    """The version that `file` is an edit of, if adopting it would undo a later promotion or rollback.

    A fresh checkout has no record of where its file came from, so the base is the version nearest in its words.
    """
    moves = locked.moves()
    nearest = min(range(len(moves)), key=lambda at: _distance(moves[at][1].content, file))
    return moves[nearest][1] if any(action != "edit" for action, _ in moves[:nearest]) else None


def _distance(one: bytes, other: bytes) -> int:
    words = Counter(one.split())
    words.subtract(other.split())
    return sum(map(abs, words.values()))

"""Assigns splits. Cases that share an input or a group, directly or through others, share a split."""

from collections.abc import Sequence

from burnish.errors import InputError
from burnish.ledger.splits import SplitTable, StoredSplit
from burnish.records import Case, Split, digest

SHARES: tuple[tuple[Split, float], ...] = (("train", 0.4), ("val", 0.65), ("test", 1.0))
"""Each split, and the point in 0 to 1 where its share ends."""


def keys_of(case: Case) -> list[str]:
    """A chat client sends its history again, so with no group a conversation is known by its opening."""
    if case.group:
        return [f"group:{digest(case.group.strip().encode())}", f"input:{case.key}"]
    opening = case.turn_keys[:1] if case.origin == "production" else []
    return [f"input:{key}" for key in dict.fromkeys([*opening, case.key])]


def families(cases: Sequence[Case]) -> dict[str, str]:
    """For each key, the first key of all those that it is linked to."""
    parents: dict[str, str] = {}

    def root(key: str) -> str:
        while parents.setdefault(key, key) != key:
            parents[key] = parents[parents[key]]
            key = parents[key]
        return key

    for case in cases:
        roots = [root(key) for key in keys_of(case)]
        parents.update(dict.fromkeys(roots, min(roots)))
    return {key: root(key) for key in parents}


def assign(own: Sequence[Case], production: Sequence[Case], stored: SplitTable, place: object) -> SplitTable:
    """The entries to add to the stored table, for the cases file and then for production inputs."""
    family_of = families(own)
    decided: dict[str, tuple[StoredSplit, str]] = {}
    claims = [(c, stored[key], "was put in") for c in own for key in keys_of(c) if key in stored]
    for case, split, how in [*claims, *((case, case.split, "is marked") for case in own if case.split)]:
        claim = f"{_named(case)} {how} {split}"
        held, earlier = decided.setdefault(family_of[keys_of(case)[0]], (split, claim))
        if held != split and not (held == "retired" and split != "val") and {held, split} != {"train", "retired"}:
            raise InputError(
                f"{place}: the case {claim}, but {earlier}. Cases that share an input or a group share a split, "
                "and never move once placed. Correct the `split` or `group`, or remove the case. Before a first run, "
                "`burnish resplit` places them all anew."
            )
    table = {key: decided[root][0] if root in decided else _by_hash(root) for key, root in family_of.items()}
    table |= stored
    for case in production:
        keys = keys_of(case)
        known = {table[key] for key in keys if key in table}
        if len(known) <= 1:  # an input that straddles two splits is left out
            table |= dict.fromkeys(keys, known.pop() if known else _by_hash(keys[0]))
    return {key: split for key, split in table.items() if key not in stored}


def split_of(case: Case, table: SplitTable) -> Split | None:
    """None for a case that straddles two, as a user's conversation does that quotes a sealed input."""
    found = {table.get(key) for key in keys_of(case)}
    if case.origin == "production" and any(table.get(f"input:{key}") == "test" for key in case.turn_keys):
        found.add("test")
    splits = {"train" if split == "retired" else split for split in found}
    return splits.pop() if len(splits) == 1 else None


def _named(case: Case) -> str:
    """An id that the user never gave would not help them find the row."""
    return repr(case.text[:40] if case.id == case.content_digest[:12] else case.id)


def _by_hash(key: str) -> Split:
    point = int(digest(key.encode())[:8], 16) / 16**8
    return next(split for split, end in SHARES if point < end)

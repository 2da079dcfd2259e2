"""Derives the facts that a listing must state from an input such as `name[The Mill], food[Italian]`."""

import re

from burnish import Case

# Prices, ratings and "familyFriendly[yes]" are left out: a good listing puts those in its own words.
STATED = ("name", "eatType", "food", "area", "near")


def facts(case: Case) -> dict[str, list[str]]:
    attributes = re.findall(r"(\w+)\[(.*?)\]", case.text)
    return {"facts": [value for name, value in attributes if name in STATED]}

"""A skill's versions in MLflow's prompt registry, with a `production` alias on the live one."""

import re
from collections.abc import Iterator

from burnish.errors import InputError
from burnish.ledger.versions import Version
from burnish.records import digest
from burnish.skills.document import SkillFile
from burnish.traces.export.destination import Destination

ALIAS = "production"
MAX_CHARS = 100_000


def export_versions(place: Destination) -> Iterator[str]:
    """Yields warnings."""
    client, versions = place.client, place.ledger.versions
    live, stored = versions.live(place.skill), versions.all(place.skill)
    assert live is not None
    if place.mark("versions") == {"count": len(stored), "live": live.number}:
        return
    name = _claim(place)
    registered: dict[str, int] = {}
    token = None
    while token != "":
        page = client.search_prompt_versions(name, page_token=token)
        registered |= {found.tags.get("burnish.version"): found.version for found in page}
        token = page.token or ""
    for version in stored:
        if str(version.number) not in registered and 0 < len(body := _body(version)) <= MAX_CHARS:
            tags = {"burnish.version": str(version.number), "burnish.proven": str(version.proven).lower()}
            origin = f"From run {version.run}" if version.run else "From the file"
            registered[str(version.number)] = client.register_prompt(name, body, origin, tags).version
    if str(live.number) in registered:
        client.set_prompt_alias(name, ALIAS, registered[str(live.number)])
    else:
        client.delete_prompt_alias(name, ALIAS)  # better none than a stale one
        if live.content:
            yield f"'{place.skill}' has no `{ALIAS}` alias in MLflow, where the limit is {MAX_CHARS:,} characters."
    place.set_mark("versions", count=len(stored), live=live.number)


def _claim(place: Destination) -> str:
    """The first workspace on a server gets the skill's name, so that a laptop cannot move production's alias."""
    workspace = place.ledger.database.id
    plain = re.sub(r"[^\w.-]+", "-", place.skill, flags=re.ASCII)
    plain += "" if plain == place.skill else f"-{digest(place.skill)[:6]}"
    for name in (plain, f"{plain}-{workspace[:8]}"):
        prompt = place.client.get_prompt(name)
        if prompt is None:
            place.client.create_prompt(name, tags={"burnish.workspace": workspace})
        if prompt is None or prompt.tags.get("burnish.workspace") == workspace:
            break
    return name


def _body(version: Version) -> str:
    try:
        return SkillFile.parse(version.content, version.skill).body
    except InputError:  # another kind of target, or a broken hand edit
        return version.content.decode(errors="replace")

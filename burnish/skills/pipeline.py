"""A pipeline's skills as one text with one history, so that they are proven, promoted and rolled back together."""

from collections.abc import Sequence

from burnish.ledger.versions import Version, Versions
from burnish.records import Components
from burnish.skills.derived import DerivedSkill
from burnish.skills.document import BODY, SkillFile
from burnish.skills.versions import VersionedSkill

_HEAD = b"---\nburnish: pipeline\n---\n"


def members_of(version: Version | None) -> list[str]:
    """The skills of a pipeline's version. A skill's has none."""
    if version is None or not version.content.startswith(_HEAD):
        return []
    components = SkillFile.parse(version.content, version.skill).components
    return list(dict.fromkeys(name.partition("/")[0] for name in components))


def related(versions: Versions, name: str) -> list[str]:
    """A pipeline and its skills change the same text, and so do two pipelines that share a skill."""
    texts = {other: {other, *members_of(versions.live(other))} for other in versions.skills()}
    return [other for other in texts if other != name and texts[other] & texts.get(name, {name})]


def component_name(skill: str, component: str) -> str:
    return skill if component == BODY else f"{skill}/{component}"


def components_of(skill: str, components: Components) -> dict[str, str]:
    """One skill's share of a pipeline's, by their own names."""
    parts = ((name.partition("/"), text) for name, text in components.items())
    return {inner or BODY: text for (owner, _, inner), text in parts if owner == skill}


class PipelineSkill(DerivedSkill):
    noun = "pipeline"
    changes_bodies = True

    def joined(self, lives: Sequence[Version]) -> bytes:
        components = {
            component_name(member.name, name): text
            for member, live in zip(self.members, lives, strict=True)
            for name, text in member.parse(live.content).components.items()
        }
        return _HEAD + SkillFile.of(_HEAD, components).body.encode()

    def share_of(self, content: bytes, member: VersionedSkill, live: Version) -> bytes:
        return member.parse(live.content).with_components(components_of(member.name, self.parse(content).components))

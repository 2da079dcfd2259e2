"""What the kinds of target share."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from burnish.errors import InputError
from burnish.files.settings import Settings
from burnish.files.text import decode
from burnish.ledger.versions import Versions
from burnish.records import Components
from burnish.skills.document import Document, spliced
from burnish.skills.guards import Guards
from burnish.skills.versions import VersionedSkill


@dataclass(frozen=True)
class Place:
    """Where a target stands in its workspace."""

    name: str
    root: Path
    versions: Versions
    require_promotion: bool
    skill: Callable[[str], VersionedSkill]


class TargetSettings(Settings):
    kind: str

    @abstractmethod
    def open(self, place: Place) -> VersionedSkill: ...

    @abstractmethod
    def guards(self, given: Guards, target: VersionedSkill) -> Guards: ...


@dataclass(frozen=True)
class Spans:
    """A file in which some stretches are components."""

    head: bytes
    text: str
    spans: dict[str, tuple[int, int]]

    @property
    def components(self) -> dict[str, str]:
        return {name: self.text[start:end] for name, (start, end) in self.spans.items()}

    def with_components(self, components: Components) -> bytes:
        return self.head + spliced(self.text, self.spans, components).encode()


class FileTarget[S: TargetSettings](VersionedSkill):
    """A version holds the whole file, since the parts that stay as they are also shape a score."""

    def __init__(self, settings: S, place: Place, path: Path) -> None:
        super().__init__(place.name, path, place.versions, require_promotion=place.require_promotion)
        self.settings = settings

    @property
    def candidate_name(self) -> str:
        return self.path.name

    @abstractmethod
    def document(self, head: bytes, text: str) -> Document: ...

    def read(self, content: bytes) -> Document:
        if not (text := decode(content, self.path)).strip():
            raise InputError(f"{self.path} is missing or empty, and the target '{self.name}' needs it.")
        return self.document(content.removesuffix(text.encode()), text)

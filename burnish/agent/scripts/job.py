"""What Burnish asks of a pytest process."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Job:
    test_id: str | None
    """None asks for the list of tests."""
    folder: str
    skill_folder: str
    script: str
    """Relative to the skill's folder."""
    scratch: str
    sandbox: list[str]
    """Bubblewrap and its options."""
    python: str
    max_memory_mb: int
    roll_call: int
    """The descriptor on which each sandbox announces its process to Burnish."""
    parent: int

    @property
    def tmp_path(self) -> Path:
        return Path(self.scratch, "tmp")

    @property
    def report(self) -> Path:
        return Path(self.scratch, "report.json")

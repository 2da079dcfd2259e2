"""What a piece of evidence depends on, and what has changed since it was taken."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from burnish.experiments.subject import Subject
from burnish.ledger.versions import Version
from burnish.records import Case, digest, to_json


@dataclass(frozen=True)
class Fingerprint:
    live: str
    models: dict[str, dict[str, Any]]
    runner: dict[str, Any]
    checks: str
    cases: tuple[str, ...]
    """For each case in the file, the digests of its input and of its content."""
    search: dict[str, str]
    """What shapes the search but not its proof. Only a resume depends on it."""
    draft: str = ""

    @classmethod
    def of(cls, subject: Subject, live: Version, cases: Sequence[Case]) -> Fingerprint:
        return cls(
            digest(live.content),
            to_json(subject.describe_models()),
            subject.runner.describe(),
            digest([subject.judge.describe(), subject.prepare_source]),
            tuple(sorted({f"{case.key}:{digest([case.content_digest, case.group, case.pinned])}" for case in cases})),
            {"the reflector model": digest(subject.reflector.spec.behaviour), "the guards": digest(subject.guards)},
            "" if live.content else digest([subject.skill.parse(b"").head.decode(), subject.seed(live).id]),
        )

    def changes(self, now: Fingerprint, *, resuming: bool = False, elsewhere: bool = False) -> list[str]:
        """`elsewhere` is another workspace, which need not hold the cases."""
        found = ["the live skill"] if self.live != now.live else []
        found += ["the draft"] if self.draft != now.draft and not found else []
        for role in sorted({*self.models, *now.models}):
            old, new = self.models.get(role, {}), now.models.get(role, {})
            settings = [name for name in sorted({*old, *new}) if old.get(name) != new.get(name)]
            found += [f"the {role} model's {name} ({old.get(name)} to {new.get(name)})" for name in settings]
        found += ["the runner"] if self.runner != now.runner else []
        found += ["the checks or the threshold"] if self.checks != now.checks else []
        inputs = {case.partition(":")[0] for case in now.cases}
        gone = [case for case in set(self.cases) - set(now.cases) if not elsewhere or case.partition(":")[0] in inputs]
        found += [f"{len(gone)} of the run's cases"] if gone else []
        return found + [name for name, value in self.search.items() if resuming and now.search.get(name) != value]

"""The frozen types that every other layer speaks."""

from burnish.records.cases import Case, Source, Split, Turn
from burnish.records.codec import digest, from_json, to_json
from burnish.records.drafts import Attempt, Draft, Finding, Flag, Held, HoldReason, Shipped, Step, Trace, Usage, Verdict
from burnish.records.runs import (
    EDIT_SOURCES,
    Candidate,
    CandidateJudged,
    Components,
    Edit,
    EditSource,
    Event,
    Notice,
    Progress,
    Rollout,
    RoundEnded,
    RunEnded,
    RunStarted,
)

__all__ = [
    "EDIT_SOURCES",
    "Attempt",
    "Candidate",
    "CandidateJudged",
    "Case",
    "Components",
    "Draft",
    "Edit",
    "EditSource",
    "Event",
    "Finding",
    "Flag",
    "Held",
    "HoldReason",
    "Notice",
    "Progress",
    "Rollout",
    "RoundEnded",
    "RunEnded",
    "RunStarted",
    "Shipped",
    "Source",
    "Split",
    "Step",
    "Trace",
    "Turn",
    "Usage",
    "Verdict",
    "digest",
    "from_json",
    "to_json",
]

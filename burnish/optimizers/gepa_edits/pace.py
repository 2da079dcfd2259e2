"""When each source of edits is next worth asking."""

from collections.abc import Sequence

from burnish.optimizers.gepa_edits.credit import Vector
from burnish.records import EditSource

WORTHWHILE = 0.005
"""What a source's last edits must have won together, in points of score, for it to be asked again at once."""
LONGEST_REST = 4


class Pace:
    """A source whose edits win nothing rests for one round, then two, then four."""

    def __init__(self, sources: Sequence[EditSource]) -> None:
        self._next_round = dict.fromkeys(sources, 0)
        self._rest = dict.fromkeys(sources, 0)
        self._unjudged: dict[EditSource, list[int]] = {}

    def note(self, given: dict[EditSource, list[int]]) -> None:
        """The numbers of the edits that each source has just given."""
        self._unjudged = given

    def due(self, round: int, profits: Vector) -> list[EditSource]:
        """`profits` are each edit's gain less its price."""
        for source, edits in self._unjudged.items():
            paid = profits[edits].clip(0).sum() > WORTHWHILE
            self._rest[source] = 0 if paid else max(1, min(2 * self._rest[source], LONGEST_REST))
            self._next_round[source] = round + self._rest[source]
        self._unjudged = {}
        return [source for source, first in self._next_round.items() if first <= round]

"""Where a value falls on a chart. The templates do the drawing."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import ceil, floor, log10

MOST_STEPS = 6


@dataclass(frozen=True)
class Axis:
    ticks: tuple[float, ...]

    @classmethod
    def covering(cls, values: Iterable[float | None], least_step: float = 0.01) -> Axis:
        """With ticks at round numbers."""
        known = [value for value in values if value is not None] or [0, 1]
        rough = max((max(known) - min(known)) / MOST_STEPS, least_step)
        unit = 10.0 ** floor(log10(rough))
        step = next(unit * times for times in (1, 2, 5, 10) if unit * times >= rough - 1e-12)
        first, last = floor(round(min(known) / step, 9)), ceil(round(max(known) / step, 9))
        if first == last:
            first, last = (first - 1, last) if first > 0 else (first, last + 1)
        return cls(tuple(round(step * index, 9) for index in range(first, last + 1)))

    def at(self, value: float, start: float = 0, end: float = 100) -> float:
        """Its position, when the first tick is at `start` and the last at `end`."""
        return round(start + (end - start) * (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0]), 2)

    def label(self, tick: float) -> str:
        size, suffix = next((unit for unit in ((1e6, "M"), (1e3, "k")) if abs(tick) >= unit[0]), (1, ""))
        return f"{tick / size:zg}{suffix}"

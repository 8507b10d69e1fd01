"""From values to places in a chart."""

import math
from collections.abc import Iterable


class Axis:
    """Spans `values`, between two places in pixels."""

    def __init__(
        self, values: Iterable[float | None], start: float, end: float, is_log: bool = False
    ) -> None:
        self.start, self.end, self._is_log = start, end, is_log
        known = [value for value in values if value is not None]
        low, high = min(known), max(known)
        if is_log:
            low, high = min(low / 1.3, high / 6), high * 1.02
            powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)))
            digits = (1, 2, 5) if high < 1000 * low else (1,)
            ticks = [digit * 10.0**power for power in powers for digit in digits]
            self.ticks = [tick for tick in ticks if low <= tick <= high]
        else:
            rough = ((high - low) or abs(high) or 1) / 6
            unit = 10 ** math.floor(math.log10(rough))
            step = next(digit * unit for digit in (1, 2, 5, 10) if digit * unit >= rough)
            first = math.floor(low / step)
            self.ticks = [
                n * step for n in range(first, max(first + 1, math.ceil(high / step)) + 1)
            ]
            low, high = self.ticks[0], self.ticks[-1]
        self._low, self._high = self._scaled(low), self._scaled(high)

    def __call__(self, value: float) -> float:
        share = (self._scaled(value) - self._low) / (self._high - self._low)
        return round(self.start + share * (self.end - self.start), 1)

    def _scaled(self, value: float) -> float:
        return math.log(value) if self._is_log else value

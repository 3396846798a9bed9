"""Where a builder's decisions come from.

Hypothesis makes them in a search, so that it can shrink them. The fixed matrix uses a seeded
generator instead, because Hypothesis' draws for a seed change with whatever else is imported.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import cycle
from random import Random
from typing import TypeVar

from hypothesis import strategies as st

T = TypeVar("T")


@dataclass(frozen=True)
class Choices:
    """Every decision is one integer, and a lower one should give a simpler case."""

    draw: Callable[[int, int], int]

    def integer(self, low: int, high: int) -> int:
        return low if high <= low else low + self.draw(0, high - low)

    def pick(self, options: Sequence[T]) -> T:
        return options[self.integer(0, len(options) - 1)]

    def one_in(self, count: int) -> bool:
        return self.integer(1, count) == count

    def shuffled(self, items: Sequence[T]) -> list[T]:
        left = list(items)
        return [left.pop(self.integer(0, len(left) - 1)) for _ in items]


def seeded(random: Random) -> Choices:
    # Only Random.random() is promised to give the same stream in every Python.
    return Choices(lambda low, high: low + int(random.random() * (high - low + 1)))


_integers = lru_cache(maxsize=1024)(st.integers)


def drawn(draw: st.DrawFn) -> Choices:
    return Choices(lambda low, high: draw(_integers(low, high)))


# A search has Hypothesis draw all of a structure's decisions at once, as a string of bytes. That is
# several times faster than a draw for each, and the bytes still shrink towards simpler decisions.
TAPES = st.binary(min_size=64, max_size=64)


def from_tape(tape: bytes) -> Choices:
    read = cycle(tape).__next__

    def draw(low: int, high: int) -> int:
        count = high - low + 1
        if count <= 32:
            return low + (read() * count >> 8)
        return low + ((read() << 16 | read() << 8 | read()) * count >> 24)

    return Choices(draw)

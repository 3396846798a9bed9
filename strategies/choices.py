"""Where the decisions that make a case come from.

Hypothesis makes them for `fuzz` and `strategies.cases`. `check` uses a seeded generator instead,
because its cases must not change with Hypothesis' version or with whatever else is imported.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import lru_cache
from random import Random
from typing import TypeVar

from hypothesis import strategies as st

T = TypeVar("T")


class Choices(ABC):
    """Hypothesis shrinks towards 0, the first option and False, so those must be the simplest."""

    @abstractmethod
    def integer(self, low: int, high: int) -> int:
        """Both ends are included. If `high` is below `low`, the result is `low`."""

    def pick(self, options: Sequence[T]) -> T:
        return options[self.integer(0, len(options) - 1)]

    def one_in(self, count: int) -> bool:
        return self.integer(1, count) == count

    def shuffled(self, items: Sequence[T]) -> list[T]:
        left = list(items)
        return [left.pop(self.integer(0, len(left) - 1)) for _ in items]

    def some(self, options: Sequence[T], most: int) -> list[T]:
        return [self.pick(options) for _ in range(self.integer(1, most))]


class Seeded(Choices):
    def __init__(self, seed: int) -> None:
        # Only Random.random() is promised to give the same stream in every Python.
        self._random = Random(seed).random

    def integer(self, low: int, high: int) -> int:
        return low if high <= low else low + int(self._random() * (high - low + 1))


_integers = lru_cache(maxsize=4096)(st.integers)


class Drawn(Choices):
    def __init__(self, draw: st.DrawFn) -> None:
        self._draw = draw

    def integer(self, low: int, high: int) -> int:
        return low if high <= low else self._draw(_integers(low, high))

    def shuffled(self, items: Sequence[T]) -> list[T]:
        return [items[place] for place in self._draw(st.permutations(range(len(items))))]

    def some(self, options: Sequence[T], most: int) -> list[T]:
        places = self._draw(st.lists(st.sampled_from(range(len(options))), max_size=most))
        return [options[place] for place in places]

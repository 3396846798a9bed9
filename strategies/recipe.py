"""What an operator's module in this package must provide."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

import numpy as np

from reference.case import Case
from reference.cells import Cell
from reference.dtypes import Array
from reference.traits import Traits
from strategies.choices import Choices

Knobs = Mapping[str, Mapping[Any, float]]
Setting = str | int

# Each knob's options with their weights, the simplest first.
COMMON_KNOBS: Knobs = {
    "size": {"tiny": 34, "small": 44, "medium": 16, "large": 4, "long": 2},
    "aligned": {False: 5, True: 1},
    "source": {"feed": 3, "initializer": 4, "constant": 1, "mixed": 3},
    "symbolic": {False: 3, True: 1},
}


def in_proportion(weights: Mapping[Any, float], count: int, offset: float = 0.5) -> list[Any]:
    """`count` options, each as often as its weight says. `offset` settles the rounding."""
    ends = list(zip(weights, accumulate(weights.values()), strict=True))
    marks = [(number + offset) / count * ends[-1][1] for number in range(count)]
    return [next(option for option, end in ends if mark < end) for mark in marks]


@dataclass(frozen=True)
class Plan:
    """The class of input to build. Where two knobs conflict, the builder keeps the case valid."""

    cell: Cell
    knobs: Mapping[str, Any]


@dataclass(frozen=True)
class Family:
    op: str
    knobs: Knobs
    # How many structures the fixed matrix has for each cell, and the share of a search.
    per_cell: int
    share: float

    # A case of the planned class, in which the inputs in `filled` only have a shape and a type.
    build: Callable[[Plan, Choices], Case]
    filled: tuple[int, ...]
    fill: Callable[[Plan, Case, int, np.random.Generator], Array]
    plainest: Callable[[Cell], Case]

    # Coverage: the operator's own classes of a defined case, all that there are, and whether a
    # pair of classes excludes each other.
    classes: Callable[[Case], Mapping[str, Setting]]
    all_classes: Mapping[str, tuple[Setting, ...]]
    is_impossible: Callable[[Mapping[str, Any]], bool]

    # Explaining a failure: what it may need, simpler cases, and cases that differ in one respect.
    traits: Callable[[Case], Traits]
    smaller: Callable[[Case], Iterator[Case]]
    nearby: Callable[[Case], Iterator[Case]]
    settings: Callable[[Case], Mapping[str, Setting]]
    variations: Callable[[Case], Iterator[tuple[str, Case]]]
    # For a trait, the ones that go without saying.
    implies: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

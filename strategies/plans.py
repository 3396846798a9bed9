"""A plan is the kind of case to build: a cell, and a value for each of its operator's knobs."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from reference.cells import Cell
from reference.kit import roles
from reference.registry import OPERATORS
from reference.schema import schema

# Each knob's options with their weights, the simplest first.
Knobs = Mapping[str, Mapping[Any, float]]

_COMMON_KNOBS: Knobs = {
    "kind": {"defined": 90, "unspecified": 5, "invalid": 5},
    "rank": {1: 16, 2: 22, 3: 20, 4: 20, 5: 9, 6: 5, 7: 3, 8: 4, 0: 1},
    "size": {"tiny": 34, "small": 44, "medium": 16, "large": 4, "long": 2},
    "aligned": {False: 5, True: 1},
    "empty": {"no": 93, "input": 7},
    "source": {"feed": 3, "initializer": 4, "constant": 1, "mixed": 3},
    "symbolic": {False: 3, True: 1},
}


@dataclass(frozen=True)
class Plan:
    """Where two knobs conflict, the operator's `build` keeps the case valid."""

    cell: Cell
    knobs: Mapping[str, Any]

    def with_knobs(self, **changes: Any) -> "Plan":
        return Plan(self.cell, {**self.knobs, **changes})


def knob_of(attribute: str) -> str:
    """LRN has an attribute that is called `size`."""
    return f"the attribute {attribute}" if attribute in _COMMON_KNOBS else attribute


def generic_knobs(op: str) -> Knobs:
    """The knobs of every operator, and one for each of its optional inputs and outputs, its
    options and its numbers."""
    operator, knobs = OPERATORS[op], dict(_COMMON_KNOBS)
    for each in schema(op).inputs:
        if isinstance(operator.roles[each.name], roles.Axes):
            knobs[each.name] = {"omitted": 6, "subset": 2, "shuffled": 2}
        elif not each.is_required:
            knobs[each.name] = {"omitted": 1, "given": 1}
    knobs |= {name: {"omitted": 2, "given": 1} for name in schema(op).optional_outputs.values()}
    for name, role in operator.named(roles.Number).items():
        knobs[knob_of(name)] = dict.fromkeys(role.usual, 1) | {role.usual[0]: len(role.usual)}
    options = operator.named(roles.Option)
    return knobs | {name: dict.fromkeys(role.values, 1) for name, role in options.items()}


def ranks_from(least: int) -> Mapping[int, float]:
    return {rank: weight for rank, weight in _COMMON_KNOBS["rank"].items() if rank >= least}


def in_proportion(weights: Mapping[Any, float], count: int, offset: float = 0.5) -> list[Any]:
    """`count` options, each as often as its weight says. `offset` settles the rounding."""
    ends = list(zip(weights, accumulate(weights.values()), strict=True))
    marks = [(number + offset) / count * ends[-1][1] for number in range(count)]
    return [next(option for option, end in ends if mark < end) for mark in marks]

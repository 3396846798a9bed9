"""Operators whose inputs' shapes are made of named lengths, such as MatMul and Conv.

Each input has a pattern, whose terms stand for its axes:

| `inner` | One axis. The name has the same length wherever it stands |
| `groups*channels` | One axis, whose length is a product. An attribute gives the first factor |
| `rows?` | One axis, which an input lacks if it has too few |
| `*image` | One or more spatial axes. All lists of an operator are equally long |
| `...` | Any number of axes, which broadcast against those of the other inputs |

`strategies.generic.dimensions` draws, shrinks and spoils cases from these declarations.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from reference.answer import Rule
from reference.kit.roles import NO_BROADCAST, UNEQUAL_SHAPES, Role, Tensor

BATCH = "..."

BAD_RANK = Rule("invalid", "an input of the wrong rank", "Each input has the axes that it needs.")
BAD_LIST = Rule(
    "invalid", "a list of the wrong length", "A list has its entries for each spatial axis."
)
TOO_SMALL = Rule(
    "invalid",
    "a count or a step below its least",
    "Groups, kernels, strides and dilations are positive, and pads are not negative.",
)


@dataclass(frozen=True)
class Dimensions:
    """`lengths` lacks an optional one that is absent. `lists` have an entry for each spatial axis.
    `batches` are the broadcast axes of the input with that index."""

    lengths: Mapping[str, int]
    lists: Mapping[str, tuple[int, ...]]
    batches: Mapping[int, tuple[int, ...]]

    @property
    def spatial_rank(self) -> int:
        return max(map(len, self.lists.values()), default=0)


@dataclass(frozen=True)
class Shaped(Tensor):
    """A tensor whose shape follows a pattern, such as "..., rows?, inner"."""

    pattern: str

    @cached_property
    def terms(self) -> list[str]:
        return self.pattern.split(", ")

    def shape(self, dimensions: Dimensions, index: int) -> list[int]:
        shape: list[int] = []
        for term in self.terms:
            if term == BATCH:
                shape += dimensions.batches[index]
            elif term.startswith("*"):
                shape += dimensions.lists[term[1:]]
            elif all(name in dimensions.lengths for name in factors(term)):
                shape.append(math.prod(dimensions.lengths[name] for name in factors(term)))
        return shape

    def divided(self, shape: Sequence[int]) -> dict[str, tuple[int, ...]] | None:
        """The lengths that each term stands for, or None if the rank does not fit."""
        terms = self.terms
        if len(shape) < sum(each != BATCH for each in terms):
            terms = [each for each in terms if not each.endswith("?")]
        spare = len(shape) - sum(each != BATCH for each in terms)
        if spare < 0 or (spare and not any(each == BATCH or each[0] == "*" for each in terms)):
            return None
        found, start = {}, 0
        for term in terms:
            count = spare if term == BATCH else 1 + spare if term.startswith("*") else 1
            found[term], start = tuple(shape[start : start + count]), start + count
        return found


@dataclass(frozen=True)
class Count(Role):
    """An attribute that is the length `name`."""

    name: str


class Listed(Role):
    """An attribute that has each of the lists `names` in turn, with entries of at least `least`.

    If it is omitted, each entry is `least`, unless an input's shape has that list.
    """

    def __init__(self, *names: str, least: int) -> None:
        self.names, self.least = names, least


def factors(term: str) -> list[str]:
    return term.removesuffix("?").split("*")


def of_shapes(
    shapes: Mapping[int, tuple[Shaped, Sequence[int]]], counts: Mapping[str, int]
) -> Dimensions | Rule:
    """`shapes` has the role and shape of each input, and `counts` the lengths from attributes."""
    if min(counts.values(), default=1) < 1:
        return TOO_SMALL
    lengths, lists, batches = dict(counts), dict[str, tuple[int, ...]](), {}
    for index, (role, shape) in shapes.items():
        if (parts := role.divided(shape)) is None:
            return BAD_RANK
        for term, part in parts.items():
            if term == BATCH:
                batches[index] = part
            elif term.startswith("*"):
                lists[term[1:]] = part
            else:
                *known, name = factors(term)
                length, rest = divmod(part[0], math.prod(lengths[each] for each in known))
                if rest or lengths.setdefault(name, length) != length:
                    return UNEQUAL_SHAPES
    if len(set(map(len, lists.values()))) > 1:
        return BAD_RANK
    try:
        np.broadcast_shapes(*batches.values())
    except ValueError:
        return NO_BROADCAST
    return Dimensions(lengths, lists, batches)


def with_list(
    dimensions: Dimensions, role: Listed, entries: Sequence[int] | None
) -> Dimensions | Rule:
    """`entries` are the attribute's, or None if it is omitted."""
    rank, lists = dimensions.spatial_rank, dict(dimensions.lists)
    if entries is not None and len(entries) != rank * len(role.names):
        return BAD_LIST
    for at, name in enumerate(role.names):
        if entries is None:
            lists.setdefault(name, (role.least,) * rank)
        elif lists.setdefault(name, own := tuple(entries[at * rank : (at + 1) * rank])) != own:
            return UNEQUAL_SHAPES
        if min(lists[name]) < role.least:
            return TOO_SMALL
    return Dimensions(dimensions.lengths, lists, dimensions.batches)

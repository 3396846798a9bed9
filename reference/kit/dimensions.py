"""Operators whose inputs' shapes are made of named lengths, such as MatMul and Conv.

Each input has a pattern, whose terms stand for its axes:

| `inner` | One axis. The name has the same length wherever it stands |
| `groups*channels` | One axis, whose length is a product. An attribute gives the first factor |
| `past+keys` | One axis, whose length is a sum. A length that no input has counts as 0 |
| `1` | One axis of length 1 |
| `rows?` | One axis, which an input lacks if it has too few |
| `*image` | One or more spatial axes. All lists of an operator are equally long |
| `...` | Any number of axes, which broadcast against those of the other inputs |

An input may have several forms, each with its pattern.
`strategies.generic.dimensions` draws, shrinks and spoils cases from these declarations.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product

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
    `batches` are the broadcast axes of the input with that index, and `forms` the number of its
    pattern, if that is not the first."""

    lengths: Mapping[str, int]
    lists: Mapping[str, tuple[int, ...]]
    batches: Mapping[int, tuple[int, ...]]
    forms: Mapping[int, int] = field(default_factory=dict)

    @property
    def spatial_rank(self) -> int:
        return max(map(len, self.lists.values()), default=0)


class Shaped(Tensor):
    """A tensor whose shape follows one of some patterns, such as "..., rows?, inner".

    It has the first that fits, unless the attribute `by` gives the pattern's number.
    """

    def __init__(self, *patterns: str, by: str = "") -> None:
        self.forms, self.by = [each.split(", ") if each else [] for each in patterns], by

    @property
    def terms(self) -> list[str]:
        return self.forms[0]

    def terms_in(self, dimensions: Dimensions, index: int) -> list[str]:
        return self.forms[dimensions.forms.get(index, 0)]

    def shape(self, dimensions: Dimensions, index: int) -> list[int]:
        shape, lengths = list[int](), {**dimensions.lengths, "1": 1}
        for term in self.terms_in(dimensions, index):
            if term == BATCH:
                shape += dimensions.batches.get(index, ())
            elif term.startswith("*"):
                shape += dimensions.lists.get(term[1:], ())
            elif "+" in term:
                shape.append(sum(lengths.get(name, 0) for name in term.split("+")))
            elif all(name in lengths for name in factors(term)):
                shape.append(math.prod(lengths[name] for name in factors(term)))
        return shape


def broadcasting_to(pattern: str) -> list[str]:
    """The patterns of all shapes that broadcast to this one, the fullest first."""
    terms = pattern.split(", ")
    return [
        ", ".join(some)
        for start in range(len(terms) + 1)
        for some in product(*((term, "1") for term in terms[start:]))
    ]


@dataclass(frozen=True)
class Count(Role):
    """An attribute that is the length `name`. An optional one may be omitted, or 0."""

    name: str
    is_optional: bool = False


class Listed(Role):
    """An attribute that has each of the lists `names` in turn, with entries of at least `least`.

    If it is omitted, each entry is `least`, unless an input's shape has that list.
    """

    def __init__(self, *names: str, least: int) -> None:
        self.names, self.least = names, least


def factors(term: str) -> list[str]:
    return term.removesuffix("?").split("*")


def of_shapes(
    shapes: Mapping[int, tuple[Shaped, Sequence[int]]],
    counts: Mapping[str, int],
    forms: Mapping[int, int] | None = None,
) -> Dimensions | Rule:
    """`shapes` has the role and shape of each input. Attributes give `counts` and `forms`."""
    if min(counts.values(), default=1) < 1:
        return TOO_SMALL
    found = Dimensions(counts, {}, {})
    # A sum can only be checked once the other inputs have given its parts.
    for index in sorted(shapes, key=lambda index: "+" in "".join(shapes[index][0].terms)):
        (role, shape), broken = shapes[index], BAD_RANK
        for form in [forms[index]] if forms and index in forms else range(len(role.forms)):
            if (parts := _divided(role.forms[form], shape)) is None:
                continue
            if entered := _with_input(found, index, parts):
                found = replace(entered, forms={**found.forms, index: form})
                break
            broken = UNEQUAL_SHAPES
        else:
            return broken
    if len(set(map(len, found.lists.values()))) > 1:
        return BAD_RANK
    try:
        np.broadcast_shapes(*found.batches.values())
    except ValueError:
        return NO_BROADCAST
    return found


def _divided(terms: list[str], shape: Sequence[int]) -> list[tuple[str, tuple[int, ...]]] | None:
    """Each term with the lengths that it stands for, or None if the rank does not fit."""
    if len(shape) < sum(each != BATCH for each in terms):
        terms = [each for each in terms if not each.endswith("?")]
    spare = len(shape) - sum(each != BATCH for each in terms)
    if spare < 0 or (spare and not any(each == BATCH or each[0] == "*" for each in terms)):
        return None
    found, start = [], 0
    for term in terms:
        count = spare if term == BATCH else 1 + spare if term.startswith("*") else 1
        found.append((term, tuple(shape[start : start + count])))
        start += count
    return found


def _with_input(
    known: Dimensions, index: int, parts: Sequence[tuple[str, tuple[int, ...]]]
) -> Dimensions | None:
    """None if one of the input's lengths disagrees with those that are known."""
    lengths, lists, batches = {**known.lengths, "1": 1}, dict(known.lists), dict(known.batches)
    for term, part in parts:
        if term == BATCH:
            batches[index] = part
        elif term.startswith("*"):
            lists[term[1:]] = part
        elif "+" in term:
            if part[0] != sum(lengths.get(name, 0) for name in term.split("+")):
                return None
        else:
            *others, name = factors(term)
            unit = math.prod(lengths.get(each, 0) for each in others)
            if not unit or part[0] != unit * lengths.setdefault(name, part[0] // unit):
                return None
    del lengths["1"]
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
    return replace(dimensions, lists=lists)

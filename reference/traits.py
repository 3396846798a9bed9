"""Traits are the properties of a case that a fault can depend on, such as "a negative pad"."""

from collections.abc import Mapping
from enum import IntEnum


class Weight(IntEnum):
    """How much it says about a fault that it needs some trait."""

    # One fault often needs this in one type or shape and not in another.
    INCIDENTAL = 0
    # Faults that each need one that the other does not are different faults.
    NOTABLE = 1
    # Faults that differ in one at all are different, so shrinking may never bring one in.
    STRUCTURAL = 2


Traits = Mapping[str, Weight]


def present(weight: Weight, candidates: Mapping[str, object]) -> dict[str, Weight]:
    return {name: weight for name, holds in candidates.items() if holds}


def of_weight(traits: Traits, weight: Weight) -> frozenset[str]:
    return frozenset(name for name, each in traits.items() if each == weight)

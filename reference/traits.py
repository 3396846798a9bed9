"""Traits are the yes-or-no properties of a case that a fault can need, such as "a negative pad"."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from enum import IntEnum


class Weight(IntEnum):
    """How much it says about a fault that it needs some trait."""

    # One fault often needs this in one type or shape and not in another.
    INCIDENTAL = 0
    # Faults that each need one that the other does not are different faults.
    NOTABLE = 1
    # Faults that differ in one at all are different, so shrinking may never bring one in.
    STRUCTURAL = 2


# The weight of each trait that a case has, by the trait's id.
Traits = Mapping[str, Weight]
# A setting is a property with a few values, such as the mode or the rank.
Setting = str | int

LARGE_VALUE = "a value beyond 2^24"

# A trait's id is the wording that it was first released with. Baselines store ids, so an id never
# changes: to reword a trait, change its text where it is tested and keep its id here.
_IDS = {
    "the constant_value input": "constant_value",
    "a neighbouring Div": "a Div before it",
    "an axis other than the last": "an outer axis",
    **{
        corner: f"{corner} (unspecified)"
        for corner in (
            "a backward start below the axis",
            "a fractional index or depth",
            "a length outside 1..T",
            "an infinity and an omitted bound",
            "fmod on integers",
            "tuples of no index",
        )
    },
}
_WORDINGS = {id_: text for text, id_ in _IDS.items()}


def id_of(wording: str) -> str:
    return _IDS.get(wording, wording)


def wording_of(trait: str) -> str:
    return _WORDINGS.get(trait, trait)


@dataclass(frozen=True)
class Checklist:
    """The wording of each trait that was tested, by weight, and whether the case has it."""

    structural: Mapping[str, object] = field(default_factory=dict)
    notable: Mapping[str, object] = field(default_factory=dict)
    incidental: Mapping[str, object] = field(default_factory=dict)

    def ids(self) -> set[str]:
        return {id_of(text) for text in (*self.structural, *self.notable, *self.incidental)}

    def present(self) -> dict[str, Weight]:
        groups = zip(
            reversed(Weight), (self.structural, self.notable, self.incidental), strict=True
        )
        return {
            id_of(text): weight
            for weight, group in groups
            for text, holds in group.items()
            if holds
        }


@dataclass(frozen=True)
class Vocabulary:
    """Every trait that an operator's cases can have, and every value of each of its settings."""

    traits: Collection[str]
    settings: Mapping[str, Collection[Setting]]


def of_weight(traits: Traits, weight: Weight) -> frozenset[str]:
    return frozenset(name for name, each in traits.items() if each == weight)

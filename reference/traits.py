"""Traits are the yes-or-no properties of a case that a fault can need, such as "a negative pad"."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum, IntEnum, auto
from functools import cache

from reference.answer import RULE_NAMES
from reference.registry import OPERATORS
from reference.schema import schema


class Weight(IntEnum):
    """How much it says about a fault that it needs some trait."""

    # One fault often needs this in one type or shape and not in another.
    INCIDENTAL = 0
    # Faults that each need one that the other does not are different faults.
    NOTABLE = 1
    # Faults that differ in one at all are different, so shrinking may never bring one in.
    STRUCTURAL = 2


class About(Enum):
    """What a trait is about, where grouping or wording treats that apart."""

    NEIGHBOUR = auto()
    WIRING = auto()
    OPTIONAL_INPUT = auto()
    SIZE = auto()
    EMPTINESS = auto()
    INVALIDITY = auto()
    OTHER = auto()


@dataclass(frozen=True)
class Trait:
    """Baselines store the `id`, which is the wording that the trait was first released with. To
    reword one, give it a record in this module. `name` is that of its neighbour or input."""

    id: str
    wording: str
    about: About = About.OTHER
    name: str = ""


# The weight of each trait that a case has, by the trait's id.
Traits = Mapping[str, Weight]
# A setting is a property with a few values, such as the mode or the rank.
Setting = str | int

LARGE_VALUE = "a value beyond 2^24"
USED_TWICE = "a tensor used twice"
INNER_OUTPUT, UNUSED_OUTPUT = "an inner tensor as an output", "an unused output"
IN_A_BRANCH, IN_A_FUNCTION = "a node inside an If", "a node inside a function"
WINDOW_WITH = {name: f"a window with {name}" for name in ("auto_pad", "ceil_mode", "dilations")}
ELEMENTS = {least: f"{least:,} elements or more" for least in (16, 64, 256, 1024)}

_EMPTY = ("an empty input", "an empty output", "an empty part", "an empty list of axes")
# These corners were unspecified when they got their ids.
_NOW_DEFINED = (
    "a backward start below the axis",
    "a fractional index or depth",
    "a length outside 1..T",
    "an infinity and an omitted bound",
    "fmod on integers",
    "tuples of no index",
)
_REWORDED = {
    "an axis other than the last": "an outer axis",
    "a k of magnitude 2^31 - 1 or more": "a k of 2^31 - 1 or more",
    "an index of magnitude 2^31 - 1 or more": "an index of 2^31 - 1 or more",
    **{corner: f"{corner} (unspecified)" for corner in _NOW_DEFINED},
}


def neighbour(op: str) -> Trait:
    wording = f"a neighbouring {op}"
    return Trait("a Div before it" if op == "Div" else wording, wording, About.NEIGHBOUR, op)


def optional_input(name: str) -> Trait:
    wording = f"the {name} input"
    return Trait(name if name == "constant_value" else wording, wording, About.OPTIONAL_INPUT, name)


def of_rule(name: str, kind: str) -> Trait:
    """That of the cases which fall under an invalid or unspecified rule."""
    id_ = f"{name} ({kind})"
    return Trait(id_, id_, About.INVALIDITY) if kind == "invalid" else Trait(id_, name)


def _declared() -> Iterator[Trait]:
    yield from (of_rule(*each) for each in RULE_NAMES)
    yield from (Trait(id_, wording) for wording, id_ in _REWORDED.items())
    yield from map(neighbour, OPERATORS)
    optional = {p.name for op in OPERATORS for p in schema(op).inputs if not p.is_required}
    yield from map(optional_input, optional)
    wiring = (USED_TWICE, INNER_OUTPUT, UNUSED_OUTPUT, *WINDOW_WITH.values())
    wiring += (IN_A_BRANCH, IN_A_FUNCTION)
    for about, ids in {
        About.WIRING: wiring,
        About.SIZE: ELEMENTS.values(),
        About.EMPTINESS: _EMPTY,
    }.items():
        yield from (Trait(each, each, about) for each in ids)


@cache
def _by_id(operators: int, rules: int) -> Mapping[str, Trait]:
    """The counts make it a new table once an operator or a rule has been added."""
    return {each.id: each for each in _declared()}


def trait(id_: str) -> Trait:
    """One that has no record of its own is worded as its id."""
    return _by_id(len(OPERATORS), len(RULE_NAMES)).get(id_) or Trait(id_, id_)


def is_size(id_: str) -> bool:
    return trait(id_).about is About.SIZE


def id_of(wording: str) -> str:
    return _REWORDED.get(wording, wording)


@dataclass(frozen=True)
class Checklist:
    """Each trait that was tested, by weight, and whether the case has it. A trait is named by its
    id or by its wording."""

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

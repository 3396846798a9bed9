"""Which of a cause's conditions are worth saying."""

import re
from collections.abc import Collection, Iterable, Mapping

from reference.case import MAX_RANK, OPSETS, SOURCES
from reference.cells import types
from reference.registry import OPERATORS
from reference.schema import exists
from reference.traits import LARGE_VALUE, Setting, id_of, trait
from reports.record.cause import Cause

_NOTHING_LEFT, _EMPTY = "an axis with nothing left", "an empty input"
_FAR, _OUTSIDE = "a far coordinate", "a coordinate outside [-1, 1]"
_LEAST_BY_MINUS_ONE = "the least integer and a divisor of -1"

# A case with one of these traits has those too, if its operator knows them. No entry is needed for
# a longer wording ("a negative begin pad"), or for a greater number of the same thing.
IMPLIES: Mapping[str, tuple[str, ...]] = {
    "a negative axis": ("the axes input",),
    "axes out of order": ("the axes input",),
    "an empty list of axes": ("the axes input",),
    "a crop past the axis": (_NOTHING_LEFT, "a negative pad"),
    "a pad longer than its axis": ("a positive pad", "a pad above 1"),
    "a padded axis of length 1": ("a positive pad",),
    "a pad above 1": ("a positive pad",),
    "pads on two axes": ("a pad on an outer axis",),
    "a position beyond 2^53": (_FAR, "a position beyond 2^31"),
    _FAR: (_OUTSIDE, "a coordinate outside [-3, 3]"),
    "a coordinate outside [-3, 3]": (_OUTSIDE,),
    "a negative step": ("the steps input",),
    id_of("a backward start below the axis"): ("a negative step", "a bound outside the axis"),
    id_of("tuples of no index"): (_EMPTY,),
    "a length outside 0..T (unspecified)": (id_of("a length outside 1..T"),),
    "a step beyond 1": ("the steps input",),
    "an empty image (unspecified)": (_EMPTY,),
    "a repeat of 0": ("an empty output",),
    "repeats on two axes": ("a repeat on an outer axis",),
    "a k of 2^31 - 1 or more": ("a k outside the matrix",),
    "a k outside the matrix": ("the k input",),
    "a negative k": ("the k input",),
    "a positive k": ("the k input",),
    "a perm that is not its own inverse": ("a moved axis",),
    "the last axis moved": ("a moved axis",),
    "an index of 2^31 - 1 or more": ("an index out of range",),
    "a reduction over nothing": (_EMPTY,),
    "a kept axis between reduced ones": ("several reduced axes", "the axes input"),
    "a negative dividend": ("a negative value",),
    "a negative divisor": ("a negative value",),
    "a subnormal value": ("a fraction",),
    _LEAST_BY_MINUS_ONE: ("a negative dividend", "a negative divisor"),
}
# These do not always come together. But where a fault needs both, the first is the reason.
_EXPLAINS: Mapping[str, tuple[str, ...]] = {
    _LEAST_BY_MINUS_ONE: ("an integer overflow (unspecified)", LARGE_VALUE),
    _EMPTY: (_NOTHING_LEFT,),
    _OUTSIDE: ("a point beyond the outer pixels' centres",),
    "dilations above 1": ("kernel above 1",),
    "a kept axis": ("the axes input",),
    "no channels, filters or pixels (unspecified)": (_EMPTY,),
    "an empty normalized axis (unspecified)": (_EMPTY,),
    "nothing but zeros": ("a zero",),
    "nothing selected": ("something dropped", "an empty output"),
    "an empty part": (_EMPTY, "parts of different lengths"),
    "an axis of 65,535 or more": ("1,024 elements or more",),
}


def implied(traits: Iterable[str]) -> set[str]:
    """All that goes without saying beside these traits."""
    direct = {each for name in traits for each in IMPLIES.get(name, ())}
    return direct | implied(direct) if direct else direct


def telling_traits(traits: Collection[str]) -> list[str]:
    """Those that no other one implies, in their order."""
    series = {re.sub(r"[\d,]+", "", each): each for each in sorted(traits, key=_number)}
    words = {each: set(trait(each).wording.split()) for each in series.values()}
    if any(each.endswith(" broadcast") for each in words):
        words.pop("broadcasting", None)
    needless = implied(traits).union(*(_EXPLAINS.get(each, ()) for each in traits))
    needless |= {each for each, own in words.items() if any(own < w for w in words.values())}
    return [each for each in traits if each in words and each not in needless]


def _number(text: str) -> int:
    return int(re.sub(r"\D", "", text) or 0)


def all_values(cause: Cause, name: str) -> Collection[Setting]:
    """The values that a setting can have. Empty if not known."""
    if name == "rank":
        # Lower ones that cannot have the cause's traits do not count.
        ranks = [each for each in cause.where[name] if isinstance(each, int)]
        is_implied = name in cause.hints.moot and cause.needs and ranks
        return range(min(ranks) if is_implied else 0, MAX_RANK + 1)
    if name.endswith(" source"):
        return SOURCES
    if (operator := OPERATORS.get(cause.op)) is None:
        return ()
    others: dict[str, Collection[Setting]] = {
        "mode": tuple(operator.modes(OPSETS[-1])),
        "type": types(cause.op),
        "opset": [each for each in OPSETS if exists(cause.op, each)],
        "shapes": ("static", "symbolic"),
    }
    return operator.settings[name].values if name in operator.settings else others.get(name, ())


def telling_settings(cause: Cause) -> list[str]:
    """The names of those that leave out some value."""

    def lists_all(name: str) -> bool:
        every = set(all_values(cause, name))
        return bool(every) and every <= set(cause.where[name])

    return [name for name in cause.where if not lists_all(name)]

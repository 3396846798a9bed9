"""Classes of input, measured on the cases themselves, and the pairs of them that were reached."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from typing import Any

from reference.case import SOURCES, Case
from reference.cells import Cell
from reference.dtypes import Array
from reference.operators import mode_of
from strategies.families import FAMILIES
from strategies.generic.traits import rank_of
from strategies.recipe import Setting
from strategies.shapes import BANDS, band_of

Class = tuple[str, Setting]

_COMMON: Mapping[str, tuple[Setting, ...]] = {
    "size": (*BANDS, "long"),
    "empty": ("no", "yes"),
    "row length": ("odd", "even", "multiple of 16"),
    "source": SOURCES,
}


def classes(case: Case, output: Array) -> tuple[Class, ...]:
    """The classes of a defined single node, sorted by name."""
    first = case.tensor(0)
    row = output.shape[-1] if output.ndim else 1
    found = {
        "opset": case.opset,
        "type": case.type,
        "mode": mode_of(case),
        "rank": rank_of(case),
        "size": band_of([first.shape, output.shape]),
        "empty": "yes" if 0 in (first.size, output.size) else "no",
        "row length": "odd" if row % 2 else "even" if row % 16 or not row else "multiple of 16",
        "source": case.source(1),
        **FAMILIES[case.op].classes(case),
    }
    return tuple(sorted(each for each in found.items() if each[1] != ""))


def label(op: str, some: Iterable[Class]) -> str:
    return f"{op}: " + ", ".join(f"{name}={value}" for name, value in some)


def reachable(op: str, cells: Sequence[Cell]) -> list[tuple[Class, Class]]:
    """Every pair of classes that a defined case in one of the operator's `cells` can have."""
    family = FAMILIES[op]
    own = {**_COMMON, **family.all_classes}
    free = [(name, value) for name, values in own.items() for value in values]
    pairs: set[tuple[Class, Class]] = set()
    for cell in cells:
        fixed: dict[str, Any] = {"opset": cell.opset, "type": cell.type, "mode": cell.mode}
        if family.is_impossible(fixed):
            continue
        possible = [each for each in free if not family.is_impossible(fixed | dict([each]))]
        named = [each for each in fixed.items() if each[1] != ""]
        pairs.update(combinations(sorted(named + possible), 2))
    return sorted(
        (a, b)
        for a, b in pairs
        if a[0] != b[0] and not family.is_impossible(dict([a, b])) and not _too_small(dict([a, b]))
    )


def _too_small(pair: Mapping[str, Any]) -> bool:
    """A scalar has one size, one row length, and is not empty."""
    scalar = {"rank": 0, "size": "tiny", "empty": "no", "row length": "odd"}
    return pair.get("rank") == 0 and any(scalar.get(name, v) != v for name, v in pair.items())

"""Which pairs of settings a run has reached. They are measured on the cases, not on the plans."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import combinations
from typing import Any

from reference.case import SOURCES, Case
from reference.cells import Cell
from reference.dtypes import Array
from reference.kit import roles
from reference.registry import OPERATORS
from reference.schema import schema
from reference.traits import Setting
from strategies import profile
from strategies.generic.contents import node_of
from strategies.ops import RECIPES
from strategies.shapes import BANDS, band_of

Value = tuple[str, Setting]


@cache
def _ranges(op: str) -> Mapping[str, tuple[Setting, ...]]:
    """The settings that are covered, a cell's aside, and the values of each."""
    operator, recipe, inputs = OPERATORS[op], RECIPES[op], schema(op).inputs
    own = inputs[operator.typed_by].type_parameter
    # The inputs that share a type have one setting, under the name of the first.
    firsts = {each.type_parameter: each for each in reversed(inputs)}.values()
    others = [
        p for p in firsts if p.name in operator.named(roles.Tensor) and p.type_parameter != own
    ]
    return {
        "rank": tuple(recipe.knobs["rank"]),
        "size": (*BANDS, "long"),
        "empty": ("no", "yes"),
        "row length": ("odd", "even", "multiple of 16"),
        "source": SOURCES if inputs[1:] or inputs[0].is_variadic else SOURCES[:1],
        **{name: role.values for name, role in operator.settings.items()},
        **{f"{each.name} type": each.types for each in others if len(each.types) > 1},
        **{name: options for name, (options, _) in recipe.covers.items()},
    }


def measured(case: Case, output: Array) -> tuple[Value, ...]:
    """The covered settings of a defined single node, sorted by name."""
    first, row = case.tensor(0), output.shape[-1] if output.ndim else 1
    covered = {"opset", "type", "mode", *_ranges(case.op)}
    found = {name: value for name, value in profile.settings(case).items() if name in covered}
    found["size"] = band_of([first.shape, output.shape])
    found["empty"] = "yes" if 0 in (first.size, output.size) else "no"
    found["row length"] = "odd" if row % 2 else "even" if row % 16 or not row else "multiple of 16"
    found["source"] = case.source(1)
    if (covers := RECIPES[case.op].covers) and (node := node_of(case)):
        found |= {name: measure(node) for name, (_, measure) in covers.items()}
    return tuple(sorted(found.items()))


def label(op: str, some: Iterable[Value]) -> str:
    return f"{op}: " + ", ".join(f"{name}={value}" for name, value in some)


def reachable(op: str, cells: Sequence[Cell]) -> list[tuple[Value, Value]]:
    """Every pair that a defined case in one of the operator's `cells` can have."""
    is_impossible = RECIPES[op].is_impossible
    free = [(name, value) for name, values in _ranges(op).items() for value in values]
    pairs: set[tuple[Value, Value]] = set()
    for cell in cells:
        fixed: dict[str, Any] = {"opset": cell.opset, "type": cell.type, "mode": cell.mode}
        if is_impossible(fixed):
            continue
        possible = [each for each in free if not is_impossible(fixed | dict([each]))]
        named = [each for each in fixed.items() if each[1] != ""]
        pairs.update(combinations(sorted(named + possible), 2))
    return sorted(
        (a, b)
        for a, b in pairs
        if a[0] != b[0] and not is_impossible(dict([a, b])) and not _too_small(dict([a, b]))
    )


def _too_small(pair: Mapping[str, Any]) -> bool:
    """A scalar has one size, one row length, and is not empty."""
    scalar = {"rank": 0, "size": "tiny", "empty": "no", "row length": "odd"}
    return pair.get("rank") == 0 and any(scalar.get(name, v) != v for name, v in pair.items())

"""OneHot."""

import numpy as np

from reference.case import MAX_RANK, Case
from reference.dtypes import Array, dtype_of, is_float
from reference.kit.operator import Node, Plain
from reference.kit.roles import Table, saturated
from reference.ops.one_hot import Classes, has_fraction
from reference.schema import schema
from reference.traits import Checklist
from strategies import shapes
from strategies.choices import Choices
from strategies.generic import contents, indices, long_axes, tables
from strategies.plans import Knobs, Plan, ranks_from
from strategies.recipe import Recipe, ruling_out
from strategies.scenario import Scenario
from strategies.values import Filling, placeholder

# Runtimes have kernels for few combinations of the three types, mostly of the usual ones.
_TYPES = dict.fromkeys(schema("OneHot").inputs[0].types, 0.5)
_WEIGHTS = {"int64": 12, "int32": 4, "float32": 5}
KNOBS: Knobs = {
    "rank": ranks_from(1),
    "indices type": {**_WEIGHTS, **_TYPES, **_WEIGHTS},
    "depth type": {**_WEIGHTS, **_TYPES, **_WEIGHTS},
    "strays": {0: 3, 1: 1, 4: 1},
}


def build(plan: Plan, choices: Choices) -> Case:
    lengths = shapes.planned(plan, choices)
    if "shape" in plan.knobs or (len(lengths) == 1 and plan.knobs["kind"] != "unspecified"):
        axis = choices.integer(0, len(lengths))
        lengths.insert(axis, choices.integer(1, 4))
    else:
        axis = len(lengths) - 1 if choices.one_in(3) else choices.integer(0, len(lengths) - 1)
    case = tables.assembled(plan, list(map(Plain, lengths)), choices, axis)
    of_indices, of_depth = (dtype_of(plan.knobs[f"{name} type"]) for name in ("indices", "depth"))
    depth = saturated([lengths[axis]], of_depth).reshape(choices.pick(((), (1,))))
    return case.with_inputs({0: placeholder(of_indices, case.tensor(0).shape), 1: depth})


def fill(plan: Plan, case: Case, index: int, filling: Filling) -> Array:
    data, node = contents.fill(plan, case, index, filling), contents.node_of(case)
    if index or node is None:
        return data
    data = indices.with_strays(Classes(), node, data, filling, plan.knobs.get("strays", 0))
    if is_float(data.dtype) and plan.knobs["kind"] == "unspecified":
        return np.asarray(data + filling.rng(index).choice((0, 0.5, -0.5), data.shape), data.dtype)
    return data


def build_along(plan: Plan, table: Table[Plain], choices: Choices) -> Case:
    """The depth is the table's axis. Indices and depth are int64, which holds any length."""
    rows = [Plain(1), *table.rows] if len(table.rows) == 1 else table.rows
    case = tables.assembled(plan, rows, choices, table.axis + len(rows) - len(table.rows))
    return case.with_inputs({index: case.tensor(index).astype(np.int64) for index in (0, 1)})


def build_with_fractions(plan: Plan, choices: Choices) -> Case:
    """Runtimes have kernels for float32 indices with a depth of either of these types."""
    of_depth = choices.pick(("float32", "float32", "int64"))
    case = build(plan.with_knobs(**{"indices type": "float32", "depth type": of_depth}), choices)
    depth = case.tensor(1)
    return case.with_inputs({1: (depth + choices.pick((0.75, 0.25, 0))).astype(depth.dtype)})


def fill_with_fractions(plan: Plan, case: Case, index: int, filling: Filling) -> Array:
    data = fill(plan, case, index, filling)
    fractions = filling.rng(index).choice((0.25, 0.5, 0.75, -0.25, -0.5, -0.75), data.shape)
    return data if index else np.asarray(data + fractions, data.dtype)


@np.errstate(invalid="ignore")
def traits(node: Node[Plain]) -> Checklist:
    given, depth = node.case.tensor(0).astype(np.float64), node.rows[node.axis].length
    return Checklist(
        structural={
            "an index out of range": ((given < -depth) | (given >= depth)).any(),
            "a fractional index or depth": has_fraction(node),
        },
        notable={"an index of 2^31 - 1 or more": (np.abs(given) >= 2**31 - 1).any()},
        incidental={"a depth of shape [1]": node.case.tensor(1).ndim},
    )


_PLAINEST = Table((Plain(2), Plain(3)), (-1,))
RECIPES = (
    Recipe(
        "OneHot",
        build,
        lambda cell: tables.plain_case(cell, _PLAINEST),
        traits,
        own_knobs=KNOBS,
        scenarios={
            **long_axes.scenarios(build_along),
            "fractions": Scenario(build_with_fractions, fill_with_fractions),
        },
        fill=fill,
        # The output has an axis more than the indices.
        is_impossible=ruling_out({"rank": (0, MAX_RANK)}),
    ),
)

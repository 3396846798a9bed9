"""TopK."""

import numpy as np

from reference.case import Case
from reference.dtypes import Array, is_float
from reference.kit import Node
from reference.ops.top_k import Line
from reference.roles import Table
from reference.traits import Checklist
from strategies import shapes
from strategies.choices import Choices
from strategies.generic import tables
from strategies.plans import Knobs, Plan
from strategies.recipe import Recipe
from strategies.values import Filling

# Runtimes choose a scan, a heap, a partition or a whole sort by k and its share of the axis.
KNOBS: Knobs = {"k": {"one": 2, "few": 3, "some": 3, "all": 2}, "ties": {False: 2, True: 1}}


def build(plan: Plan, choices: Choices) -> Case:
    lengths = shapes.planned(plan, choices) or [1]
    # The longest axis is where the algorithms differ.
    is_any = choices.one_in(3) or 0 in lengths
    axis = choices.integer(0, len(lengths) - 1) if is_any else lengths.index(max(lengths))
    length = lengths[axis]
    low, high = {"one": (1, 1), "few": (2, 5), "some": (1, length), "all": (length, length)}[
        plan.knobs["k"]
    ]
    k = (
        0
        if plan.knobs["kind"] == "unspecified" and choices.one_in(3)
        else choices.integer(low, high)
    )
    rows = [Line(each) for each in lengths]
    rows[axis] = Line(length, min(k, length))
    return tables.assembled(plan, rows, choices, axis)


@np.errstate(invalid="ignore")
def fill(plan: Plan, case: Case, index: int, filling: Filling) -> Array:
    data = tables.fill(plan, case, index, filling)
    if plan.knobs.get("ties") and data.size:
        rng = filling.rng(index)
        data = rng.choice(rng.choice(data.ravel(), 2 + filling.seed % 6), data.shape)
    if is_float(data.dtype) and plan.knobs["kind"] != "unspecified":
        data[np.isnan(data)] = -np.inf if filling.seed % 2 else np.inf
    return np.asarray(data)


@np.errstate(invalid="ignore")
def traits(node: Node[Line]) -> Checklist:
    length, k = node.rows[node.axis]
    lines = np.sort(np.moveaxis(node.data, node.axis, -1))
    return Checklist(
        notable={"equal values on the axis": (lines[..., 1:] == lines[..., :-1]).any()},
        incidental={"k above 1": k > 1, "k below the axis's length": k < length},
    )


_PLAINEST = Table((Line(2), Line(3, 2)), (-1,))
RECIPE = Recipe(
    "TopK",
    build,
    plainest=lambda cell: tables.plain_case(cell, _PLAINEST),
    traits=traits,
    own_knobs=KNOBS,
    fill=fill,
)

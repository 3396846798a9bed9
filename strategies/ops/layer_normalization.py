"""LayerNormalization and RMSNormalization."""

import math

from onnx import TensorProto

from reference.case import Case
from reference.kit.operator import Node, Plain, Span
from reference.kit.roles import Table
from reference.traits import Checklist
from strategies import shapes
from strategies.choices import Choices
from strategies.generic import long_axes, reals, tables, types
from strategies.plans import Knobs, Plan
from strategies.recipe import Recipe, ruling_out

# LayerNormalization may refuse these, since its Mean cannot have them.
_OTHER_STASHES = (TensorProto.DOUBLE, TensorProto.FLOAT16)
KNOBS: Knobs = {
    **reals.LINE_KNOBS,
    "normalized": {"last": 3, "any": 2},
    "weights": {"normalized shape": 8, "same rank": 1, "broadcast": 2},
    "stash_type": {TensorProto.FLOAT: 20, TensorProto.BFLOAT16: 1},
}
# The bits of Scale and B in a Span.
_SCALE, _BIAS = 0b010, 0b100
_BOTH = _SCALE | _BIAS


def build(plan: Plan, choices: Choices) -> Case:
    lengths = shapes.planned(plan, choices) or [1]
    is_last = plan.knobs["normalized"] == "last"
    axis = len(lengths) - 1 if is_last else choices.integer(0, len(lengths) - 1)
    return _along(plan, Table(tuple(map(Plain, lengths)), (axis,)), choices)


def _along(plan: Plan, table: Table[Plain], choices: Choices) -> Case:
    weights, rows, absent = plan.knobs["weights"], [], _BOTH
    for at, (length,) in enumerate(table.rows):
        stretched = _BOTH if at < table.axis else 0
        if weights == "broadcast":
            stretched = choices.pick((stretched, 0, _SCALE, _BIAS, _BOTH))
        absent &= 0 if weights == "same rank" else stretched
        rows.append(Span(length, stretched, absent))
    if plan.knobs["kind"] == "unspecified" and choices.one_in(2):
        stash = choices.pick(_OTHER_STASHES)
        plan = plan.with_knobs(stash_type=stash, Mean="omitted", InvStdDev="omitted")
    return types.assigned(tables.assembled(plan, rows, choices, table.axis), choices, one_in=8)


def traits(node: Node[Span]) -> Checklist:
    shape, axes = node.data.shape[node.axis :], range(node.axis, node.data.ndim)
    is_usual = all(each.shape == shape for _, each in node.case.given()[1:])
    return Checklist(
        structural={"weights that are not of the normalized shape": not is_usual},
        notable={
            "several normalized axes": len(shape) > 1,
            **reals.traits_of_lines(node.data, axes, node.attribute("epsilon")),
        },
        incidental=long_axes.traits(math.prod(shape)),
    )


_PLAINEST = Table((Span(2, _BOTH, _BOTH), Span(3)), (-1,))
_LAYOUTS = {name: long_axes.LAYOUTS[name] for name in ("one line", "last", "first")}
RECIPES = tuple(
    Recipe(
        op,
        build,
        lambda cell: types.assigned(tables.plain_case(cell, _PLAINEST, optional=["B"])),
        traits,
        own_knobs=KNOBS,
        scenarios=long_axes.scenarios(_along, reals.peaks, _LAYOUTS),
        fill=reals.lines,
        is_impossible=ruling_out({"rank": [0], "stash_type": open_stashes}),
    )
    for op, open_stashes in (("LayerNormalization", _OTHER_STASHES), ("RMSNormalization", ()))
)

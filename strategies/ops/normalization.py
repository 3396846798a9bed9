"""The normalizations of images, and LpNormalization."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
from onnx import TensorProto

from reference.case import Case
from reference.dtypes import Array, is_float
from reference.kit.dimensions import Dimensions
from reference.kit.operator import Node, Plain
from reference.traits import Checklist
from strategies.choices import Choices
from strategies.generic import dimensions, long_axes, reals, tables, types, windows
from strategies.plans import Knobs, Plan
from strategies.recipe import Recipe, with_dimensions
from strategies.scenario import Fill
from strategies.values import Filling

_RANKS = {4: 12, 3: 5, 5: 3, 6: 0.5}
_STASHES = {
    TensorProto.FLOAT: 20,
    TensorProto.BFLOAT16: 1,
    TensorProto.FLOAT16: 1,
    TensorProto.DOUBLE: 1,
}
_NO_TRAINING: Knobs = {"running_mean": {"omitted": 1}, "running_var": {"omitted": 1}}
_MEAN, _VARIANCE = 3, 4


def _assembled(plan: Plan, known: Dimensions, choices: Choices) -> Case:
    """The form of a rank below 3 has no image, or no channels either."""
    channels = known.lengths.get("channels", 1)
    lengths = {**known.lengths, "channels": channels}
    if plan.cell.op == "GroupNormalization":
        divisors = [n for n in range(1, min(channels, 64) + 1) if channels % n == 0]
        groups = choices.pick([*divisors, max(channels, 1)])
        lengths |= {"groups": groups, "channels": channels // groups}
    case = dimensions.assembled(plan, replace(known, lengths=lengths), choices)
    return types.assigned(case, choices, one_in=8)


def _build(plan: Plan, choices: Choices) -> Case:
    shape = windows.image_shape(plan, choices)
    if len(shape) > 1 and "shape" not in plan.knobs and 0 < shape[1] < 4 and math.prod(shape) < 512:
        shape[1] *= choices.pick((1, 2, 3, 4))
    return _assembled(plan, dimensions.of_first_input("BatchNormalization", shape), choices)


def _with_a_long(plan: Plan, name: str, length: int, choices: Choices) -> Case:
    return _assembled(
        plan, windows.with_a_long(name, length, choices, "batch", "channels"), choices
    )


def _lines(plan: Plan, case: Case, index: int, filling: Filling) -> Array:
    like = case.tensor(index)
    if plan.knobs["values"] == "whole" and not index:
        return reals.spikes(like, range(2, like.ndim), filling.rng(index))
    return reals.lines(plan, case, index, filling)


def _with_statistics(plan: Plan, case: Case, index: int, filling: Filling) -> Array:
    """The variance is positive, and for tiny values near epsilon."""
    like, rng = case.tensor(index), filling.rng(index)
    if index < _MEAN or plan.knobs["kind"] != "defined" or not is_float(like.dtype):
        return reals.lines(plan, case, index, filling)
    size = 1e-3 if plan.knobs["values"] == "tiny" else 1
    data = rng.normal(0, size, like.shape)
    return np.asarray(data**2 + size**2 / 8 if index == _VARIANCE else data).astype(like.dtype)


def _traits(node: Node[None]) -> Checklist:
    found, data = dimensions.traits(node), node.data
    groups = node.case.attributes.get("num_groups", data.shape[1])
    lines = data.reshape((len(data), groups, -1) if data.size else (0, 0, 0))
    own = reals.traits_of_lines(lines, [2], node.attribute("epsilon"))
    return replace(found, notable={**found.notable, **own})


def _traits_of_lrn(node: Node[None]) -> Checklist:
    found, size = dimensions.traits(node), node.attribute("size")
    own = {"an even size": size % 2 == 0, "a size above 1": size > 1}
    return replace(found, notable={**found.notable, **own})


def _of_images(op: str, fill: Fill, knobs: Knobs) -> Recipe:
    lengths = {"batch": 2, "groups": 1, "channels": 2}
    plainest = partial(dimensions.plain_case, found=Dimensions(lengths, {"image": (2, 3)}, {}))
    return with_dimensions(
        op,
        build=_build,
        plainest=lambda cell: plainest(cell).with_attributes(size=3 if op == "LRN" else None),
        traits=_traits if fill is _lines else _traits_of_lrn if op == "LRN" else dimensions.traits,
        own_knobs={**reals.LINE_KNOBS, "rank": _RANKS, **knobs},
        scenarios=long_axes.of_dimensions(_with_a_long, fill, ("image", "channels", "batch")),
        fill=fill,
        per_cell=32,
    )


def _with_zero_lines(plan: Plan, case: Case, index: int, filling: Filling) -> Array:
    data, axis = reals.lines(plan, case, index, filling), case.attributes.get("axis", -1)
    if filling.seed % 4 == 0 and data.size and -data.ndim <= axis < data.ndim:
        np.moveaxis(data, axis, -1)[(0,) * (data.ndim - 1)] = 0
    return data


@np.errstate(invalid="ignore")
def _traits_of_norms(node: Node[Plain]) -> Checklist:
    has_zeros = (node.data == 0).all(node.axis).any()
    return Checklist(
        notable={"a norm of 0": has_zeros}, incidental=long_axes.traits(node.rows[node.axis].length)
    )


RECIPES = (
    _of_images("InstanceNormalization", _lines, {}),
    _of_images("GroupNormalization", _lines, {"stash_type": _STASHES, "rank": {**_RANKS, 2: 1}}),
    _of_images(
        "BatchNormalization", _with_statistics, {**_NO_TRAINING, "rank": {**_RANKS, 2: 4, 1: 1}}
    ),
    _of_images("LRN", reals.lines, {}),
    Recipe(
        "LpNormalization",
        tables.along_any_axis,
        traits=_traits_of_norms,
        own_knobs=reals.LINE_KNOBS,
        scenarios=long_axes.scenarios(fill=reals.peaks),
        fill=_with_zero_lines,
    ),
)

"""QuantizeLinear, DequantizeLinear and DynamicQuantizeLinear."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from reference.case import Case
from reference.cells import Cell
from reference.dtypes import Array, dtype_of, dtype_of_code, is_float, onnx_code
from reference.kit.operator import Node, Plain, attribute_of
from reference.ops.cast import E8M0, FLOAT6
from reference.schema import schema
from reference.traits import Checklist
from strategies import shapes
from strategies.choices import Choices
from strategies.generic import contents, edits, invalid, long_axes, tables, tensors, types
from strategies.ops.cast import near
from strategies.plans import Knobs, Plan
from strategies.recipe import Recipe, mending, never, ruling_out
from strategies.values import Filling, placeholder, plain

_KNOBS: Knobs = {
    "granularity": {"tensor": 3, "axis": 3, "blocks": 3},
    "scales": {"powers of two": 1, "any": 1},
    "values": {"near the output's": 3, "normal": 2, "any": 2},
    "output_dtype": {"omitted": 3, "given": 1},
}
_QUANTIZE_KNOBS: Knobs = {
    **_KNOBS,
    "y_zero_point": {"omitted": 1, "given": 4},
    "precision": {0: 12, 1: 2, 10: 1, 16: 1},
    "saturate": {1: 2, 0: 1},
}
_SCALE, _ZERO = 1, 2


def _with_parameters(case: Case, *, is_single: bool = False) -> Case:
    """The scale and the zero point get the shape that the attributes call for."""
    x, axis, block = case.tensor(0), attribute_of(case, "axis"), attribute_of(case, "block_size")
    if is_single or not -x.ndim <= axis < x.ndim:
        case, shape = (
            case.with_attributes(block_size=None),
            [1] * (case.tensor(_SCALE).shape == (1,)),
        )
    elif block > 0:
        shape = [-(-n // block) if at == axis % x.ndim else n for at, n in enumerate(x.shape)]
    else:
        shape = [x.shape[axis]]
    given = [(index, array) for index, array in case.given() if index]
    return case.with_inputs({i: tensors.laid_over(x, np.ones(shape, x.dtype)) for i, x in given})


def _build(plan: Plan, choices: Choices) -> Case:
    own, lengths = schema(plan.cell.op, plan.cell.opset), shapes.planned(plan, choices)
    case = types.assigned(
        tables.assembled(plan, list(map(Plain, lengths)), choices), choices, one_in=2
    )
    granularity, axis = plan.knobs["granularity"], shapes.axis_of(choices, lengths or [1])
    granularity = granularity if "axis" in own.attributes else "tensor"
    attributes = {
        "axis": axis - len(lengths) * choices.one_in(3),
        "precision": plan.knobs.get("precision") or None,
    }
    if granularity == "blocks":
        attributes["block_size"] = choices.pick((2, 4, 3, 1, 16, 32, 5, 128))
    outputs = [each for each in own.outputs[0].types if each not in FLOAT6]
    if plan.knobs["output_dtype"] == "given" or case.tensor(_SCALE).dtype == E8M0:
        is_free = case.op == "DequantizeLinear" or case.optional(_ZERO) is None
        dtype = dtype_of(choices.pick(outputs)) if is_free else case.tensor(_ZERO).dtype
        attributes["output_dtype"] = onnx_code(dtype)
    case = case.with_attributes(**{k: v for k, v in attributes.items() if k in own.attributes})
    if granularity == "tensor":
        has_axis = "axis" in own.attributes and not choices.one_in(2)
        case = case if has_axis else case.with_attributes(axis=None)
        case = case.with_inputs(
            {_SCALE: placeholder(case.tensor(_SCALE).dtype, [1] * choices.one_in(6))}
        )
    return _with_parameters(case, is_single=granularity == "tensor")


def _plainest(cell: Cell) -> Case:
    case = Case(cell.op, cell.opset, (plain(dtype_of(cell.type), (2, 3)), np.ones((), np.float32)))
    case = types.assigned(replace(case, sources=("feed", "initializer")))
    return case.with_inputs({_SCALE: np.ones_like(case.tensor(_SCALE))})


@np.errstate(all="ignore")
def _fill(plan: Plan, case: Case, index: int, filling: Filling) -> Array:
    data, rng, kind = (
        contents.fill(plan, case, index, filling),
        filling.rng(index),
        plan.knobs["values"],
    )
    if plan.knobs["kind"] != "defined" and (filling.seed % 2 or plan.knobs["kind"] == "invalid"):
        return data
    if index == _SCALE:
        # Most scales are 1, so that the inputs meet the points where rounding turns.
        powers = rng.choice((0, 0, 0, -1, 1, -3), data.shape)
        is_any = plan.knobs["scales"] == "any"
        scales = 2.0 ** (
            rng.uniform(-8 if kind == "normal" else -1, 1, data.shape) if is_any else powers
        )
        return np.asarray(scales if is_float(data.dtype) else np.ceil(scales * 2)).astype(
            data.dtype
        )
    if index == _ZERO:
        has_none = is_float(data.dtype) or data.dtype == np.int32
        small = rng.integers(0, 2 if has_none else 4, data.shape).astype(data.dtype)
        is_zero = has_none and (data.dtype == np.int32 or filling.seed % 4)
        return np.zeros_like(data) if is_zero else small if has_none or filling.seed % 2 else data
    if case.op == "DequantizeLinear":
        return data
    if kind == "near the output's":
        zero, code = case.optional(_ZERO), case.attributes.get("output_dtype")
        dtype = dtype_of_code(code) if code else np.dtype(np.uint8) if zero is None else zero.dtype
        data = near(dtype, data.shape, filling).astype(data.dtype)
    elif kind == "normal":
        data = np.asarray(rng.normal(0, rng.choice((1, 4, 60)), data.shape)).astype(data.dtype)
    return np.where(np.isnan(data.astype(np.float64)), np.zeros((), data.dtype), data)


def _mend(case: Case) -> Iterator[Case]:
    is_single = case.tensor(_SCALE).shape in ((), (1,)) and not attribute_of(case, "block_size")
    yield _with_parameters(case, is_single=is_single)


def _smaller(case: Case) -> Iterator[Case]:
    if contents.node_of(case):
        yield _with_parameters(case, is_single=True)
        for block in tensors.nearer_zero(attribute_of(case, "block_size")):
            yield case.with_attributes(block_size=block or None)
    yield from (case.with_attributes(**{name: None}) for name in ("output_dtype", "precision"))
    yield from edits.smaller(case)
    yield case.with_inputs({_SCALE: np.ones_like(case.tensor(_SCALE))})
    if (zero := case.optional(_ZERO)) is not None:
        yield case.with_inputs({_ZERO: np.zeros_like(zero)})


def _flawed(case: Case, choices: Choices) -> Case:
    index, array = choices.pick(case.given()[1:])
    longer = placeholder(array.dtype, [n + 2 for n in array.shape] or [2, 2])
    wrong = [case.with_inputs({index: longer}), case.with_attributes(output_dtype=8)]
    return choices.pick([*wrong, *wrong, invalid.flawed(case, choices)])


def _traits(node: Node[Plain]) -> Checklist:
    block, zero = node.attribute("block_size"), node.case.optional(_ZERO)
    return Checklist(
        structural={"blocks": block, "several scales": node.case.tensor(_SCALE).size > 1},
        notable={
            "a last block that is not full": block and node.rows[node.axis].length % block,
            "a zero point other than 0": zero is not None and zero.astype(np.float64).any(),
            "the output_dtype attribute": node.attribute("output_dtype"),
            "the precision attribute": node.case.attributes.get("precision"),
        },
        incidental={"an outer axis of scales": node.axes and node.axis < len(node.rows) - 1},
    )


def _for_a_range(plan: Plan, case: Case, index: int, filling: Filling) -> Array:
    """A range of 255 gives the scale 1, with which ties are exact. Some ranges lack 0."""
    like, rng, kind = case.tensor(0), filling.rng(index), plan.knobs["range"]
    if plan.knobs["kind"] != "defined" or not like.size:
        return contents.fill(plan, case, index, filling)
    if kind == "255":
        least = rng.integers(-510, 1) / 2
        data = np.asarray(least + rng.integers(0, 511, like.shape) / 2)
        data.flat[[0, -1]] = rng.permutation((least, least + 255))
        return data.astype(like.dtype)
    data = np.asarray(rng.normal(0, 10.0 ** rng.integers(-6, 6), like.shape))
    data = {"positive": np.abs(data), "negative": -np.abs(data), "zero": data * 0}.get(kind, data)
    return np.asarray(data).astype(like.dtype)


def _recipe(op: str, knobs: Knobs) -> Recipe:
    recipe = Recipe(
        op,
        _build,
        _plainest,
        _traits,
        own_knobs=knobs,
        fill=_fill,
        flawed=_flawed,
        smaller=_smaller,
        is_impossible=never,
        per_cell=48 if op == "QuantizeLinear" else 16,
    )
    return mending(recipe, _mend)


RECIPES = (
    _recipe("QuantizeLinear", _QUANTIZE_KNOBS),
    _recipe("DequantizeLinear", _KNOBS),
    Recipe(
        "DynamicQuantizeLinear",
        own_knobs={"range": {"any": 5, "255": 3, "positive": 2, "negative": 2, "zero": 1}},
        scenarios=long_axes.scenarios(fill=long_axes.extremes),
        fill=_for_a_range,
        is_impossible=ruling_out({"empty": ["yes"]}),
        per_cell=64,
    ),
)

"""MatMulInteger, ConvInteger, QLinearMatMul and QLinearConv."""

import math
from dataclasses import replace

import numpy as np

from reference.case import Case
from reference.dtypes import Array, integer_range, is_float
from reference.kit.dimensions import Dimensions
from reference.kit.operator import Node
from reference.schema import input_name
from reference.traits import Checklist
from strategies.choices import Choices
from strategies.generic import contents, dimensions, types, windows
from strategies.ops import conv, mat_mul
from strategies.plans import Knobs, Plan
from strategies.values import Filling

_KNOBS: Knobs = {
    # Pairs of products at the ends of a type overflow an instruction that adds them in 16 bits.
    "codes": {"any": 5, "small": 3, "ends": 1},
    "scales": {"any": 1, "powers of two": 1},
    "of the first": {"one": 4, "many": 1},
    "of the second": {"one": 1, "many": 1},
}
# The numbers of the forms of a scale or a zero point.
_SCALAR, _ONE, _VECTOR, _BATCHED = range(4)
# For each operator, the index of each operand with those of its scale and zero point.
_PARAMETERS: dict[str, dict[int, tuple[int, ...]]] = {
    "MatMulInteger": {0: (2,), 1: (3,)},
    "ConvInteger": {0: (2,), 1: (3,)},
    "QLinearMatMul": {0: (1, 2), 3: (4, 5)},
    "QLinearConv": {0: (1, 2), 3: (4, 5)},
}
_USUAL_SCALE, _SMALL_SPREAD = 2.0**-5, 3


def _single(choices: Choices) -> int:
    return _ONE if choices.one_in(5) else _SCALAR


def _of_matrices(plan: Plan, found: Dimensions, choices: Choices) -> Case:
    forms, batches = dict[int, int](), dict[int, tuple[int, ...]]()
    sides = zip(("of the first", "of the second"), ("rows", "columns"), strict=True)
    for number, (knob, name) in enumerate(sides):
        operand, own = list(_PARAMETERS[plan.cell.op].items())[number]
        batch, form = found.batches[number], _single(choices)
        if plan.knobs[knob] == "many" and name in found.lengths:
            form = _BATCHED if batch else _VECTOR
        forms |= dict.fromkeys(own, form)
        batches |= dict.fromkeys((operand, *own), batch)
    case = dimensions.assembled(plan, replace(found, forms=forms, batches=batches), choices)
    return types.assigned(case, choices, one_in=2)


def _of_images(plan: Plan, found: Dimensions, choices: Choices) -> Case:
    first, second = _PARAMETERS[plan.cell.op].values()
    form = _VECTOR if plan.knobs["of the second"] == "many" else _single(choices)
    forms = dict.fromkeys(first, _single(choices)) | dict.fromkeys(second, form)
    case = windows.assembled(plan, replace(found, forms=forms), choices)
    return types.assigned(case, choices, one_in=2)


def _deviation(plan: Plan, case: Case, operand: int) -> float:
    """That of an operand's values less its zero point."""
    is_small = plan.knobs["codes"] == "small" or is_float(case.tensor(operand).dtype)
    return 2 if is_small else 128 if plan.knobs["codes"] == "ends" else 80


def _deviation_of_sums(plan: Plan, case: Case) -> float:
    first, second = _PARAMETERS[case.op]
    shape = case.tensor(second).shape[1:] if "Conv" in case.op else case.tensor(first).shape[-1:]
    return math.sqrt(max(math.prod(shape), 1)) * math.prod(
        _deviation(plan, case, i) for i in (first, second)
    )


def _fill(plan: Plan, case: Case, index: int, filling: Filling) -> Array:
    """The output's scale fits the sums, so that a few outputs saturate and most do not."""
    like, rng, name = case.tensor(index), filling.rng(index), input_name(case.op, index)
    if plan.knobs["kind"] == "invalid":
        return contents.fill(plan, case, index, filling)
    if name.endswith("scale"):
        size = _USUAL_SCALE * (_USUAL_SCALE * max(_deviation_of_sums(plan, case) / 40, 2)) ** (
            name == "y_scale"
        )
        powers = math.log2(size) + rng.uniform(-1, 1, like.shape)
        is_any = plan.knobs["scales"] == "any"
        return np.asarray(2.0 ** (powers if is_any else np.rint(powers))).astype(like.dtype)
    if like.dtype == np.int32:
        return np.asarray(rng.normal(0, _deviation_of_sums(plan, case), like.shape), np.int32)
    if is_float(like.dtype):
        deviation = 2 * (not name.endswith("point") or rng.random() < 0.2)
        return np.asarray(rng.normal(0, deviation, like.shape)).astype(like.dtype)
    (low, high), kind = integer_range(like.dtype), plan.knobs["codes"]
    middle = (low + high + 1) // 2
    # The weights' zero point stays in the middle, so that the sums do not drift.
    is_central = kind == "small" or (name.endswith("point") and name[0] not in "ax")
    if is_central:
        low, high = middle - _SMALL_SPREAD, middle + _SMALL_SPREAD
    elif kind == "ends":
        return np.asarray(rng.choice(np.array([low, high], like.dtype), like.shape))
    return rng.integers(low, high, like.shape, like.dtype, endpoint=True)


def _traits(node: Node[None]) -> Checklist:
    found, case = dimensions.traits(node), node.case
    many = {
        f"several parameters for {input_name(case.op, operand)}": any(
            x.size > 1 for index, x in case.given() if index in own
        )
        for operand, own in _PARAMETERS[case.op].items()
        if operand or "Conv" not in case.op
    }
    return replace(found, structural={**found.structural, **many})


RECIPES = (
    *(
        mat_mul.recipe(
            op,
            _of_matrices,
            _fill,
            traits=_traits,
            own_knobs={**mat_mul.KNOBS, **_KNOBS},
            per_cell=48,
        )
        for op in ("MatMulInteger", "QLinearMatMul")
    ),
    *(
        conv.recipe(
            op,
            _of_images,
            _fill,
            plainest=lambda cell: dimensions.plain_case(cell, conv.PLAINEST),
            traits=_traits,
            own_knobs={**conv.KNOBS, **_KNOBS},
        )
        for op in ("ConvInteger", "QLinearConv")
    ),
)

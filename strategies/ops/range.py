"""Range."""

import contextlib
import math
from collections.abc import Iterator

import numpy as np

from reference.case import Case
from reference.cells import Cell
from reference.dtypes import DType, dtype_of, integer_range, is_integer
from reference.graph.evaluation import evaluate
from reference.kit.operator import Node
from reference.traits import Checklist
from strategies import shapes
from strategies.choices import Choices
from strategies.generic import invalid, tensors
from strategies.plans import Knobs, Plan
from strategies.recipe import Recipe, never

_KNOBS: Knobs = {
    "rank": {0: 1},
    "bounds": {"small": 5, "far": 2, "far apart": 2},
    "direction": {1: 2, -1: 1},
    "last step": {"whole": 1, "partial": 1},
}


def _case(cell: Cell, dtype: DType, *numbers: float) -> Case:
    return Case("Range", cell.opset, tuple(np.array(each, dtype) for each in numbers))


def _build(plan: Plan, choices: Choices) -> Case:
    dtype, bounds, sign = dtype_of(plan.cell.type), plan.knobs["bounds"], plan.knobs["direction"]
    top = integer_range(dtype)[1] if is_integer(dtype) else 2**20
    length = math.prod(shapes.planned(plan.with_knobs(rank=1, empty="no"), choices))
    count = min(length, top // 16)
    steps = (1, 2, 3, 7) if is_integer(dtype) else (1, 2, 0.5, 0.25, 1.5, 0.1, 3.3)
    step, start = choices.pick(steps), choices.integer(-9, 9)
    if bounds == "far":
        start = choices.pick((top - 8 * count, top // 3, -top))
    elif bounds == "far apart":  # Their difference overflows an integer type.
        step, start = max(2 * (top - 9) // (count + 1), 1), -top + choices.integer(0, 9)
    short = step // 2 if is_integer(dtype) else step / 2
    limit = (
        start + count * step - short * (plan.knobs["last step"] == "partial" or step in (0.1, 3.3))
    )
    if plan.knobs["empty"] != "no":
        limit = choices.pick((start, max(start - 3, -top)))
    step *= plan.knobs["kind"] != "unspecified" or not choices.one_in(2)
    return _case(plan.cell, dtype, sign * start, sign * limit, sign * step)


def _smaller(case: Case) -> Iterator[Case]:
    """Fewer steps, shorter ones, or the same from nearer 0."""
    if (output := evaluate(case).output) is None:
        return
    start, limit, step = (array.item() for _, array in case.given())
    options = [(start, start + count * step, step) for count in tensors.lower(output.size)]
    options += [(output[-count].item(), limit, step) for count in tensors.lower(output.size)]
    for first, each in ((0, step), (start, 1 if step > 0 else -1), (0, 1)):
        options.append((first, first + output.size * each, each))
    for numbers in options:
        with contextlib.suppress(OverflowError):
            yield case.with_inputs({i: np.array(x, output.dtype) for i, x in enumerate(numbers)})


def _flawed(case: Case, choices: Choices) -> Case:
    index, array = choices.pick(case.given())
    return choices.pick(
        [case.with_inputs({index: array.repeat(2)}), *invalid.wrong_types(case, choices)]
    )


def _traits(node: Node[None]) -> Checklist:
    start, limit, step = (float(array.sum()) for _, array in node.case.given())
    is_far = is_integer(node.data.dtype) and abs(limit - start) > integer_range(node.data.dtype)[1]
    return Checklist(
        structural={"bounds further apart than the type's greatest value": is_far},
        notable={"a negative delta": step < 0, "an empty output": (limit - start) * step <= 0},
        incidental={"a partial last step": step and (limit - start) % step},
    )


RECIPES = (
    Recipe(
        "Range",
        _build,
        lambda cell: _case(cell, dtype_of(cell.type), 1, 6, 2),
        _traits,
        own_knobs=_KNOBS,
        flawed=_flawed,
        smaller=_smaller,
        is_impossible=never,
    ),
)

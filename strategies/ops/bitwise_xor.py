"""BitwiseXor: building cases, and the cases next to a failure.

Nothing here is particular to xor: `family(op)` serves any integer operator that broadcasts.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from reference.case import MAX_RANK, Case
from reference.cells import Cell
from reference.dtypes import Array, dtype_of, integer_range
from reference.ops.bitwise_xor import broadcast_shape
from reference.traits import Traits, Weight, present
from strategies import shapes
from strategies.choices import Choices
from strategies.generic import tensors as edits
from strategies.recipe import COMMON_KNOBS, Family, Knobs, Plan, Setting
from strategies.values import placeholder, plain, values

KNOBS: Knobs = {
    **COMMON_KNOBS,
    "kind": {"defined": 85, "graph": 10, "invalid": 5},
    "rank": {1: 18, 2: 24, 3: 20, 4: 15, 5: 8, 6: 5, 7: 3, 8: 4, 0: 3},
    "pattern": {"same": 5, "scalar": 2, "row": 3, "column": 3, "some": 4, "outer": 2, "mixed": 4},
    "swapped": {False: 1, True: 1},
    "empty": {"no": 93, "input": 7},
}

# `state ^ (state / 2048)` is one step of a Mersenne twister's tempering, and such generators
# keep a few thousand states: whole blocks and a tail.
_STATE_COUNTS = (4103, 624, 4096)


def plainest(cell: Cell) -> Case:
    dtype = dtype_of(cell.type)
    return Case(cell.op, cell.opset, (plain(dtype, (2, 3)), plain(dtype, (2, 3), 1)))


def build(plan: Plan, choices: Choices) -> Case:
    cell, knobs, rank = plan.cell, plan.knobs, plan.knobs["rank"]
    dtype = dtype_of(cell.type)
    output = shapes.shape(choices, rank, knobs["size"])
    if knobs["aligned"]:
        shapes.align(choices, output)
    if knobs["empty"] != "no" and rank:
        output[choices.integer(0, rank - 1)] = 0
    if knobs["kind"] == "graph":
        if choices.one_in(4):
            output = [choices.pick(_STATE_COUNTS)]
        divisor = choices.pick(((), (), (1,), output[-1:]))
        inputs = (placeholder(dtype, output), placeholder(dtype, divisor))
        return Case(cell.op, cell.opset, inputs, divided=True)

    a, b = (_operand(choices, output, mask) for mask in _masks(choices, knobs["pattern"], rank))
    types = [dtype, dtype]
    if knobs["kind"] == "invalid":
        flaw = choices.pick(("shape", "shape", "mixed", "bool", "float32"))
        if flaw == "shape":
            length = choices.integer(2, 5)
            a, b = [*a[:-1], length], [*b[:-1], choices.pick((length + 1, 2 * length, 0))]
        elif flaw == "mixed":
            types[1] = dtype_of("int64" if cell.type == "int32" else "int32")
        else:
            types = [dtype_of(flaw)] * 2
    if knobs["swapped"]:
        a, b = b, a
    return Case(cell.op, cell.opset, (placeholder(types[0], a), placeholder(types[1], b)))


def _masks(choices: Choices, pattern: str, rank: int) -> tuple[int, int]:
    """For each operand, a bit for each axis that it has in full, the last axis lowest."""
    full = 2**rank - 1
    if pattern in ("same", "scalar"):
        return full, full * (pattern == "same")
    if pattern in ("some", "mixed"):
        second = choices.integer(0, full)
        return full if pattern == "some" else choices.integer(0, full) | (full ^ second), second
    inner = (2 ** choices.integer(1, rank - 1) - 1) & full
    return {"row": (full, inner), "column": (full, full ^ inner)}.get(
        pattern, (full ^ inner, inner)
    )


def _operand(choices: Choices, output: list[int], mask: int) -> list[int]:
    rank = len(output)
    lengths = [n if mask >> (rank - 1 - axis) & 1 else 1 for axis, n in enumerate(output)]
    spare = rank - mask.bit_length()
    return lengths[choices.pick((spare, 0, spare // 2)) if spare else 0 :]


def fill(plan: Plan, case: Case, index: int, rng: np.random.Generator) -> Array:
    like = case.tensor(index)
    if not (case.divided and index == 1):
        return values(like.dtype, like.shape, rng)
    low, high = integer_range(like.dtype)
    usual = 2048 if high > 2048 else 8
    divisors = [n for n in (usual,) * 6 + (1, 2, 3, 7, -2, -usual, 2**33, high) if low <= n <= high]
    return np.asarray(rng.choice(np.array(divisors, like.dtype), like.shape), like.dtype)


def _broadcast_sides(case: Case) -> tuple[bool, bool]:
    a, b = case.tensor(0), case.tensor(1)
    output = broadcast_shape(a.shape, b.shape)
    if output is None or case.divided:
        return False, False
    a_is, b_is = ((1,) * (len(output) - each.ndim) + each.shape != output for each in (a, b))
    return a_is, b_is


def classes(case: Case) -> Mapping[str, Setting]:
    a, b = _broadcast_sides(case)
    return {"broadcast": ("none", "A", "B", "both")[a + 2 * b]}


def is_impossible(pair: Mapping[str, Any]) -> bool:
    needed = {"none": 0, "A": 1, "B": 1, "both": 2}[pair.get("broadcast", "none")]
    return bool(pair.get("rank", MAX_RANK) < needed)


def traits(case: Case) -> Traits:
    a, b = case.tensor(0), case.tensor(1)
    a_is, b_is = _broadcast_sides(case)
    incidental = {
        "A broadcast": a_is,
        "B broadcast": b_is,
        "ranks that differ": a.ndim != b.ndim,
        "a scalar": 0 in (a.ndim, b.ndim),
    }
    structural = {"broadcasting": a_is or b_is, "an empty input": 0 in (a.size, b.size)}
    return present(Weight.STRUCTURAL, structural) | present(Weight.INCIDENTAL, incidental)


def _with_operands(case: Case, operands: list[Array]) -> Case:
    return case.with_inputs(dict(enumerate(operands)))


def _without_axes(case: Case) -> Iterator[Case]:
    operands = [case.tensor(0), case.tensor(1)]
    for back in range(max(each.ndim for each in operands), 0, -1):
        yield _with_operands(
            case, [edits.drop_axis(x, x.ndim - back) if x.ndim >= back else x for x in operands]
        )


def smaller(case: Case) -> Iterator[Case]:
    operands = [case.tensor(0), case.tensor(1)]
    yield from _without_axes(case)
    if any(x.size == 0 for x in operands):
        filled = [[max(length, 1) for length in x.shape] for x in operands]
        yield _with_operands(case, [plain(operands[i].dtype, filled[i], i) for i in (0, 1)])
    if any(x.ndim > 1 for x in operands) and (
        operands[0].shape == operands[1].shape or 1 in [x.size for x in operands]
    ):
        yield _with_operands(case, [x.ravel() for x in operands])
    for back in range(max(each.ndim for each in operands), 0, -1):
        lengths = [x.shape[-back] if x.ndim >= back else 1 for x in operands]
        for piece in edits.cuts(max(lengths)):
            shorter = [
                edits.cut(x, x.ndim - back, piece) if length == max(lengths) else x
                for x, length in zip(operands, lengths, strict=True)
            ]
            yield _with_operands(case, shorter)
    for index, operand in enumerate(operands):
        for axis, length in enumerate(operand.shape):
            if length != 1:
                yield case.with_inputs({index: edits.resize(operand, axis, 1, index)})


def nearby(case: Case) -> Iterator[Case]:
    a, b = case.tensor(0), case.tensor(1)
    output = broadcast_shape(a.shape, b.shape)
    if output is None or case.divided:
        return
    if math.prod(output):
        yield _with_operands(case, [np.broadcast_to(x, output).copy() for x in (a, b)])
    rank = max(len(output), 1)
    yield _with_operands(case, [x.reshape((1,) * (rank - x.ndim) + x.shape) for x in (a, b)])
    yield replace(_with_operands(case, [b, a]), sources=(case.source(1), case.source(0)))


def variations(case: Case) -> Iterator[tuple[str, Case]]:
    operands = [case.tensor(0), case.tensor(1)]
    rank = max(each.ndim for each in operands)
    yield from (("rank", each) for each in _without_axes(case))
    for extra in range(1, MAX_RANK - rank + 1):
        ones = (1,) * extra
        higher = [x.reshape(ones + x.shape) if x.ndim == rank else x for x in operands]
        yield "rank", _with_operands(case, higher)
        yield "rank", _with_operands(case, [x.reshape(x.shape + ones) for x in operands])


def family(op: str) -> Family:
    return Family(
        op,
        KNOBS,
        per_cell=64,
        share=0.15,
        build=build,
        filled=(0, 1),
        fill=fill,
        plainest=plainest,
        classes=classes,
        all_classes={"rank": tuple(range(9)), "broadcast": ("none", "A", "B", "both")},
        is_impossible=is_impossible,
        traits=traits,
        smaller=smaller,
        nearby=nearby,
        settings=lambda case: {},
        variations=variations,
    )


FAMILY = family("BitwiseXor")

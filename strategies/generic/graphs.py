"""The neighbours that optimisers merge with an operator or move across it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from reference.case import Case, Step
from reference.cells import Cell
from reference.dtypes import Array, DType
from reference.schema import schema
from strategies.choices import Choices
from strategies.values import numbered


def window_ops(cell: Cell) -> list[str]:
    return [
        op
        for op in ("MaxPool", "AveragePool", "Conv")
        if cell.type in schema(op, cell.opset).inputs[0].types
    ]


def window_step(choices: Choices, op: str, shape: Sequence[int], dtype: DType) -> Step:
    """A pool or Conv over a tensor of `shape`, whose sums are exact in every float type."""
    sizes = (2, 2, 2, 4, 4, 1) if op == "AveragePool" else (2, 2, 3, 3, 3, 1)
    kernel = [choices.pick([each for each in sizes if each <= length]) for length in shape[2:]]
    if len(kernel) > 2:
        kernel = [min(each, 2) for each in kernel]
    attributes: dict[str, int | list[int]] = {"kernel_shape": kernel}
    own_pads = choices.pick(("omitted", "zero", "zero", "some"))
    if own_pads != "omitted":
        # A window of 2 with one pad still averages a power of two of elements.
        padded = [own_pads == "some" and each == 2 for each in kernel * 2]
        attributes["pads"] = [choices.integer(0, int(each)) for each in padded]
    if choices.one_in(4):
        attributes["strides"] = [choices.integer(1, 2) for _ in kernel]
    if op == "AveragePool" and choices.one_in(2):
        attributes["count_include_pad"] = choices.integer(0, 1)
    if op != "Conv":
        return Step(op, attributes)
    weights = (choices.integer(1, 2), shape[1], *kernel)
    cycle = 1 if dtype.name == "bfloat16" else 3
    numbers = np.arange(np.prod(weights)) % cycle
    return Step(op, attributes, (numbered(dtype, numbers).reshape(weights),))


def between_transposes(case: Case, choices: Choices) -> Case:
    """`case` with the same node input, now the result of a Transpose, and another one after it."""
    data = case.tensor(0)
    first = choices.shuffled(range(data.ndim))
    undo = np.argsort(first).tolist()
    second = choices.shuffled(range(data.ndim)) if choices.one_in(4) else undo
    return replace(
        case.with_inputs({0: data.transpose(undo)}),
        before=(Step("Transpose", {"perm": first}),),
        after=(Step("Transpose", {"perm": second}),),
    )


def has_arithmetic(case: Case) -> bool:
    return any(step.op != "Transpose" for step in (*case.before, *case.after))


def _perm(step: Step, rank: int) -> list[int]:
    return list(step.attributes.get("perm", range(rank)[::-1]))


def with_node_input(case: Case, data: Array) -> Case:
    """Change the first input so that the Transposes before the operator deliver `data`."""
    for step in reversed(case.before):
        data = data.transpose(np.argsort(_perm(step, data.ndim)))
    return case.with_inputs({0: data.copy()})


def without_axis(case: Case, axis: int) -> Case:
    """`case` with its Transposes adjusted to an operator that has lost `axis`."""
    rank = case.tensor(0).ndim

    def dropping(step: Step, source: int) -> Step:
        perm = [each - (each > source) for each in _perm(step, rank) if each != source]
        return Step("Transpose", {"perm": perm})

    before, after, upstream, downstream = list(case.before), list(case.after), axis, axis
    for number, step in reversed(list(enumerate(before))):
        upstream = _perm(step, rank)[upstream]
        before[number] = dropping(step, upstream)
    for number, step in enumerate(after):
        if step.op == "Transpose":
            after[number] = dropping(step, downstream)
            downstream = _perm(step, rank).index(downstream)
    return replace(case, before=tuple(before), after=tuple(after))

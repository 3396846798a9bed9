"""Siblings that merge, what can be computed ahead of time, and branches and functions."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from reference.dtypes import is_float, onnx_code
from strategies import node_vicinity
from strategies.generic.reals import portable
from strategies.graphs.nodes import NUMBERS
from strategies.patterns import parts, rewiring
from strategies.patterns.sketch import ANY, Operand, Sketch, pattern


@pattern("Gather Slice Split Concat", NUMBERS)
def parts_of_one_axis(g: Sketch) -> None:
    """Siblings that cover an axis are a Split, and to join them again does nothing."""
    x = g.fed(*(max(length, 2) for length in g.lengths(1, 2, 3)))
    axis, op = g.axis(x), g.one_of("Gather Gather Slice Split")
    length = g.shape(x)[axis]
    cuts = sorted({0, length, *g.choices.some(range(1, length), 2)})
    if op == "Gather":
        shape, places = g.pick((), (), (1,)), g.pick(range(length), range(-length, 0))
        pieces = [g(op, x, np.full(shape, at, np.int64), axis=axis) for at in places]
    elif op == "Slice":
        pieces = [g(op, x, [start], [end], [axis]) for start, end in pairwise(cuts)]
    else:
        pieces = list(g.node(op, [x, np.diff(cuts)], {"axis": axis}))
    if g.cell.op == "Concat" or op == "Split" or g.choices.one_in(4):
        g("Concat", *pieces, axis=axis if len(g.shape(pieces[0])) == len(g.shape(x)) else 0)


@pattern(ANY, NUMBERS)
def twins(g: Sketch) -> None:
    """Two nodes on one tensor, with equal constants and maybe another attribute."""
    node = g.any_node()
    x = g.leaf(node.tensor(0), "feed")
    varied = (each for _, each in node_vicinity.variations(node) if each.opset == node.opset)
    twin = g.choices.pick([node, *(each for each in varied if each.attributes != node.attributes)])
    first, second = g.add(node, x), g.add(g.pick(node, twin), x)
    if g.tensors[first].ndim:  # An optimiser leaves a node alone whose output is the graph's.
        g("Concat", g("Flatten", first, axis=0), g("Flatten", second, axis=0), axis=1)


@pattern("MatMul Gemm Conv Add Mul")
def products_of_one_tensor(g: Sketch) -> None:
    op = g.one_of("MatMul MatMul Gemm Conv")
    x = parts.image(g) if op == "Conv" else g.data(2)
    first, second = (
        parts.convolution(g, x) if op == "Conv" else parts.product(g, x, op) for _ in range(2)
    )
    if g.shape(first) == g.shape(second):
        g(g.one_of("Add Mul"), first, second)


@pattern("Range Gather Slice", NUMBERS)
def indices_from_a_range(g: Sketch) -> None:
    def scalar(number: int) -> str:
        return g.leaf(np.array(number, dtype), g.pick("initializer", "initializer", "feed"))

    x, dtype = g.fed(*(length + 2 for length in g.lengths(1, 2))), g.pick(np.int64, np.int32)
    axis = g.axis(x)
    length, step = g.shape(x)[axis], g.pick(1, 1, 1, 2, -1)
    ends = sorted(g.choices.integer(g.pick(0, 0, -length), length - 1) for _ in range(2))
    start, limit = ends if step > 0 else ends[::-1]
    indices = g("Range", scalar(start), scalar(limit + np.sign(step)), scalar(step))
    g("Gather", x, indices, axis=axis)


def _length(g: Sketch, x: str, axis: int) -> str:
    """One of a tensor's lengths as a list, in the ways in which exporters write that."""
    op, end = g.one_of("Gather Gather Slice Shape"), axis + 1 or len(g.shape(x))
    if op == "Shape":
        return g(op, x, start=axis, end=end)
    shape = g("Shape", x, start=g.pick(None, None, 0))
    if op == "Slice":
        return g(op, shape, [axis], [end])
    return g("Unsqueeze", g(op, shape, np.array(axis, np.int64)), [0])


@pattern("Shape Gather Slice Unsqueeze Concat Reshape Expand ConstantOfShape", NUMBERS)
def shape_from_lengths(g: Sketch) -> None:
    x, op = g.data(2, 3, 3, 4), g.one_of("Reshape Reshape Reshape Expand ConstantOfShape")
    measured = g.pick(x, g.fed(*g.shape(x)), g.fed(*parts.other_shape(g, g.shape(x))))
    shape = g.shape(measured)
    axes = g.pick(list(range(len(shape))), g.choices.shuffled(range(len(shape))))
    entries: list[Operand] = []
    for axis in axes:
        counted = g.pick(axis, axis, axis - len(shape))
        entries.append([shape[axis]] if g.choices.one_in(3) else _length(g, measured, counted))
    if op == "Reshape":
        kept = g.choices.integer(1, len(entries))
        g(op, x, g("Concat", *entries[:kept], *([[-1]] if entries[kept:] else []), axis=0))
    else:
        g(op, *([g.fed(1)] if op == "Expand" else []), g("Concat", *entries, axis=0))


@pattern("Shape Size Gather Slice Range Cast", NUMBERS)
def values_from_a_shape(g: Sketch) -> None:
    x, op = g.data(2, 3, 4), g.one_of("Gather Gather Slice Range Size Cast")
    shape = g("Shape", x, start=g.pick(None, None, 1, -2), end=g.pick(None, None, None, -1))
    if op == "Gather" and g.choices.one_in(4):
        g(op, g.fed(9), shape)
    elif op == "Gather":
        g(op, shape, np.full(g.pick((), (1,)), g.pick(0, -1, 1)))
    elif op == "Slice":
        g(op, shape, [g.pick(0, 1, -1)], [g.pick(2, -1, 2**63 - 1)], [0], [g.pick(1, 1, 2, -1)])
    elif op == "Range":
        g(op, np.array(0), g("Gather", shape, np.array(-1)), np.array(1))
    else:
        g("Cast", g("Size", x) if op == "Size" else shape, to=onnx_code(g.dtype))


@pattern(ANY, NUMBERS)
def shape_of_a_result(g: Sketch) -> None:
    """Shape inference may answer without running the node."""
    shape = g("Shape", g.add(g.any_node()))
    g("Add", shape, g.leaf(np.ones((), np.int64), "feed"))


@pattern(ANY, NUMBERS)
def node_of_constants(g: Sketch) -> None:
    node = g.any_node()
    y = g.add(replace(node, sources=tuple("initializer" for _ in node.inputs)))
    result = g.tensors[y]
    g("Concat", y, g.leaf(portable(result) if is_float(result.dtype) else result, "feed"), axis=0)


@pattern(ANY, NUMBERS)
def inside_a_branch_or_function(g: Sketch) -> None:
    if g.choices.one_in(2):
        twins.draw(g)
    else:
        g.add(g.any_node())
    g.graph = rewiring.nested(g.graph, g.choices)

"""The graphs of every run: a node, with neighbours that optimisers merge or move across it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from reference.case import Case, Graph, GraphNode, Leaf
from reference.cells import Cell
from reference.dtypes import Array, integer_range
from reference.graph.model import OUTPUT
from reference.graph.structure import RESULT, graph_of
from reference.schema import input_name, schema
from strategies.choices import Choices
from strategies.plans import Plan
from strategies.scenario import Template
from strategies.values import STYLES, Filling, numbered, plain, small_integers, values

WINDOW_OPS = ("MaxPool", "AveragePool", "Conv")


def window_ops(cell: Cell) -> list[str]:
    return [op for op in WINDOW_OPS if cell.type in schema(op, cell.opset).inputs[0].types]


def before_a_window(case: Case, cell: Cell, shape: Sequence[int], choices: Choices) -> Template:
    """`case`, whose output has `shape`, and a pool or Conv with sums exact in every float type."""
    op = choices.pick(window_ops(cell))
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
    leaves = {}
    if op == "Conv":
        weights, dtype = (choices.integer(1, 2), shape[1], *kernel), case.tensor(0).dtype
        numbers = np.arange(np.prod(weights)) % (1 if dtype.name == "bfloat16" else 3)
        leaves["weights"] = Leaf(numbered(dtype, numbers).reshape(weights))
    window = GraphNode(op, (RESULT, *leaves), (OUTPUT,), attributes)

    def around(filled: Case) -> Graph:
        graph = graph_of(filled).with_leaves(leaves)
        return replace(graph, nodes=(*graph.nodes, window), outputs=(OUTPUT,))

    return Template(case, around, _for_a_window)


def _for_a_window(plan: Plan, case: Case, index: int, filling: Filling) -> Array:
    like, rng = case.tensor(index), filling.rng(index)
    # Optimisers merge a node into a window only if it fills with zero.
    if like.ndim == 0 and (STYLES[filling.style] == "plain" or rng.random() < 0.7):
        return np.zeros((), like.dtype)
    return small_integers(like.dtype, like.shape, rng)


def between_transposes(case: Case, choices: Choices) -> Template:
    """`case` with its first operand from a Transpose, and another Transpose after it."""
    axes, data = range(case.tensor(0).ndim), input_name(case.op, 0)
    first = choices.shuffled(axes)
    inverse = np.argsort(first).tolist()
    second = choices.shuffled(axes) if choices.one_in(4) else inverse
    before = GraphNode("Transpose", (data,), ("transposed",), {"perm": first})
    after = GraphNode("Transpose", (RESULT,), (OUTPUT,), {"perm": second})

    def around(filled: Case) -> Graph:
        graph = graph_of(filled)
        (subject,) = graph.nodes
        nodes = (before, replace(subject, inputs=("transposed", *subject.inputs[1:])), after)
        fed = Leaf(filled.tensor(0).transpose(inverse).copy(), filled.source(0))
        return replace(graph.with_leaves({data: fed}), nodes=nodes, outputs=(OUTPUT,), subject=1)

    def fill(plan: Plan, case: Case, index: int, filling: Filling) -> Array:
        """Plain values count up in the tensor that is fed."""
        like = case.tensor(index)
        if index:
            return values(like.dtype, like.shape, filling, index)
        return values(like.dtype, like.transpose(inverse).shape, filling).transpose(first).copy()

    return Template(case, around, fill)


def after_a_division(case: Case) -> Template:
    """`x op d` as `x op (x / d)`, which is how exporters write the shifts of random generators."""

    def around(filled: Case) -> Graph:
        graph = graph_of(filled, OUTPUT)
        (subject,) = graph.nodes
        division = GraphNode("Div", subject.inputs, ("quotient",))
        nodes = (division, replace(subject, inputs=(subject.inputs[0], "quotient")))
        return replace(graph, nodes=nodes, subject=1)

    return Template(case, around, _for_a_division)


def _for_a_division(plan: Plan, case: Case, index: int, filling: Filling) -> Array:
    """The divisors are mostly powers of two, which compilers turn into shifts."""
    like, rng = case.tensor(index), filling.rng(index)
    if index == 0:
        return values(like.dtype, like.shape, filling)
    if STYLES[filling.style] == "plain":
        return plain(like.dtype, like.shape)
    low, high = integer_range(like.dtype)
    powers = [2**shift for shift in range(1, high.bit_length())]
    others = [n for n in (1, 3, 7, 10, high, -2, -3, -powers[-1]) if n >= low]
    options = np.array(powers if rng.random() < 0.7 else others, like.dtype)
    return np.asarray(rng.choice(options, like.shape), like.dtype)

"""Growing a graph by conversions, windows and the arithmetic of shapes, as exporters write them."""

from dataclasses import replace
from typing import Any

import numpy as np

from reference.case import CaseError, Graph, Leaf
from reference.dtypes import Array, dtype_of, onnx_code, type_name
from reference.graph.structure import node_alone
from reference.kit.roles import Integers
from reference.registry import OPERATORS
from reference.schema import schema
from strategies.choices import Choices
from strategies.graphs import wiring
from strategies.graphs.first_pool import tensors_of
from strategies.graphs.nodes import NUMBERS
from strategies.graphs.templates import WINDOW_OPS
from strategies.graphs.wiring import Operand
from strategies.values import numbered

_QUANTIZE, _DEQUANTIZE = "QuantizeLinear", "DequantizeLinear"


def _first_leaf(graph: Graph) -> tuple[str, Leaf]:
    for name in wiring.data_leaves(graph):
        return name, graph.leaves[name]
    raise CaseError("the graph has no data")


def _cast_to(graph: Graph, type_: str) -> Graph:
    return wiring.appended(graph, "Cast", graph.outputs[:1], {"to": onnx_code(dtype_of(type_))})


def _any_number(choices: Choices) -> str:
    return choices.pick(NUMBERS[:5] * 2 + NUMBERS[:-1])


def cast_after(graph: Graph, choices: Choices) -> Graph:
    return _cast_to(graph, _any_number(choices))


def cast_around(graph: Graph, choices: Choices) -> Graph:
    """A Cast before, and mostly one back to that type after."""
    (name, (array, source)), type_ = _first_leaf(graph), _any_number(choices)
    if type_name(array.dtype) not in (*NUMBERS, "bool"):
        raise CaseError("only numbers are cast")
    with np.errstate(all="ignore"):
        other = (np.abs(array) if type_.startswith("u") else array).astype(dtype_of(type_))
    to = {"to": onnx_code(array.dtype)}
    graph = wiring.computed(graph, name, "Cast", [Leaf(np.asarray(other), source)], to)
    return graph if choices.one_in(3) else _cast_to(graph, type_)


def _steps(like: Array, type_: str, choices: Choices) -> tuple[list[Operand], dict[str, Any]]:
    """A scale and a zero point with room for small integers, and the attributes that they need."""
    attributes, shape = {}, list[int]()
    if like.ndim and choices.one_in(4):
        attributes["axis"] = choices.integer(-like.ndim, like.ndim - 1)
        shape = [like.shape[attributes["axis"]]]
    scales = np.resize(choices.shuffled((1, 0.5, 0.25))[: len(shape) * 2 + 1], shape)
    zero = choices.pick((128, 100, 0) if type_ == "uint8" else (0, 0, -8, 5))
    leaves: list[Operand] = [Leaf(scales.astype(np.float32)), Leaf(np.full(shape, zero, type_))]
    return leaves[: 1 if zero == 0 and type_ == "uint8" else 2], attributes


def quantized(graph: Graph, choices: Choices) -> Graph:
    """Nodes on floats between DequantizeLinear and QuantizeLinear, or on bytes the other way."""
    name, (array, source) = _first_leaf(graph)
    own = type_name(array.dtype)
    if own not in ("float32", "uint8", "int8"):
        raise CaseError(f"{own} is not quantized")
    stored = choices.pick(("uint8", "int8")) if own == "float32" else own
    first, last = (_DEQUANTIZE, _QUANTIZE) if own == "float32" else (_QUANTIZE, _DEQUANTIZE)
    steps, attributes = _steps(array, stored, choices)
    sides = choices.pick(("both", "both", "both", "before", "after"))
    if sides != "after":
        # The opposite conversion is a neighbour too, or else it only makes the new leaf.
        graph, leaf = wiring.with_leaf(graph, Leaf(array, source))
        graph, (other,) = wiring.inserted(graph, 0, last, [leaf, *steps], attributes)
        shared = graph.nodes[0].inputs[1:]
        if not choices.one_in(3):
            graph, other = wiring.with_leaf(graph, Leaf(tensors_of(graph)[other], source))
        graph, (back,) = wiring.inserted(graph, 1, first, [other, *shared], attributes)
        graph = wiring.pruned(wiring.redirected(graph, {name: back}))
    if sides != "before":
        if choices.one_in(3):
            steps, attributes = _steps(tensors_of(graph)[graph.outputs[0]], stored, choices)
        graph = wiring.appended(graph, last, [graph.outputs[0], *steps], attributes)
        if choices.one_in(3):
            operands = [graph.outputs[0], *graph.nodes[-1].inputs[1:]]
            graph = wiring.appended(graph, first, operands, attributes)
    return graph


def windowed(graph: Graph, choices: Choices) -> Graph:
    """A pool or Conv at the end, after a Cast if it does not take the type."""
    op = choices.pick(WINDOW_OPS)
    found = schema(op, graph.opset)
    if type_name(tensors_of(graph)[graph.outputs[0]].dtype) not in found.inputs[0].types:
        graph = _cast_to(graph, "float32")
    tensor = tensors_of(graph)[graph.outputs[0]]
    if not 3 <= tensor.ndim <= 5 or not tensor.size:
        raise CaseError("a window needs an image")
    lengths = tensor.shape[2:]
    kernel = [choices.pick([n for n in (2, 2, 3, 3, 1) if n <= length]) for length in lengths]
    attributes: dict[str, Any] = (
        {} if op == "Conv" and choices.one_in(2) else {"kernel_shape": kernel}
    )
    padding = choices.pick(("omitted", "zero", "zero", "some", "VALID", "SAME_UPPER", "SAME_LOWER"))
    if padding in ("zero", "some"):
        attributes["pads"] = [choices.integer(0, (n - 1) * (padding == "some")) for n in kernel * 2]
    elif padding != "omitted":
        attributes["auto_pad"] = padding
    is_ceil = op != "Conv" and choices.one_in(3)
    if is_ceil or choices.one_in(3):
        attributes["strides"] = [choices.pick((2, 2, 1, 3)) for _ in kernel]
    if is_ceil:
        attributes["ceil_mode"] = 1
    if "dilations" in found.attributes and choices.one_in(4):
        room = [2 * n - 1 <= length for n, length in zip(kernel, lengths, strict=True)]
        attributes["dilations"] = [1 + (fits and not choices.one_in(4)) for fits in room]
    if op == "AveragePool" and choices.one_in(2):
        attributes["count_include_pad"] = choices.integer(0, 1)
    operands: list[Operand] = [graph.outputs[0]]
    if op == "Conv":
        shape = (choices.integer(1, 2), tensor.shape[1], *kernel)
        operands.append(Leaf(numbered(tensor.dtype, np.arange(np.prod(shape)) % 3).reshape(shape)))
        if choices.one_in(3):
            operands.append(Leaf(numbered(tensor.dtype, np.arange(shape[0]))))
    return wiring.appended(graph, op, operands, attributes)


def _integers(numbers: Any) -> Leaf:
    return Leaf(np.array(numbers, np.int64))


def measured(graph: Graph, choices: Choices) -> Graph:
    """One of the subject's parameters is computed from the shape of its data.

    A subject without any is followed by a Reshape that has one.
    """
    at, tensors = graph.subject, tensors_of(graph)
    node = graph.nodes[at]
    lists = OPERATORS[node.op].inputs(node_alone(graph, node, tensors), Integers)
    places = [index for index, _, array in lists if array.size and array.ndim < 2]
    if not places:
        shape = tensors[graph.outputs[0]].shape
        target = choices.pick((shape, shape[::-1], (*shape[:1], -1), (1, *shape)))
        graph = wiring.appended(graph, "Reshape", [graph.outputs[0], _integers(target)], {})
        at, places, tensors = len(graph.nodes) - 1, [1], tensors_of(graph)
    data, place = graph.nodes[at].inputs[0], choices.pick(places)
    wanted, lengths = tensors[graph.nodes[at].inputs[place]], tensors[data].shape
    if not lengths or not wanted.size:
        raise CaseError("there is nothing to compute")

    def add(op: str, *operands: Operand, **attributes: Any) -> str:
        nonlocal graph, at
        graph, (name,) = wiring.inserted(graph, at, op, operands, attributes)
        at += 1
        return name

    def shifted(name: str, value: Array, goal: Array) -> str:
        if np.array_equal(value, goal):
            return name
        op, number = choices.pick((("Add", goal - value), ("Sub", value - goal)))
        return add(op, name, _integers(number))

    # Exporters mostly use a length as it is.
    entries, rank = wanted.ravel().tolist(), len(lengths)
    axes = [lengths.index(n) if n in lengths else choices.integer(0, rank - 1) for n in entries]
    picked, goal = np.take(lengths, axes), wanted.astype(np.int64)
    if wanted.ndim == 0 or choices.one_in(2):
        name = add("Gather", add("Shape", data), _integers(np.reshape(axes, wanted.shape)))
        name = shifted(name, picked.reshape(wanted.shape), goal)
    else:
        one = choices.integer(0, len(entries) - 1)
        axis = axes[one] - rank * choices.one_in(3)
        if choices.one_in(2):
            name = add(
                "Unsqueeze", add("Gather", add("Shape", data), _integers(axis)), _integers([0])
            )
        else:
            name = add("Shape", data, start=axis, end=axes[one] + 1)
        name = shifted(name, picked[one, None], goal[one, None])
        head, tail = ([_integers(x)] if x else [] for x in (entries[:one], entries[one + 1 :]))
        name = add("Concat", *head, name, *tail, axis=0) if head or tail else name
    if wanted.dtype != np.int64:
        name = add("Cast", name, to=onnx_code(wanted.dtype))
    graph = wiring.pruned(wiring.with_input(graph, at, place, name))
    return replace(graph, symbolic=choices.one_in(2))

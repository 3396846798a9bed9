"""Graphs that differ from a pattern in a constant, an attribute, an operator or a shape.

A rewrite goes wrong where it forgets to check one of those. Each edit gives a graph that may not be
defined, or raises CaseError.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from reference.case import CaseError, Graph, GraphNode, Leaf, Source
from reference.dtypes import Array, float_info, identical, is_float
from reference.kit import roles
from reference.registry import OPERATORS, REGISTRATIONS
from reference.schema import exists, schema
from strategies.choices import Choices
from strategies.graphs.nodes import NUMBERS
from strategies.graphs.wiring import tensors_of
from strategies.patterns.sketch import POOL

T = TypeVar("T")


def any_of(options: Sequence[T], choices: Choices) -> T:
    if not options:
        raise CaseError("the graph has nothing to change in this way")
    return choices.pick(options)


def any_leaf(graph: Graph, choices: Choices, *, is_fed: bool) -> tuple[str, Array]:
    """One of numbers. Patterns say most by their single constants, so those are likelier."""
    options = []
    for name, (array, source) in graph.leaves.items():
        if (source == "feed") == is_fed and array.size and array.dtype.name in NUMBERS:
            options += [(name, array)] * (2 if array.size == 1 and not is_fed else 1)
    return any_of(options, choices)


def _wide(array: Array) -> Array:
    return array.astype(np.float64 if is_float(array.dtype) else np.int64)


def _with(graph: Graph, names: Sequence[str], values: Array) -> Graph:
    leaves = {name: graph.leaves[name] for name in names}
    return graph.with_leaves(
        {
            name: Leaf(np.array(values).astype(x.dtype), source)
            for name, (x, source) in leaves.items()
        }
    )


def _another_number(number: Any, choices: Choices) -> Any:
    """A rewrite that compares floats loosely lets the last of these by."""
    near = [number / 2, number * 1.04 + 0.004] if isinstance(number, float) else []
    other = choices.pick([number + 1, number - 1, -number, 2 * number, 0, 1, -1, *near])
    return other if near else max(min(other, 2**63 - 1), -(2**63))


def another_constant(graph: Graph, choices: Choices) -> Graph:
    """Its equals may change with it, since a rewrite often checks only that they agree."""
    name, array = any_leaf(graph, choices, is_fed=False)
    numbers = _wide(array).ravel().tolist()
    if len(numbers) > 1 and choices.one_in(3):
        numbers = choices.shuffled(numbers)
    else:
        at = choices.integer(0, len(numbers) - 1)
        numbers[at] = _another_number(numbers[at], choices)
    equals = [each for each, leaf in graph.leaves.items() if identical(leaf.array, array)]
    return _with(graph, equals if choices.one_in(2) else [name], np.reshape(numbers, array.shape))


def another_attribute(graph: Graph, choices: Choices) -> Graph:
    """The same holds for the other nodes that have the attribute with that value."""
    options = []
    for node in graph.nodes:
        for name in sorted(schema(node.op, graph.opset).attributes):
            options += [(node, name)] * (2 if name in ("axis", "perm") else 1)
    node, name = any_of(options, choices)
    value = _another_value(graph, node, name, choices)
    is_for_all = name in node.attributes and choices.one_in(3)

    def changed(each: GraphNode) -> GraphNode:
        if each is node or (is_for_all and each.attributes.get(name) == node.attributes[name]):
            given = {**each.attributes, name: value}
            return replace(each, attributes={k: v for k, v in given.items() if v is not None})
        return each

    return replace(graph, nodes=tuple(map(changed, graph.nodes)))


def _another_value(graph: Graph, node: GraphNode, name: str, choices: Choices) -> Any:
    """None omits the attribute."""
    role, rank = OPERATORS[node.op].roles.get(name), tensors_of(graph)[node.inputs[0]].ndim
    value = node.attributes.get(name, schema(node.op).attributes[name].default)
    if isinstance(role, roles.Mode):
        return choices.pick(list(role.at(graph.opset).values()))
    if isinstance(role, roles.Option | roles.Number):
        values = role.values if isinstance(role, roles.Option) else role.usual
        return any_of([each for each in values if each != value], choices)
    if name == "axis":
        return choices.integer(-rank, rank - 1)
    if name == "perm":
        return choices.pick([choices.shuffled(range(rank))] * 3 + [list(range(rank)), None])
    if isinstance(value, int):
        return _another_number(value, choices)
    # An omitted list of a window has a 1 for each of its axes, and `pads` has two zeros.
    omitted = ([0, 0] if name == "pads" else [1]) * (rank - 2)
    entries = list(value) if isinstance(value, list) else omitted
    entries[any_of(range(len(entries)), choices)] += choices.pick((1, 1, -1))
    return entries


def _kin(op: str) -> tuple[str, int]:
    return REGISTRATIONS["Mul" if op == "Div" else op].module, len(schema(op).inputs)


def another_operator(graph: Graph, choices: Choices) -> Graph:
    """A relative, such as Sub for Add or ReduceSum for ReduceMean."""
    at = choices.integer(0, len(graph.nodes) - 1)
    node, own = graph.nodes[at], _kin(graph.nodes[at].op)
    relatives = [op for op in POOL if op != node.op and _kin(op) == own and exists(op, graph.opset)]
    op = any_of(relatives, choices)
    known = {name: x for name, x in node.attributes.items() if name in schema(op).attributes}
    return graph.with_node(at, replace(node, op=op, attributes=known))


def constant_of_another_shape(graph: Graph, choices: Choices) -> Graph:
    """It adds an axis, lies along another one, or varies where it did not."""
    name, array = any_leaf(graph, choices, is_fed=False)
    operands = (x for node in graph.readers(name) for x in node.inputs if x and x != name)
    shapes = [list(tensors_of(graph)[each].shape) for each in operands]
    other = max(shapes, key=len, default=[])
    own, varied = list(array.shape), [choices.pick((length, 1)) for length in other]
    missing = [1] * (len(other) - len(own))
    wider = [[1, *missing, *own], [1, *missing, *own], [*missing, *own], [2, *varied]]
    moved = [[*own, 1], [array.size], choices.shuffled([*missing, *own])]
    shape = choices.pick([*wider, *moved, other, other[-1:], varied, []])
    values = np.resize(_wide(array), shape)
    if not choices.one_in(3):
        values.flat[array.size :] += 1
    return _with(graph, [name], values)


def data_of_another_shape(graph: Graph, choices: Choices) -> Graph:
    """It gets or loses an axis, or has one of length 1. So may all feeds of its shape."""
    name, array = any_leaf(graph, choices, is_fed=not choices.one_in(3))
    shape, single = list(array.shape), list(array.shape)
    single[choices.pick((-1, 0, any_of(range(array.ndim), choices)))] = 1
    batch = choices.pick((1, 2, shape[0]))
    other = choices.pick(([batch, *shape], shape[1:], shape[:-1], single, single))
    is_for_all = choices.one_in(2)
    for each, (own, source) in graph.leaves.items():
        if each == name or (is_for_all and source == "feed" and own.shape == array.shape):
            graph = _with(graph, [each], np.resize(own, other))
    return graph


def other_values(graph: Graph, choices: Choices) -> Graph:
    """Identities may hold only for positive, ordinary or finite numbers."""
    name, array = any_leaf(graph, choices, is_fed=True)
    values, special = _wide(array), _wide(array)
    odd = [0.0]
    if is_float(array.dtype):
        odd += [np.nan, np.inf, -np.inf, float(float_info(array.dtype).max)]
    special.flat[choices.integer(0, array.size - 1)] = choices.pick(odd)
    scaled = [values * factor for factor in (20, 20_000)]
    options = [special, special, *scaled, np.abs(values), -np.abs(values), values / 64]
    return _with(graph, [name], choices.pick(options))


def another_source(graph: Graph, choices: Choices) -> Graph:
    """A feed in place of a constant, or the reverse."""
    name, array = any_leaf(graph, choices, is_fed=choices.one_in(4))
    other: Source = "initializer" if graph.leaves[name].source == "feed" else "feed"
    return graph.with_leaves({name: Leaf(array, other)})

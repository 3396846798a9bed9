"""Graphs that differ from a pattern in one thing, which a rewrite may forget to check.

Each edit gives a graph that may not be defined, or raises CaseError.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from reference.case import Branch, Call, CaseError, Graph, GraphNode, Leaf, Source
from reference.dtypes import Array, float_info, is_float, is_integer
from reference.kit import roles
from reference.registry import OPERATORS, REGISTRATIONS
from reference.schema import exists, schema
from strategies.choices import Choices
from strategies.graphs import wiring
from strategies.graphs.nodes import NUMBERS
from strategies.graphs.wiring import tensors_of

T = TypeVar("T")
Edit = Callable[[Graph, Choices], Graph]


def _any(options: Sequence[T], choices: Choices) -> T:
    if not options:
        raise CaseError("the graph has nothing to change in this way")
    return choices.pick(options)


def _leaf(graph: Graph, choices: Choices, *, is_fed: bool) -> tuple[str, Array]:
    """One of numbers. Patterns say most by their single constants, so those are likelier."""
    leaves = (
        (name, x) for name, (x, source) in graph.leaves.items() if (source == "feed") == is_fed
    )
    numbers = [(name, x) for name, x in leaves if x.size and x.dtype.name in NUMBERS]
    return _any(numbers + [each for each in numbers if each[1].size == 1 and not is_fed], choices)


def _with(graph: Graph, name: str, values: Array) -> Graph:
    old = graph.leaves[name]
    return graph.with_leaves({name: old._replace(array=np.array(values).astype(old.array.dtype))})


def _another_number(number: Any, choices: Choices) -> Any:
    """A rewrite that compares floats loosely lets the last of these by."""
    near = [number / 2, number * 1.04 + 0.004] if isinstance(number, float) else []
    return choices.pick([number + 1, number - 1, -number, 2 * number, 0, 1, -1, *near])


def another_constant(graph: Graph, choices: Choices) -> Graph:
    name, array = _leaf(graph, choices, is_fed=False)
    numbers = array.astype(np.float64 if is_float(array.dtype) else np.int64).ravel().tolist()
    if len(numbers) > 1 and choices.one_in(3):
        numbers = choices.shuffled(numbers)
    else:
        at = choices.integer(0, len(numbers) - 1)
        numbers[at] = max(min(_another_number(numbers[at], choices), 2**63 - 1), -(2**63))
    return _with(graph, name, np.reshape(numbers, array.shape))


def another_attribute(graph: Graph, choices: Choices) -> Graph:
    every = (
        (at, node, schema(node.op, graph.opset).attributes) for at, node in enumerate(graph.nodes)
    )
    options = [(at, node, name) for at, node, names in every for name in sorted(names)]
    at, node, name = _any(options + [each for each in options if "ax" in each[2]], choices)
    role = OPERATORS[node.op].roles.get(name)
    value = node.attributes.get(name, schema(node.op).attributes[name].default)
    if isinstance(role, roles.Mode):
        value = choices.pick(list(role.at(graph.opset).values()))
    elif isinstance(role, roles.Option | roles.Number):
        values = role.values if isinstance(role, roles.Option) else role.usual
        value = _any([each for each in values if each != value], choices)
    elif isinstance(value, int):
        rank = tensors_of(graph)[node.inputs[0]].ndim
        value = (
            choices.integer(-rank, rank - 1) if name == "axis" else _another_number(value, choices)
        )
    elif name == "perm" and value:
        value = choices.pick([choices.shuffled(value)] * 3 + [sorted(value), None])
    else:
        value = _another_list(value, node.attributes.get("kernel_shape", ()), name, choices)
    attributes = {k: v for k, v in {**node.attributes, name: value}.items() if v is not None}
    return graph.with_node(at, replace(node, attributes=attributes))


def _another_list(value: Any, kernel: Sequence[int], name: str, choices: Choices) -> list[int]:
    """An omitted list of a window has an entry for each of its axes, and `pads` has two."""
    entries = list(
        value
        if isinstance(value, list)
        else [0, 0] * len(kernel)
        if name == "pads"
        else [1] * len(kernel)
    )
    at = _any(range(len(entries)), choices)
    entries[at] += choices.pick((1, 1, -1))
    return entries


def another_operator(graph: Graph, choices: Choices) -> Graph:
    """A relative, such as Sub for Add or ReduceSum for ReduceMean."""

    def relatives(op: str) -> list[str]:
        module = REGISTRATIONS["Mul" if op == "Div" else op].module
        own = [
            each.op for each in REGISTRATIONS.values() if each.module == module and each.pool <= 2
        ]
        own += ["Div"] if "Mul" in own else []
        return [
            x
            for x in own
            if exists(x, graph.opset) and len(schema(x).inputs) == len(schema(op).inputs)
        ]

    at = choices.integer(0, len(graph.nodes) - 1)
    node = graph.nodes[at]
    op = _any([each for each in relatives(node.op) if each != node.op], choices)
    known = {name: x for name, x in node.attributes.items() if name in schema(op).attributes}
    return graph.with_node(at, replace(node, op=op, attributes=known))


def operands_swapped(graph: Graph, choices: Choices) -> Graph:
    at = _any([at for at, node in enumerate(graph.nodes) if len({*node.inputs}) > 1], choices)
    inputs = graph.nodes[at].inputs
    first, second = choices.shuffled(range(len(inputs)))[:2]
    graph = wiring.with_input(graph, at, first, inputs[second])
    return wiring.with_input(graph, at, second, inputs[first])


def constant_of_another_shape(graph: Graph, choices: Choices) -> Graph:
    """It adds an axis, lies along another one, or varies where it did not."""
    name, array = _leaf(graph, choices, is_fed=False)
    others = (x for node in graph.readers(name) for x in node.inputs if x and x != name)
    other = max((tensors_of(graph)[x].shape for x in others), key=len, default=())
    ones = [1] * choices.integer(1, max(len(other) - array.ndim + 1, 1))
    varied = [choices.pick((length, 1)) for length in other]
    shapes = [[*ones, *array.shape]] * 2 + [[*array.shape, 1], array.shape[:-1], [], other, varied]
    shape = choices.pick([*shapes, other[-1:], [2, *varied]])
    values = np.resize(array, shape).astype(np.float64 if is_float(array.dtype) else np.int64)
    if values.size > array.size and not choices.one_in(3):
        values.flat[array.size :] += 1
    return _with(graph, name, values)


def data_of_another_shape(graph: Graph, choices: Choices) -> Graph:
    """One or all of the feeds get or lose an axis, or have one of length 1, which may broadcast."""
    name, array = _leaf(graph, choices, is_fed=choices.pick((True, True, False)))
    at, shape = (
        choices.pick((-1, 0, choices.integer(-array.ndim, array.ndim - 1))),
        list(array.shape),
    )
    if not shape:
        raise CaseError("a scalar has no axes")
    single = [1 if axis == at % len(shape) else length for axis, length in enumerate(shape)]
    other = choices.pick(
        ([choices.pick((1, 2, shape[0])), *shape], shape[1:], shape[:-1], single, single)
    )
    alike = [
        x
        for x, leaf in graph.leaves.items()
        if leaf.source == "feed" and leaf.array.shape == array.shape
    ]
    for each in dict.fromkeys([name, *alike]) if choices.one_in(2) else [name]:
        graph = _with(graph, each, np.resize(graph.leaves[each].array.ravel()[::-1], other))
    return graph


def other_values(graph: Graph, choices: Choices) -> Graph:
    """Identities may hold only for positive, ordinary or finite numbers."""
    name, array = _leaf(graph, choices, is_fed=True)
    values = array.astype(np.float64)
    special = values.copy()
    specials = (
        [0, np.nan, np.inf, -np.inf, float(float_info(array.dtype).max)]
        if is_float(array.dtype)
        else [0]
    )
    special.flat[choices.integer(0, array.size - 1)] = choices.pick(specials)
    options = [
        special,
        special,
        values * 20,
        np.abs(values),
        -np.abs(values),
        values / 64,
        values * 2e4,
    ]
    chosen = choices.pick(options)
    return _with(graph, name, chosen.astype(np.int64) if is_integer(array.dtype) else chosen)


def another_source(graph: Graph, choices: Choices) -> Graph:
    """A feed in place of a constant, or the reverse."""
    name, _ = _leaf(graph, choices, is_fed=choices.one_in(4))
    array, source = graph.leaves[name]
    other: Source = "initializer" if source == "feed" else "feed"
    return graph.with_leaves({name: Leaf(array, other)})


def _uses(graph: Graph) -> list[tuple[int, int, str]]:
    return [
        (at, place, x)
        for at, node in enumerate(graph.nodes)
        for place, x in enumerate(node.inputs)
        if x
    ]


def not_shared(graph: Graph, choices: Choices) -> Graph:
    """One reader of a shared tensor gets another of the same shape."""
    read = [name for _, _, name in _uses(graph)]
    at, place, name = _any([use for use in _uses(graph) if read.count(use[2]) > 1], choices)
    source = graph.leaves[name].source if name in graph.leaves else "feed"
    array = tensors_of(graph)[name]
    if array.dtype.name not in NUMBERS:
        raise CaseError("only numbers are changed")
    graph, own = wiring.with_leaf(graph, Leaf(np.asarray(np.flip(array) + 1, array.dtype), source))
    return wiring.with_input(graph, at, place, own)


def shared(graph: Graph, choices: Choices) -> Graph:
    """A node reads an earlier tensor of the same shape in place of its own."""
    tensors, (at, place, name) = tensors_of(graph), choices.pick(_uses(graph))
    earlier = [*graph.leaves, *(x for node in graph.nodes[:at] for x in node.results)]
    kind = tensors[name].shape, tensors[name].dtype
    alike = [x for x in earlier if x != name and (tensors[x].shape, tensors[x].dtype) == kind]
    return wiring.pruned(wiring.with_input(graph, at, place, _any(alike, choices)))


def needed_elsewhere(graph: Graph, choices: Choices) -> Graph:
    """An inner tensor is an output too, or a further node reads it or a constant."""
    inner = [name for _, _, name in _uses(graph) if name not in graph.leaves]
    if choices.one_in(2):
        return replace(graph, outputs=tuple(dict.fromkeys([*graph.outputs, _any(inner, choices)])))
    name = _any(inner, choices) if choices.one_in(2) else _leaf(graph, choices, is_fed=False)[0]
    array = tensors_of(graph)[name]
    wider = wiring.appended(graph, "Add", [name, Leaf(np.ones((), array.dtype), "feed")], {})
    return replace(wider, outputs=(*graph.outputs, wider.outputs[0]))


def node_in_between(graph: Graph, choices: Choices) -> Graph:
    """It may hide a constant, stop a match, or be removed just before the rewrite."""
    at, place, name = choices.pick(_uses(graph))
    graph, (own,) = wiring.inserted(
        graph, at, choices.pick(("Identity", "Identity", "Neg")), [name], {}
    )
    return wiring.with_input(graph, at + 1, place, own)


def followed(graph: Graph, choices: Choices) -> Graph:
    """Many rewrites leave a node alone whose output is the graph's."""
    for name in graph.outputs:
        dtype = tensors_of(graph)[name].dtype
        if dtype.kind in "ub":
            graph = wiring.appended(graph, "Concat", [name, name], {"axis": 0})
        else:
            graph = wiring.appended(graph, "Neg", [name], {})
    return graph


def nested(graph: Graph, choices: Choices) -> Graph:
    """Some of its nodes are in a branch or a function, or each is in one of its own."""
    start, end = sorted(
        choices.pick((at, choices.integer(0, len(graph.nodes) - 1)))
        for at in (0, len(graph.nodes) - 1)
    )
    call = Call(0, choices.pick(("inside", "passed", "default")))
    branch = Branch(0, choices.one_in(2), is_fed=choices.one_in(2))
    block, are_apart = call if choices.one_in(2) else branch, choices.one_in(2)

    def placed(at: int, node: GraphNode) -> GraphNode:
        own = replace(block, number=at if are_apart else 0)
        return replace(node, block=own) if start <= at <= end else node

    return replace(graph, nodes=tuple(placed(*each) for each in enumerate(graph.nodes)))


WEIGHTS: dict[Edit, float] = {
    another_constant: 5,
    another_attribute: 4,
    constant_of_another_shape: 4,
    data_of_another_shape: 4,
    needed_elsewhere: 3,
    operands_swapped: 2,
    not_shared: 2,
    other_values: 2,
    another_source: 1.5,
    another_operator: 1.5,
    node_in_between: 1.5,
    shared: 1,
}

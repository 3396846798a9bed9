"""Growing a graph by the operators of its subject's pool, and by sharing its tensors."""

from dataclasses import replace
from typing import Any

import numpy as np

from reference.case import Case, CaseError, Graph, Leaf
from reference.cells import mode_of
from reference.dtypes import Array, identical, type_name
from reference.graph.structure import graph_of, node_alone
from reference.kit.roles import Tensor
from reference.registry import OPERATORS, pool_of
from reference.schema import schema
from strategies import node_vicinity
from strategies.choices import Choices
from strategies.graphs import first_pool, nodes, wiring
from strategies.graphs.first_pool import tensors_of
from strategies.graphs.wiring import Operand
from strategies.plans import Plan


def _any_op(subject: str, opset: int, type_: str, choices: Choices) -> str:
    pool = (op for op in pool_of(subject) if first_pool.admits(subject, op, type_))
    if not (ops := [op for op in pool if nodes.has_type(op, opset, type_)]):
        raise CaseError(f"no operator takes {type_}")
    return choices.pick(ops)


def _fitting(tensor: Array) -> dict[str, Any]:
    """The knobs of a node that is to read `tensor`. Its recipe may not manage to follow them."""
    return {"rank": tensor.ndim, "shape": list(tensor.shape)}


def _attached(graph: Graph, name: str, node: Case, choices: Choices) -> Graph:
    """`node` at the end, reading the tensor `name` in place of one of its own."""
    tensor, operator = tensors_of(graph)[name], OPERATORS[node.op]
    alike = [(i, x) for i, _, x in operator.inputs(node, Tensor) if x.dtype == tensor.dtype]
    places = [i for i, x in alike if x.shape == tensor.shape] or [i for i, _ in alike[:1]]
    if not places:
        raise CaseError(f"{node.op} has no place for the tensor")
    place = choices.pick([places[0], *places])
    operands: list[Operand] = [
        name if i == place else None if x is None else Leaf(x, node.source(i))
        for i, x in enumerate(node.inputs)
    ]
    return wiring.appended(graph, node.op, operands, node.attributes, node)


def _read_by(graph: Graph, name: str, choices: Choices, op: str = "", mode: str = "") -> Graph:
    tensor, subject = tensors_of(graph)[name], graph.nodes[graph.subject].op
    op = op or _any_op(subject, graph.opset, type_name(tensor.dtype), choices)
    if not first_pool.admits(subject, op, type_name(tensor.dtype)):
        raise CaseError(f"{op} was released for integers")
    node = nodes.any_node(
        op, graph.opset, type_name(tensor.dtype), choices, mode, **_fitting(tensor)
    )
    return _attached(graph, name, node, choices)


def followed(graph: Graph, choices: Choices) -> Graph:
    return _read_by(graph, choices.pick(graph.outputs), choices)


def repeated(graph: Graph, choices: Choices) -> Graph:
    """The subject's operator again, mostly in the same mode, so that the two can be merged."""
    subject = node_alone(graph, graph.nodes[graph.subject], tensors_of(graph))
    mode = "" if choices.one_in(4) else mode_of(subject)
    return _read_by(graph, graph.outputs[0], choices, subject.op, mode)


def preceded(plan: Plan, choices: Choices) -> Graph:
    """Any operator and then the subject. It comes first, since nothing can be drawn backwards."""
    subject, opset, type_, _ = plan.cell
    op = _any_op(subject, opset, type_, choices)
    graph = graph_of(nodes.any_node(op, opset, type_, choices, rank=plan.knobs["rank"]))
    name = choices.pick(graph.outputs)
    plan = plan.with_knobs(**_fitting(tensors_of(graph)[name]))
    graph = _attached(graph, name, nodes.drawn(plan, choices, is_tame=True), choices)
    return replace(graph, subject=1, symbolic=plan.knobs["symbolic"])


def forked(graph: Graph, choices: Choices) -> Graph:
    """A second reader of a tensor, often of the first one's operator."""
    node = choices.pick(graph.nodes)
    name = node.inputs[choices.pick(wiring.places_to_grow(graph, node) or [0])]
    is_same = node.op in wiring.pool(graph) and choices.one_in(2)
    return _read_by(graph, name, choices, node.op if is_same else "")


def doubled(graph: Graph, choices: Choices) -> Graph:
    """The subject again on the same tensors, or nearly, for an optimiser to take for the same."""
    node = graph.nodes[graph.subject]
    own = node_alone(graph, node, tensors_of(graph))
    others = [
        each for _, each in node_vicinity.variations(own) if each.attributes != own.attributes
    ]
    others = [each for each in others if each.opset == own.opset] + list(node_vicinity.nearby(own))
    shape = own.tensor(0).shape
    twin = choices.pick([own, *(each for each in others if each.tensor(0).shape == shape)])
    operands: list[Operand] = [None] * len(twin.inputs)
    for index, array in twin.given():
        old = own.optional(index)
        is_kept = old is not None and identical(old, array)
        operands[index] = node.inputs[index] if is_kept else Leaf(array, own.source(index))
    return wiring.appended(graph, node.op, operands, twin.attributes, twin)


def joined(graph: Graph, choices: Choices) -> Graph:
    """One operand becomes a tensor that the graph has already, maybe the node's other operand."""
    tensors, earlier, options = tensors_of(graph), wiring.data_leaves(graph), []
    for at, node in enumerate(graph.nodes):
        for place in wiring.places_to_grow(graph, node):
            own = node.inputs[place]
            alike = (n for n in earlier if n != own and tensors[n].dtype == tensors[own].dtype)
            options += [(at, place, name) for name in alike if own in graph.leaves]
        earlier += node.results
    # A node whose operands all become constant would only be folded.
    options = [
        o for o in options if o[2] not in graph.leaves or graph.leaves[o[2]].source == "feed"
    ]
    if not options:
        raise CaseError("no node has an operand to spare")
    at, place, name = choices.pick(options)
    outputs = tuple(each for each in graph.outputs if each != name)
    return wiring.pruned(replace(wiring.with_input(graph, at, place, name), outputs=outputs))


def merged(graph: Graph, choices: Choices) -> Graph:
    """The graph's outputs, in any order, are the operands of one node. A lone one is used twice."""
    tensors, first = tensors_of(graph), graph.outputs[0]
    names = [name for name in graph.outputs if tensors[name].dtype == tensors[first].dtype]
    variadic = [each for each in wiring.pool(graph) if schema(each).inputs[-1].is_variadic]
    op = choices.pick([each for each in variadic if each != "Einsum"])
    attributes = {}
    if "axis" in schema(op).attributes:
        axis = choices.integer(-tensors[first].ndim, tensors[first].ndim - 1)
        own = graph.nodes[graph.subject].attributes.get("axis", 0)
        attributes["axis"] = axis if choices.one_in(2) else own
    return wiring.appended(
        graph, op, choices.shuffled(names) if names[1:] else names * 2, attributes
    )


def exposed(graph: Graph, choices: Choices) -> Graph:
    """An inner tensor, mostly the subject's, is an output too, so a rewrite must keep it."""
    node = choices.pick([graph.nodes[graph.subject]] * 2 + list(graph.nodes))
    outputs = dict.fromkeys([*graph.outputs, choices.pick(node.results)])
    return replace(graph, outputs=tuple(outputs))


def _perm(rank: int, choices: Choices) -> list[int]:
    """Half are between channels first and channels last."""
    if rank < 3:
        return list(range(rank))[::-1]
    layouts = ([0, *range(2, rank), 1], [0, rank - 1, *range(1, rank - 1)])
    return choices.pick(layouts) if choices.one_in(2) else choices.shuffled(range(rank))


def transposed(graph: Graph, choices: Choices) -> Graph:
    """Transposes on the data of one rank and on the outputs. Mostly, the latter undo the former."""
    names = sorted(wiring.data_leaves(graph), key=lambda name: -graph.leaves[name].array.ndim)
    rank = graph.leaves[names[0]].array.ndim if names else 0
    if not rank:
        raise CaseError("a scalar has no axes to move")
    perm, sides = _perm(rank, choices), choices.pick(("both",) * 6 + ("before", "after"))
    inverse = np.argsort(perm).tolist()
    others = [name for name in names[1:3] if graph.leaves[name].array.ndim == rank]
    for name in [] if sides == "after" else [names[0], *others[: choices.integer(0, 2)]]:
        array, source = graph.leaves[name]
        leaf = Leaf(array.transpose(inverse).copy(), source)
        graph = wiring.computed(graph, name, "Transpose", [leaf], {"perm": perm})
    for name in [] if sides == "before" else graph.outputs[: choices.integer(1, 2)]:
        if own := tensors_of(graph)[name].ndim:
            back = inverse if own == rank and not choices.one_in(4) else _perm(own, choices)
            is_default = back == list(range(own))[::-1] and choices.one_in(3)
            graph = wiring.appended(
                graph, "Transpose", [name], {} if is_default else {"perm": back}
            )
    return graph

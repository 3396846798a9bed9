"""Graphs that differ from a pattern in what their nodes read, and in where those stand.

Each edit gives a graph that may not be defined, or raises CaseError.
"""

from dataclasses import replace

import numpy as np

from reference.case import Branch, Call, CaseError, Graph, GraphNode, Leaf
from strategies.choices import Choices
from strategies.graphs import wiring
from strategies.graphs.nodes import NUMBERS
from strategies.graphs.wiring import tensors_of
from strategies.patterns.near_misses import any_leaf, any_of


def _uses(graph: Graph) -> list[tuple[int, int, str]]:
    """The place of each node and of each of its inputs, and the tensor that is read there."""
    return [
        (at, place, name)
        for at, node in enumerate(graph.nodes)
        for place, name in enumerate(node.inputs)
        if name
    ]


def operands_swapped(graph: Graph, choices: Choices) -> Graph:
    at = any_of([at for at, node in enumerate(graph.nodes) if len({*node.inputs}) > 1], choices)
    inputs = graph.nodes[at].inputs
    first, second = choices.shuffled(range(len(inputs)))[:2]
    graph = wiring.with_input(graph, at, first, inputs[second])
    return wiring.with_input(graph, at, second, inputs[first])


def not_shared(graph: Graph, choices: Choices) -> Graph:
    """One reader of a shared tensor gets another of the same shape."""
    read = [name for _, _, name in _uses(graph)]
    at, place, name = any_of([use for use in _uses(graph) if read.count(use[2]) > 1], choices)
    array, source = graph.leaves.get(name) or Leaf(tensors_of(graph)[name], "feed")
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
    return wiring.pruned(wiring.with_input(graph, at, place, any_of(alike, choices)))


def needed_elsewhere(graph: Graph, choices: Choices) -> Graph:
    """An inner tensor is an output too, or a further node reads it or a constant."""
    inner = [name for _, _, name in _uses(graph) if name not in graph.leaves]
    if choices.one_in(2):
        outputs = dict.fromkeys([*graph.outputs, any_of(inner, choices)])
        return replace(graph, outputs=tuple(outputs))
    is_inner = choices.one_in(2)
    name = any_of(inner, choices) if is_inner else any_leaf(graph, choices, is_fed=False)[0]
    one = Leaf(np.ones((), tensors_of(graph)[name].dtype), "feed")
    wider = wiring.appended(graph, "Add", [name, one], {})
    return replace(wider, outputs=(*graph.outputs, wider.outputs[0]))


def node_in_between(graph: Graph, choices: Choices) -> Graph:
    """It may hide a constant, stop a match, or be removed just before the rewrite."""
    (at, place, name), op = (
        choices.pick(_uses(graph)),
        choices.pick(("Identity", "Identity", "Neg")),
    )
    graph, (own,) = wiring.inserted(graph, at, op, [name], {})
    return wiring.with_input(graph, at + 1, place, own)


def preceded(graph: Graph, choices: Choices) -> Graph:
    """In a real model the operands come from other nodes, whose edges a rewrite must move."""
    op = choices.pick(("Identity", "Neg"))
    for name, (array, source) in graph.leaves.items():
        if source == "feed" and array.dtype.name in NUMBERS:
            is_negated = op == "Neg" and array.dtype.kind != "u"
            leaf = Leaf(np.asarray(-array) if is_negated else array, source)
            graph = wiring.computed(graph, name, op if is_negated else "Identity", [leaf], {})
    return graph


def followed(graph: Graph, choices: Choices) -> Graph:
    """Many rewrites leave a node alone whose output is the graph's."""
    tensors = tensors_of(graph)
    for name in graph.outputs:
        if tensors[name].dtype.kind in "ub":
            graph = wiring.appended(graph, "Concat", [name, name], {"axis": 0})
        else:
            graph = wiring.appended(graph, "Neg", [name], {})
    return graph


def reordered(graph: Graph, choices: Choices) -> Graph:
    """The nodes come in any order that their inputs allow, and so do the outputs."""
    left, nodes, known = list(graph.nodes), [], {"", *graph.leaves}
    while left:
        nodes.append(choices.pick([node for node in left if known.issuperset(node.inputs)]))
        left.remove(nodes[-1])
        known.update(nodes[-1].outputs)
    return replace(graph, nodes=tuple(nodes), outputs=tuple(choices.shuffled(graph.outputs)))


def nested(graph: Graph, choices: Choices) -> Graph:
    """All or some of its nodes are in a branch or a function, or each is in one of its own."""
    call = Call(0, choices.pick(("inside", "passed", "default")))
    branch = Branch(0, choices.one_in(2), is_fed=choices.one_in(2))
    block, are_apart = call if choices.one_in(2) else branch, choices.one_in(2)
    last = len(graph.nodes) - 1
    start, end = sorted(choices.pick((at, choices.integer(0, last))) for at in (0, last))

    def placed(at: int, node: GraphNode) -> GraphNode:
        own = replace(block, number=at if are_apart else 0)
        return replace(node, block=own) if start <= at <= end else node

    return replace(graph, nodes=tuple(placed(*each) for each in enumerate(graph.nodes)))

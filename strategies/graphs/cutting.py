"""A graph with fewer nodes, outputs or shared tensors."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace

from reference.case import Case, CaseError, Graph, GraphNode, Leaf, Source
from reference.graph.evaluation import trace
from reference.graph.structure import graph_of, node_alone
from reference.graph.subject import case_of, with_usual_subject
from reference.kit.operator import Flow
from reference.registry import OPERATORS
from strategies.graphs import wiring
from strategies.graphs.wiring import tensors_of


def lone_nodes(case: Case) -> list[Case]:
    """Each node of a graph, with the tensors that it reads there, as far as those are known."""
    graph = graph_of(case)
    tensors = trace(graph).tensors
    nodes = (node for node in graph.nodes if tensors.keys() >= {*node.inputs} - {""})
    return [node_alone(graph, node, tensors) for node in nodes]


def _given(graph: Graph, gone: list[GraphNode], source: Source) -> Graph:
    """What these nodes computed is given instead."""
    leaves = {name: Leaf(tensors_of(graph)[name], source) for n in gone for name in n.results}
    return replace(graph.with_leaves(leaves), nodes=tuple(n for n in graph.nodes if n not in gone))


def _without(graph: Graph, gone: list[GraphNode]) -> Graph:
    """What these nodes computed is fed, and what only they read is returned."""
    rest = _given(graph, gone, "feed")
    freed = (name for node in gone for name in node.inputs if name and not rest.readers(name))
    return wiring.pruned(replace(rest, outputs=tuple(dict.fromkeys([*graph.outputs, *freed]))))


def _parts(graph: Graph) -> Iterator[Graph]:
    tensors = tensors_of(graph)
    yield graph
    for name in graph.outputs:
        rest = replace(graph, outputs=tuple(each for each in graph.outputs if each != name))
        # An output that no node reads goes only with its node.
        if graph.readers(name) or wiring.pruned(rest).producer(name) is None:
            yield rest
    for node in reversed(graph.nodes):
        # This also cuts off all that only the node needs, which may be a whole side branch.
        yield from (_given(graph, [node], source) for source in ("feed", "initializer"))
        yield _without(graph, [node])
        for place in wiring.data_places(graph, node)[:2]:
            yield wiring.redirected(graph, dict.fromkeys(node.results, node.inputs[place]))
    for at, node in enumerate(graph.nodes):
        for place, name in enumerate(node.inputs):
            uses = sum(each.inputs.count(name) for each in graph.nodes)
            if name and uses > 1 and OPERATORS[node.op].flow is not Flow.MEASURES:
                leaf = graph.leaves.get(name, Leaf(tensors[name], "feed"))
                wider, own = wiring.with_leaf(graph, leaf)
                yield wiring.with_input(wider, at, place, own)
        for name in node.attributes if node.op not in wiring.pool(graph) else ():
            others = {key: value for key, value in node.attributes.items() if key != name}
            yield graph.with_node(at, replace(node, attributes=others))


def parts(case: Case) -> Iterator[Case]:
    """Defined cases with less wiring, each with its usual subject. Some may be the same."""
    for each in _parts(case.graph) if case.graph and wiring.is_defined(case.graph) else ():
        with contextlib.suppress(CaseError):
            if wiring.is_defined(part := with_usual_subject(wiring.pruned(each))):
                yield case_of(part)

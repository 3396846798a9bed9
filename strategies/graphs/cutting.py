"""A graph with fewer nodes, outputs or shared tensors."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from reference.case import Call, Case, CaseError, Graph, GraphNode, Leaf, Source
from reference.graph.evaluation import trace
from reference.graph.structure import graph_of, node_alone
from reference.graph.subject import STAND_INS, case_of, with_usual_subject
from reference.kit.operator import Flow
from reference.registry import OPERATORS
from reference.schema import schema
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


def _less_nested(graph: Graph) -> Iterator[Graph]:
    yield replace(graph, nodes=tuple(replace(node, block=None) for node in graph.nodes))
    for at, node in enumerate(graph.nodes):
        yield graph.with_node(at, replace(node, block=None))
        if isinstance(node.block, Call):
            yield graph.with_node(at, replace(node, block=replace(node.block, attributes="inside")))


def _parts(graph: Graph) -> Iterator[Graph]:
    tensors = tensors_of(graph)
    yield graph
    if graph.is_nested:
        yield from _less_nested(graph)
    for name in graph.outputs:
        rest = replace(graph, outputs=tuple(each for each in graph.outputs if each != name))
        # An output that no node reads goes only with its node.
        if graph.readers(name) or wiring.pruned(rest).producer(name) is None:
            yield rest
    for node in reversed(graph.nodes):
        # This also cuts off all that only the node needs, which may be a whole side branch.
        yield from (_given(graph, [node], source) for source in ("feed", "initializer"))
        yield _without(graph, [node])
        for place in wiring.data_places(node)[:2]:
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
    return _cases(case, _parts)


def with_stand_ins(case: Case) -> Iterator[Case]:
    """Defined cases in which a node has given way to one of an operator that says less."""
    return _cases(case, _with_stand_ins)


def _with_stand_ins(graph: Graph) -> Iterator[Graph]:
    for at, node in enumerate(graph.nodes):
        earlier = STAND_INS[: STAND_INS.index(node.op)] if node.op in STAND_INS else STAND_INS
        data = tuple(node.inputs[place] for place in wiring.data_places(node))
        for op in earlier if len(node.results) == 1 else ():
            inputs = data[: len(schema(op).inputs)]
            yield graph.with_node(at, GraphNode(op, inputs, node.results, {}, node.block))


def measured(case: Case) -> Iterator[Case]:
    """Each node that hands a tensor to another or out of a block, alone with a Shape of that."""
    return _cases(case, _measured)


def _measured(graph: Graph) -> Iterator[Graph]:
    """The node's data is fed, since one that is folded has the shape that it computes."""
    for node in graph.nodes:
        rest = _given(graph, [each for each in graph.nodes if each is not node], "feed")
        data = (node.inputs[place] for place in wiring.data_places(node))
        rest = rest.with_leaves({name: Leaf(rest.leaves[name].array, "feed") for name in data})
        alone = replace(rest, nodes=(replace(node, block=None),), outputs=(), symbolic=False)
        for name in node.results:
            if node.block or graph.readers(name):
                yield wiring.appended(alone, "Shape", [name], {})


def with_other_subjects(case: Case) -> Iterator[Case]:
    graph = graph_of(case)
    others = (at for at in range(len(graph.nodes)) if at != graph.subject)
    return (case_of(replace(graph, subject=at)) for at in others)


def plainest_blocks(case: Case) -> list[Case]:
    """One ordinary node in each kind of block that the case has."""
    graph = graph_of(case)
    blocks = {type(node.block): node.block for node in graph.nodes if node.block}.values()
    leaves = {"x": Leaf(np.ones(2, np.float32), "feed")}
    nodes = (GraphNode("Neg", ("x",), ("y",), {}, block) for block in blocks)
    return [case_of(Graph(graph.opset, (node,), leaves, ("y",))) for node in nodes]


def _cases(case: Case, edits: Callable[[Graph], Iterator[Graph]]) -> Iterator[Case]:
    for each in edits(case.graph) if case.graph and wiring.is_defined(case.graph) else ():
        with contextlib.suppress(CaseError):
            if wiring.is_defined(part := with_usual_subject(wiring.pruned(each))):
                yield case_of(part)

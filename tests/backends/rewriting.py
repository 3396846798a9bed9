"""Backends that run each node right, but for one wrong rewrite, fault or gap."""

from dataclasses import replace

import numpy as np

from reference.graph.evaluation import trace
from reference.graph.parsing import read_graph


def _run(graph):
    answer = trace(graph).answer
    if not answer.outputs:
        raise ValueError(answer.reason)
    return [each.copy() for each in answer.outputs]


def _pairs(graph, first, second):
    for at, node in enumerate(graph.nodes):
        producer = graph.producer(node.inputs[0])
        if node.op == second and producer and producer.op == first:
            yield at, node, producer


def correct(model, feeds):
    return _run(read_graph(model, feeds))


def merges_slices(model, feeds):
    """Of two Slices in a row, the first is forgotten."""
    graph = read_graph(model, feeds)
    for at, node, producer in _pairs(graph, "Slice", "Slice"):
        graph = graph.with_node(at, replace(node, inputs=(producer.inputs[0], *node.inputs[1:])))
    return _run(graph)


def xor_with_itself(model, feeds):
    """x ^ x is taken for x."""
    graph = read_graph(model, feeds)
    for at, node in enumerate(graph.nodes):
        if node.op == "BitwiseXor" and len(set(node.inputs)) == 1:
            graph = graph.with_node(at, replace(node, op="Identity", inputs=node.inputs[:1]))
    return _run(graph)


def wrong_tile(model, feeds):
    graph = read_graph(model, feeds)
    outputs = _run(graph)
    return (
        [np.zeros_like(x) for x in outputs] if any(n.op == "Tile" for n in graph.nodes) else outputs
    )


def poor_neighbours(model, feeds):
    """Tile and Cast do not load, with an error that does not say why, and MaxPool is wrong."""
    graph = read_graph(model, feeds)
    ops = {node.op for node in graph.nodes}
    if ops & {"Tile", "Cast"}:
        raise ValueError("bad model")
    return [-each for each in _run(graph)] if "MaxPool" in ops else _run(graph)


def mirrors_outputs(model, feeds):
    return [np.flip(each) for each in correct(model, feeds)]


def rounds_up(model, feeds):
    return [np.nextafter(each, np.float32(np.inf)) for each in correct(model, feeds)]

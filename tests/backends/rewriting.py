"""Backends that run each node right, but for one wrong rewrite, fault or gap."""

from dataclasses import replace

import numpy as np

from reference.graph import trace
from reference.parsing import read_chain


def _run(chain):
    answer, _ = trace(chain)
    if not answer.outputs:
        raise ValueError(answer.reason)
    return [each.copy() for each in answer.outputs]


def _pairs(chain, first, second):
    for at, node in enumerate(chain.nodes):
        producer = chain.producer(node.inputs[0])
        if node.op == second and producer and producer.op == first:
            yield at, node, producer


def correct(model, feeds):
    return _run(read_chain(model, feeds))


def merges_slices(model, feeds):
    """Of two Slices in a row, the first is forgotten."""
    chain = read_chain(model, feeds)
    for at, node, producer in _pairs(chain, "Slice", "Slice"):
        chain = chain.with_node(at, replace(node, inputs=(producer.inputs[0], *node.inputs[1:])))
    return _run(chain)


def xor_with_itself(model, feeds):
    """x ^ x is taken for x."""
    chain = read_chain(model, feeds)
    for at, node in enumerate(chain.nodes):
        if node.op == "BitwiseXor" and len(set(node.inputs)) == 1:
            chain = chain.with_node(at, replace(node, op="Identity", inputs=node.inputs[:1]))
    return _run(chain)


def wrong_tile(model, feeds):
    chain = read_chain(model, feeds)
    outputs = _run(chain)
    return (
        [np.zeros_like(x) for x in outputs] if any(n.op == "Tile" for n in chain.nodes) else outputs
    )


def poor_neighbours(model, feeds):
    """Tile and Cast do not load, with an error that does not say why, and MaxPool is wrong."""
    chain = read_chain(model, feeds)
    ops = {node.op for node in chain.nodes}
    if ops & {"Tile", "Cast"}:
        raise ValueError("bad model")
    return [-each for each in _run(chain)] if "MaxPool" in ops else _run(chain)


def mirrors_outputs(model, feeds):
    return [np.flip(each) for each in correct(model, feeds)]


def rounds_up(model, feeds):
    return [np.nextafter(each, np.float32(np.inf)) for each in correct(model, feeds)]

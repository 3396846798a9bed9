"""Translating nodes between the spelling of a Case and that of their own opset."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from reference import older
from reference.case import OPSETS, CaseError, Graph, GraphNode, Leaf, as_axes


def as_read(graph: Graph) -> Graph:
    """A model's graph, in the spelling of a Case."""
    if graph.opset >= OPSETS[0]:
        return graph
    nodes, leaves, names = [], dict(graph.leaves), graph.free_names("list")
    for node in graph.nodes:
        attribute = older.attribute_for_input(node.op, graph.opset)
        count = older.implied_count(node.op, graph.opset)
        if (attribute and node.inputs[1:]) or count in node.attributes:
            raise CaseError(f"this {node.op} is written for a later opset than {graph.opset}")
        inputs, attributes = node.inputs, dict(node.attributes)
        if attribute in attributes:
            inputs = (*inputs, next(names))
            leaves[inputs[-1]] = Leaf(as_axes(attributes.pop(attribute)))
        if count and not any(inputs[1:]):
            attributes[count] = len(node.outputs)
        nodes.append(replace(node, inputs=inputs, attributes=attributes))
    return replace(graph, nodes=tuple(nodes), leaves=leaves)


def as_written(graph: Graph) -> Graph:
    """The graph as its opset spells it. Raises CaseError if that cannot."""
    if graph.opset >= OPSETS[0]:
        return graph
    leaves, names = dict(graph.leaves), graph.free_names("empty")
    nodes = tuple(_written(graph, each, leaves, names) for each in graph.nodes)
    read = {name for node in nodes for name in node.inputs}
    return replace(graph, nodes=nodes, leaves={n: x for n, x in leaves.items() if n in read})


def _written(
    graph: Graph, node: GraphNode, leaves: dict[str, Leaf], names: Iterator[str]
) -> GraphNode:
    """Adds to the `leaves` those that the node needs."""
    inputs, attributes = list(node.inputs), dict(node.attributes)
    attributes.pop(older.implied_count(node.op, graph.opset), None)
    if (attribute := older.attribute_for_input(node.op, graph.opset)) and any(inputs[1:2]):
        if (leaf := leaves.get(inputs.pop(1))) is None:
            raise CaseError(f"at opset {graph.opset}, no node can compute {attribute} of {node.op}")
        attributes[attribute] = leaf.array.tolist()
    for place in older.empty_if_omitted(node.op, graph.opset):
        inputs += [""] * (place + 1 - len(inputs))
        if not inputs[place]:
            inputs[place] = next(names)
            leaves[inputs[place]] = Leaf(np.empty(0, np.float32))
    return replace(node, inputs=tuple(inputs), attributes=attributes)

"""The traits that a graph gives its subject."""

from reference import traits
from reference.case import Branch, Call, Graph
from reference.kit.operator import Flow
from reference.registry import OPERATORS
from reference.traits import Checklist


def of_graph(graph: Graph) -> Checklist:
    results = [name for node in graph.nodes for name in node.results]
    structural = {traits.neighbour(node.op).id: True for node in graph.neighbours}
    structural |= {
        traits.USED_TWICE: _uses_twice(graph),
        traits.INNER_OUTPUT: any(map(graph.readers, graph.outputs)),
        traits.UNUSED_OUTPUT: any(x not in graph.outputs and not graph.readers(x) for x in results),
        traits.IN_A_BRANCH: any(isinstance(node.block, Branch) for node in graph.nodes),
        traits.IN_A_FUNCTION: any(isinstance(node.block, Call) for node in graph.nodes),
    }
    for attribute, trait in traits.WINDOW_WITH.items():
        structural[trait] = any(attribute in node.attributes for node in graph.neighbours)
    is_between = 0 < graph.subject < len(graph.nodes) - 1
    return Checklist(structural, incidental={"a node on each side": is_between})


def _uses_twice(graph: Graph) -> bool:
    nodes = [node for node in graph.nodes if OPERATORS[node.op].flow is not Flow.MEASURES]
    read = [name for node in nodes for name in node.inputs]
    constant = {name for name, leaf in graph.leaves.items() if leaf.source != "feed"}
    return any(read.count(name) > 1 for name in read if name and name not in constant)

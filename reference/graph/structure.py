"""A case as a graph, and a graph's nodes as cases."""

from collections.abc import Iterable, Iterator, Mapping

from reference.case import Case, CaseError, Graph, GraphNode, Leaf, Source
from reference.dtypes import Array
from reference.kit.roles import Role
from reference.registry import OPERATORS
from reference.schema import input_name, schema

RESULT = "result"

# A graph's tensors, by name.
Tensors = dict[str, Array]


def graph_of(case: Case, stem: str = RESULT) -> Graph:
    """A lone node's inputs have the schema's names, and its outputs are numbered after `stem`."""
    if case.graph:
        return case.graph
    leaves = {input_name(case.op, i): Leaf(array, case.source(i)) for i, array in case.given()}
    inputs = ("" if x is None else input_name(case.op, i) for i, x in enumerate(case.inputs))
    names = (f"{stem}{number or ''}" for number in range(OPERATORS[case.op].output_count(case)))
    node = GraphNode(case.op, tuple(inputs), placed_outputs(case, names), case.attributes)
    return Graph(case.opset, (node,), leaves, node.results, 0, case.symbolic)


def placed_outputs(case: Case, results: Iterable[str]) -> tuple[str, ...]:
    """A node's outputs, with "" for each optional one that it skips."""
    names = list(results)
    for place in schema(case.op).optional_outputs:
        if place not in case.optional_outputs and place < len(names):
            names.insert(place, "")
    return tuple(names)


def node_alone(graph: Graph, node: GraphNode, tensors: Mapping[str, Array]) -> Case:
    """A node by itself. What other nodes compute for it is fed."""
    inputs = tuple(look_up(tensors, [name])[0] if name else None for name in node.inputs)
    leaves = [graph.leaves.get(name) for name in node.inputs]
    sources: tuple[Source, ...] = tuple(leaf.source if leaf else "feed" for leaf in leaves)
    optional = optional_outputs(node.op, node.outputs)
    return Case(node.op, graph.opset, inputs, node.attributes, sources, graph.symbolic, optional)


def optional_outputs(op: str, outputs: Iterable[str]) -> tuple[int, ...]:
    """The places of those among a node's outputs that it need not have asked for."""
    optional = schema(op).optional_outputs
    return tuple(place for place, name in enumerate(outputs) if name and place in optional)


def look_up(tensors: Mapping[str, Array], names: Iterable[str]) -> tuple[Array, ...]:
    try:
        return tuple(tensors[name] for name in names)
    except KeyError as error:
        raise CaseError(f"{error} has no value when it is read") from error


def uses(graph: Graph, name: str) -> Iterator[tuple[Role | None, int]]:
    """For each input that reads a tensor: its role, and its place in its node."""
    for node in graph.nodes:
        for place in (at for at, each in enumerate(node.inputs) if each == name):
            yield OPERATORS[node.op].role(place), place

"""Adding nodes to a graph and taking them out. What cannot be judged raises CaseError."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from typing import Any

from reference.case import Case, CaseError, Graph, GraphNode, Leaf
from reference.graph.evaluation import Trace, evaluate, trace
from reference.graph.structure import Tensors, node_alone, placed_outputs
from reference.kit.roles import Indices, Tensor
from reference.ops import clip, division, one_hot, reverse_sequence, slice
from reference.registry import OPERATORS, pool_of

# A tensor that the graph has, a new one, or an omitted input.
Operand = str | Leaf | None

# These corners are defined, but runtimes differ in them. They are left to lone nodes, since in a
# graph they would only hide what the optimiser does.
_DISPUTED = {
    "Clip": clip.OMITTED_BOUND,
    "Mod": division.AS_IN_C,
    "OneHot": one_hot.FRACTION,
    "ReverseSequence": reverse_sequence.EMPTY_SEQUENCE,
    "Slice": slice.BELOW_THE_AXIS,
}


@lru_cache(maxsize=64)
def traced(graph: Graph) -> Trace:
    """Raises CaseError unless the graph is defined."""
    found = trace(graph)
    answer, tensors = found.answer, found.tensors
    if answer.kind != "defined":
        raise CaseError(f"a node has {answer.rule.name}")
    for node in (each for each in graph.nodes if each.op in _DISPUTED):
        if (rule := evaluate(node_alone(graph, node, tensors)).rule) is _DISPUTED[node.op]:
            raise CaseError(f"a node has {rule.name}")
    return found


def tensors_of(graph: Graph) -> Tensors:
    return traced(graph).tensors


def is_defined(graph: Graph) -> bool:
    try:
        tensors_of(graph)
    except CaseError:
        return False
    return True


def pool(graph: Graph) -> tuple[str, ...]:
    return pool_of(graph.nodes[graph.subject].op)


def data_places(node: GraphNode) -> list[int]:
    """The inputs of a node that are tensors of data. Indices count only if it has no others."""
    role = OPERATORS[node.op].role
    places = [at for at, name in enumerate(node.inputs) if name and isinstance(role(at), Tensor)]
    return [at for at in places if not isinstance(role(at), Indices)] or places


def places_to_grow(graph: Graph, node: GraphNode) -> list[int]:
    """A node from outside the subject's pool is there for its first input alone."""
    return data_places(node) if node.op in pool(graph) else [0]


def data_leaves(graph: Graph) -> list[str]:
    read = (node.inputs[at] for node in graph.nodes for at in places_to_grow(graph, node))
    return [name for name in dict.fromkeys(read) if name in graph.leaves]


def with_leaf(graph: Graph, leaf: Leaf) -> tuple[Graph, str]:
    name = next(graph.free_names("x" if leaf.source == "feed" else "c"))
    return graph.with_leaves({name: leaf}), name


def inserted(
    graph: Graph,
    at: int,
    op: str,
    operands: Sequence[Operand],
    attributes: Mapping[str, Any],
    like: Case | None = None,
) -> tuple[Graph, tuple[str, ...]]:
    """The graph with a further node that nothing reads yet, and the names of its outputs.

    It has the outputs of the node that it is `like`, or else one.
    """
    inputs = []
    for each in operands:
        graph, name = with_leaf(graph, each) if isinstance(each, Leaf) else (graph, each or "")
        inputs.append(name)
    names = tuple(islice(graph.free_names("t"), OPERATORS[op].output_count(like) if like else 1))
    node = GraphNode(op, tuple(inputs), placed_outputs(like, names) if like else names, attributes)
    nodes = (*graph.nodes[:at], node, *graph.nodes[at:])
    return replace(graph, nodes=nodes, subject=graph.subject + (at <= graph.subject)), names


def appended(
    graph: Graph,
    op: str,
    operands: Sequence[Operand],
    attributes: Mapping[str, Any],
    like: Case | None = None,
) -> Graph:
    """A last node, whose outputs come first among the graph's and replace those that it reads."""
    graph, names = inserted(graph, len(graph.nodes), op, operands, attributes, like)
    others = (name for name in graph.outputs if name not in graph.nodes[-1].inputs)
    return replace(graph, outputs=(*names, *others))


def computed(
    graph: Graph, leaf: str, op: str, operands: Sequence[Operand], attributes: Mapping[str, Any]
) -> Graph:
    """A first node, which takes the place of a leaf."""
    graph, (name,) = inserted(graph, 0, op, operands, attributes)
    return pruned(redirected(graph, {leaf: name}))


def with_input(graph: Graph, at: int, place: int, name: str) -> Graph:
    node = graph.nodes[at]
    inputs = (*node.inputs[:place], name, *node.inputs[place + 1 :])
    return graph.with_node(at, replace(node, inputs=inputs))


def redirected(graph: Graph, names: Mapping[str, str]) -> Graph:
    """Whatever reads or returns one tensor gets another."""
    nodes = [replace(n, inputs=tuple(names.get(x, x) for x in n.inputs)) for n in graph.nodes]
    outputs = dict.fromkeys(names.get(name, name) for name in graph.outputs)
    return replace(graph, nodes=tuple(nodes), outputs=tuple(outputs))


def pruned(graph: Graph) -> Graph:
    """Without what no output needs. If the subject goes, another must be chosen."""
    outputs = tuple(name for name in graph.outputs if name not in graph.leaves)
    needed, kept = set(outputs), list[int]()
    for at in reversed(range(len(graph.nodes))):
        if needed.intersection(graph.nodes[at].results):
            needed.update(graph.nodes[at].inputs)
            kept.insert(0, at)
    return replace(
        graph,
        nodes=tuple(graph.nodes[at] for at in kept),
        leaves={name: leaf for name, leaf in graph.leaves.items() if name in needed},
        outputs=outputs,
        subject=kept.index(graph.subject) if graph.subject in kept else 0,
    )

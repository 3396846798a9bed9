"""A graph as ONNX has it, with nodes that name their tensors. It is run and edited so."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import count
from typing import NamedTuple

from reference.case import Case, CaseError, Neighbour, Source, numbered_names
from reference.dtypes import Array
from reference.ops import OPERATORS
from reference.schema import input_name

RESULT = "result"

# A graph's tensors, by name.
Tensors = dict[str, Array]


class Leaf(NamedTuple):
    """A tensor that no node computes."""

    array: Array
    source: Source = "initializer"


@dataclass(frozen=True, eq=False)
class Chain:
    """`subject` is a place in `nodes`."""

    opset: int
    nodes: tuple[Neighbour, ...]
    leaves: Mapping[str, Leaf]
    outputs: tuple[str, ...]
    subject: int = 0
    symbolic: bool = False

    def producer(self, name: str) -> Neighbour | None:
        return next((node for node in self.nodes if name in node.outputs), None)

    def readers(self, name: str) -> list[Neighbour]:
        return [node for node in self.nodes if name in node.inputs]

    def free_names(self, stem: str) -> Iterator[str]:
        taken = {*self.leaves, *(name for node in self.nodes for name in node.outputs)}
        return (name for number in count(1) if (name := f"{stem}{number}") not in taken)

    def with_node(self, at: int, node: Neighbour) -> "Chain":
        return replace(self, nodes=(*self.nodes[:at], node, *self.nodes[at + 1 :]))

    def with_leaves(self, leaves: Mapping[str, Leaf]) -> "Chain":
        return replace(self, leaves={**self.leaves, **leaves})

    def node_alone(self, node: Neighbour, tensors: Mapping[str, Array]) -> Case:
        """A node by itself. What other nodes compute for it is fed."""
        inputs = tuple(look_up(tensors, [name])[0] if name else None for name in node.inputs)
        leaves = [self.leaves.get(name) for name in node.inputs]
        sources: tuple[Source, ...] = tuple(leaf.source if leaf else "feed" for leaf in leaves)
        return Case(node.op, self.opset, inputs, node.attributes, sources, self.symbolic)


def look_up(tensors: Mapping[str, Array], names: Iterable[str]) -> tuple[Array, ...]:
    try:
        return tuple(tensors[name] for name in names)
    except KeyError as error:
        raise CaseError(f"{error} has no value when it is read") from error


def unconnected_parts(chain: Chain) -> list[Chain]:
    """Those that reach an output. They share no tensor."""
    groups: list[set[str]] = []
    for node in chain.nodes:
        names = {*node.inputs, *node.outputs} - {""}
        apart = [each for each in groups if each.isdisjoint(names)]
        groups = [*apart, names.union(*(each for each in groups if each not in apart))]
    return [
        replace(
            chain,
            nodes=tuple(node for node in chain.nodes if node.outputs[0] in names),
            outputs=tuple(name for name in chain.outputs if name in names),
            subject=0,
        )
        for names in groups
        if not names.isdisjoint(chain.outputs)
    ]


def output_count(node: Case) -> int:
    """The operators that are only neighbours are known with one output."""
    return OPERATORS[node.op].output_count(node) if node.op in OPERATORS else 1


def results_of(case: Case) -> tuple[str, ...]:
    """The names of the subject's outputs."""
    return numbered_names(RESULT, output_count(case))


def chain_of(case: Case) -> Chain:
    graph, results = case.graph, results_of(case)
    operands = tuple(
        "" if array is None else graph.operands.get(index, input_name(case.op, index))
        for index, array in enumerate(case.inputs)
    )
    nodes = (*graph.before, Neighbour(case.op, operands, results, case.attributes), *graph.after)
    read = {name for node in nodes for name in node.inputs}
    own = {input_name(case.op, i): Leaf(array, case.source(i)) for i, array in case.given()}
    leaves = {name: leaf for name, leaf in own.items() if name in read}
    leaves |= {name: Leaf(array, "feed") for name, array in graph.feeds.items()}
    leaves |= {name: Leaf(array) for name, array in graph.constants.items()}
    outputs = graph.outputs or results
    return Chain(case.opset, nodes, leaves, outputs, len(graph.before), case.symbolic)

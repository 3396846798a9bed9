"""The cases around any failure. A lone node is left to `strategies.node_vicinity`."""

import contextlib
from collections.abc import Iterable, Iterator
from itertools import chain

from reference.case import Case, CaseError, Graph
from reference.cells import with_opset
from reference.dtypes import DType
from reference.graph.structure import graph_of
from reference.graph.subject import case_of
from reference.registry import OPERATORS
from strategies import node_vicinity
from strategies.choices import Choices
from strategies.generic import tensors
from strategies.graphs import cutting, editing, wiring
from strategies.profile import by_type_parameter
from strategies.values import plain


def _cases(graphs: Iterable[Graph]) -> Iterator[Case]:
    for graph in graphs:
        with contextlib.suppress(CaseError):
            if graph.nodes and wiring.is_defined(graph):
                yield case_of(graph)


def _with_subjects(case: Case, nodes: Iterable[Case]) -> Iterator[Case]:
    """`case` with each of these in place of its subject, as far as its graph can follow."""
    if (graph := case.graph) is None:
        yield from nodes
    elif wiring.is_defined(graph):
        yield from _cases(x for node in nodes for x in editing.edited(graph, graph.subject, node))


def smaller(case: Case) -> Iterator[Case]:
    """Simpler cases, the boldest first."""
    return chain.from_iterable(smaller_in_groups(case))


def smaller_in_groups(case: Case) -> Iterator[Iterable[Case]]:
    """A group for each edit. A graph is only refitted and evaluated once its group is read."""
    if (graph := case.graph) is None:
        yield from ([each] for each in node_vicinity.smaller(case))
    elif not wiring.is_defined(graph):
        yield [case.alone]
    else:
        for leaves in editing.shorter_leaves(graph):
            yield _cases(editing.with_other_leaves(graph, leaves))
        for at in range(len(graph.nodes)):
            for node in node_vicinity.smaller(editing.node_at(graph, at)):
                yield _cases(editing.edited(graph, at, node))
        # They come last, since triage has tried them on the larger tensors.
        yield cutting.parts(case)


def nearby(case: Case) -> Iterator[Case]:
    """Cases that may lack a trait which `case` has by chance."""
    return chain.from_iterable(nearby_in_groups(case))


def nearby_in_groups(case: Case) -> Iterator[Iterable[Case]]:
    return (_with_subjects(case, [each]) for each in node_vicinity.nearby(case.alone))


def step(case: Case, choices: Choices) -> Case:
    return next(_with_subjects(case, [node_vicinity.step(case.alone, choices)]), case)


def with_plain_data(case: Case) -> Case:
    return next(_with_subjects(case, [node_vicinity.with_plain_data(case.alone)]), case)


def variations(case: Case) -> Iterator[tuple[str, Case]]:
    """Each of the subject's settings with cases in which it has other values."""
    if case.graph is None:
        yield from node_vicinity.variations(case)
        return
    typed_by = OPERATORS[case.op].typed_by
    for name, node in node_vicinity.variations(case.alone) if wiring.is_defined(case.graph) else ():
        moved = case if node.opset == case.opset else with_opset(case, node.opset)
        if name == "type":
            types = (each.tensor(typed_by).dtype for each in (case, node))
            found = _cases([_retyped(case.graph, graph_of(moved), *types)])
        elif name == "opset":
            found = _cases([graph_of(moved)])
        else:
            found = _with_subjects(moved, [node] if name != "rank" else [])
        yield from ((name, each) for each in found)


def _retyped(graph: Graph, moved: Graph, old: DType, new: DType) -> Graph:
    """`moved` with another type in each leaf that is data of the type `old` to some node."""
    leaves = {}
    for at, node in enumerate(graph.nodes):
        for place in by_type_parameter(editing.node_at(graph, at))["type"]:
            leaf = graph.leaves.get(node.inputs[place])
            if leaf and leaf.array.dtype == old:
                is_plain = tensors.is_plain(leaf.array, place)
                other = tensors.converted(leaf.array, new, place)
                other = plain(new, other.shape, place) if is_plain else other
                leaves[node.inputs[place]] = leaf._replace(array=other)
    return moved.with_leaves(leaves)

"""Editing one node of a graph as if it stood alone, and making the others fit again."""

import contextlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from typing import Any

import numpy as np

from reference.case import Case, CaseError, Graph, Leaf
from reference.dtypes import Array, identical
from reference.graph.evaluation import evaluate
from reference.graph.structure import Tensors, node_alone, placed_outputs
from reference.registry import OPERATORS
from strategies import node_vicinity
from strategies.generic import tensors
from strategies.graphs import wiring
from strategies.graphs.wiring import tensors_of
from strategies.values import plain

# Several edits of a node may fit its new input, as when any of its axes of length 1 may have gone.
_MOST_FITS = 3
_CONVERSIONS = ("Cast", "QuantizeLinear", "DequantizeLinear")


def node_at(graph: Graph, at: int) -> Case:
    return node_alone(graph, graph.nodes[at], tensors_of(graph))


def edited(graph: Graph, at: int, node: Case) -> Iterator[Graph]:
    """Graphs that have `node` at this place, as far as its operands can be made to follow."""
    with contextlib.suppress(CaseError):
        changed = _put(graph, at, node_at(graph, at), node)
        is_same = (changed.nodes, changed.symbolic) == (graph.nodes, graph.symbolic)
        if not is_same or changed.leaves is not graph.leaves:
            yield from islice(_refitted(changed, graph, at, 0, {}), _MOST_FITS)


def shorter_leaves(graph: Graph) -> Iterator[dict[str, Leaf]]:
    """All axes of one length are cut together, since nodes and failures often need them equal."""
    read = (node.inputs[at] for node in graph.nodes for at in wiring.data_places(node))
    leaves = {name: graph.leaves[name] for name in read if name in graph.leaves}
    for length in sorted({n for leaf in leaves.values() for n in leaf.array.shape}, reverse=True):
        for piece in tensors.cuts(length):
            cut = {}
            for name, (array, source) in leaves.items():
                kept: Any = (*(piece if n == length else slice(None) for n in array.shape), ...)
                cut[name] = Leaf(array[kept].copy(), source)
            yield cut


def with_other_leaves(graph: Graph, leaves: Mapping[str, Leaf]) -> Iterator[Graph]:
    """Graphs that have these leaves, as far as the nodes can be made to follow."""
    with contextlib.suppress(CaseError):
        yield from islice(_refitted(graph.with_leaves(leaves), graph, -1, 0, {}), _MOST_FITS)


def _put(graph: Graph, at: int, old: Case, new: Case) -> Graph:
    """The graph with whatever `new` has that `old` has not."""
    node, inputs = graph.nodes[at], []
    for index, array in enumerate(new.inputs):
        # An input moves up when one before it goes.
        was = next((i for i, x in old.given() if x is array and i >= index), index)
        name, before = node.inputs[was] if was < len(node.inputs) else "", old.optional(was)
        if array is None:
            name = ""
        elif before is None:
            graph, name = wiring.with_leaf(graph, Leaf(array, new.source(index)))
        elif name in graph.leaves and _first_use(graph, name) == (at, was):
            if not identical(array, before) or new.source(index) != old.source(was):
                graph = graph.with_leaves({name: Leaf(array, new.source(index))})
        elif (array.shape, array.dtype) != (before.shape, before.dtype):
            graph = _fed_back(graph, name, before, array)
        inputs.append(name)
    dropped = [
        node.outputs[each] for each in old.optional_outputs if each not in new.optional_outputs
    ]
    kept = [name for name in node.results if name not in dropped]
    kept = kept[: OPERATORS[new.op].output_count(new)]
    outputs = placed_outputs(new, kept)
    graph = graph.with_node(
        at, replace(node, inputs=tuple(inputs), outputs=outputs, attributes=new.attributes)
    )
    return replace(_forgetting(graph, {*node.results} - {*kept}), symbolic=new.symbolic)


def _first_use(graph: Graph, name: str) -> tuple[int, int]:
    """Only this input edits a leaf's values. Another has other plain ones, and would undo that."""
    at = next(at for at, node in enumerate(graph.nodes) if name in node.inputs)
    return at, graph.nodes[at].inputs.index(name)


def _forgetting(graph: Graph, gone: Collection[str]) -> Graph:
    """Nothing reads or returns these tensors any more."""

    def kept(names: Sequence[str]) -> tuple[str, ...]:
        return tuple(name for name in names if name not in gone)

    nodes = tuple(replace(node, inputs=kept(node.inputs)) for node in graph.nodes)
    return replace(graph, nodes=nodes, outputs=kept(graph.outputs))


def _fed_back(graph: Graph, name: str, old: Array, new: Array) -> Graph:
    """The graph with another leaf, from which `name` gets the shape of `new`, if not its values."""
    if (node := graph.producer(name)) is None:
        return graph.with_leaves({name: graph.leaves[name]._replace(array=new)})
    if node.op == "Transpose" and new.ndim == old.ndim:
        inverse = np.argsort(node.attributes.get("perm", range(old.ndim)[::-1]))
        return _fed_back(graph, node.inputs[0], *(x.transpose(inverse).copy() for x in (old, new)))
    if node.op in _CONVERSIONS and (leaf := graph.leaves.get(node.inputs[0])):
        resized = tensors.laid_over(leaf.array, plain(leaf.array.dtype, new.shape))
        return _fed_back(graph, node.inputs[0], leaf.array, resized)
    raise CaseError(f"{node.op} cannot be run backwards")


def _refitted(graph: Graph, old: Graph, fixed: int, at: int, known: Tensors) -> Iterator[Graph]:
    """Each node from `at` on, but for the `fixed` one, may follow its inputs' new shapes."""
    if at == len(graph.nodes):
        yield wiring.pruned(graph)
        return
    for option in [graph] if at == fixed else _fits(graph, old, at, known):
        node, given = option.nodes[at], _with_leaves(known, option)
        with contextlib.suppress(CaseError):
            answer = evaluate(node_alone(option, node, given))
            if answer.kind == "defined" and len(answer.outputs) == len(node.results):
                given.update(zip(node.results, answer.outputs, strict=True))
                yield from _refitted(option, old, fixed, at + 1, given)


def _with_leaves(known: Tensors, graph: Graph) -> Tensors:
    return known | {name: leaf.array for name, leaf in graph.leaves.items()}


def _fits(graph: Graph, old: Graph, at: int, known: Tensors) -> Iterator[Graph]:
    """The node as it is, and then those of its own edits that take the new shapes."""
    yield graph
    node, was = graph.nodes[at], node_at(old, at)
    now = node_alone(graph, node, _with_leaves(known, graph))
    shapes = {i: array.shape for i, array in was.given()}
    changed = [i for i, array in now.given() if array.shape != shapes.get(i)]
    bound = {i: x for i, x in now.given() if i in changed or node.inputs[i] not in graph.leaves}
    fitting = (
        replace(each.with_inputs(bound), symbolic=graph.symbolic)
        for each in (_edits(old, at) if changed else ())
        if all((y := each.optional(i)) is not None and y.shape == x.shape for i, x in bound.items())
    )
    yield from (_put(graph, at, now, each) for each in islice(fitting, _MOST_FITS))


@lru_cache(maxsize=16)
def _edits(graph: Graph, at: int) -> list[Case]:
    node = node_at(graph, at)
    return [*node_vicinity.smaller(node), *node_vicinity.nearby(node)]

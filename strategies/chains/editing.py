"""Editing one node of a chain as if it stood alone, and making the others fit again."""

import contextlib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from typing import Any

import numpy as np

from reference.case import Case, CaseError, Neighbour
from reference.chain import Chain, Leaf, Tensors, output_count
from reference.dtypes import Array, identical
from reference.graph import evaluate
from reference.neighbours import conversions
from reference.ops import OPERATORS
from strategies import vicinity
from strategies.chains import wiring
from strategies.chains.wiring import tensors_of
from strategies.generic import tensors
from strategies.values import plain

# Several edits of a node may fit its new input, as when any of its axes of length 1 may have gone.
_MOST_FITS = 3


def node_at(chain: Chain, at: int) -> Case:
    return chain.node_alone(chain.nodes[at], tensors_of(chain))


def smaller_nodes(node: Case) -> Iterator[Case]:
    return vicinity.smaller(node) if node.op in OPERATORS else _smaller_neighbours(node)


def _smaller_neighbours(node: Case) -> Iterator[Case]:
    """They have no table, so each attribute and each axis is edited by itself."""
    data, others = node.tensor(0), dict(node.given()[1:])
    yield from (node.with_attributes(**{name: None}) for name in node.attributes)
    if others:
        yield node.with_inputs({max(others): None})
        scalars = {i: x.ravel()[:1].reshape(()) for i, x in others.items() if x.size}
        yield node.with_inputs(scalars).with_attributes(axis=None)
    for axis, length in enumerate(data.shape):
        yield node.with_inputs({0: tensors.drop_axis(data, axis)})
        for piece in tensors.cuts(length):
            shorter = node.with_inputs({0: tensors.cut(data, axis, piece)})
            alike = {i: x for i, x in others.items() if x.shape[axis : axis + 1] == (length,)}
            yield shorter
            yield shorter.with_inputs({i: tensors.cut(x, axis, piece) for i, x in alike.items()})
    for index, array in others.items():
        for axis, length in enumerate(array.shape):
            pieces = (tensors.cut(array, axis, slice(kept)) for kept in tensors.lower(length))
            yield from (node.with_inputs({index: each}) for each in pieces)
    for name, numbers in node.attributes.items():
        for at, number in enumerate(numbers if isinstance(numbers, list) else ()):
            for each in tensors.nearer_zero(number):
                yield node.with_attributes(**{name: [*numbers[:at], each, *numbers[at + 1 :]]})
    for simpler in tensors.simpler_values(data, plain(data.dtype, data.shape)):
        yield node.with_inputs({0: simpler})


def edited(chain: Chain, at: int, node: Case) -> Iterator[Chain]:
    """Chains that have `node` at this place, as far as its operands can be made to follow."""
    with contextlib.suppress(CaseError):
        changed = _put(chain, at, node_at(chain, at), node)
        is_same = (changed.nodes, changed.symbolic) == (chain.nodes, chain.symbolic)
        if not is_same or changed.leaves is not chain.leaves:
            yield from islice(_refitted(changed, chain, at, 0, {}), _MOST_FITS)


def with_shorter_axes(chain: Chain) -> Iterator[Chain]:
    """All axes of one length are cut together, since nodes and failures often need them equal."""
    leaves = {name: chain.leaves[name] for name in wiring.data_leaves(chain)}
    for length in sorted({n for leaf in leaves.values() for n in leaf.array.shape}, reverse=True):
        for piece in tensors.cuts(length):
            cut = {}
            for name, (array, source) in leaves.items():
                kept: Any = (*(piece if n == length else slice(None) for n in array.shape), ...)
                cut[name] = Leaf(array[kept].copy(), source)
            with contextlib.suppress(CaseError):
                yield from islice(_refitted(chain.with_leaves(cut), chain, -1, 0, {}), _MOST_FITS)


def _put(chain: Chain, at: int, old: Case, new: Case) -> Chain:
    """The chain with whatever `new` has that `old` has not."""
    node, inputs = chain.nodes[at], []
    for index, array in enumerate(new.inputs):
        # An input moves up when one before it goes.
        was = next((i for i, x in old.given() if x is array and i >= index), index)
        name, before = node.inputs[was] if was < len(node.inputs) else "", old.optional(was)
        if array is None:
            name = ""
        elif before is None:
            chain, name = wiring.with_leaf(chain, Leaf(array, new.source(index)))
        elif name in chain.leaves and _first_use(chain, name) == (at, was):
            if not identical(array, before) or new.source(index) != old.source(was):
                chain = chain.with_leaves({name: Leaf(array, new.source(index))})
        elif (array.shape, array.dtype) != (before.shape, before.dtype):
            chain = _fed_back(chain, name, before, array)
        inputs.append(name)
    count = output_count(new)
    chain = chain.with_node(
        at, Neighbour(node.op, tuple(inputs), node.outputs[:count], new.attributes)
    )
    return replace(_forgetting(chain, node.outputs[count:]), symbolic=new.symbolic)


def _first_use(chain: Chain, name: str) -> tuple[int, int]:
    """Only this input edits a leaf's values. Another has other plain ones, and would undo that."""
    at = next(at for at, node in enumerate(chain.nodes) if name in node.inputs)
    return at, chain.nodes[at].inputs.index(name)


def _forgetting(chain: Chain, gone: Collection[str]) -> Chain:
    """Nothing reads or returns these tensors any more."""

    def kept(names: Sequence[str]) -> tuple[str, ...]:
        return tuple(name for name in names if name not in gone)

    nodes = tuple(replace(node, inputs=kept(node.inputs)) for node in chain.nodes)
    return replace(chain, nodes=nodes, outputs=kept(chain.outputs))


def _fed_back(chain: Chain, name: str, old: Array, new: Array) -> Chain:
    """The chain with another leaf, from which `name` gets the shape of `new`, if not its values."""
    if (node := chain.producer(name)) is None:
        return chain.with_leaves({name: chain.leaves[name]._replace(array=new)})
    if node.op == "Transpose" and new.ndim == old.ndim:
        inverse = np.argsort(node.attributes.get("perm", range(old.ndim)[::-1]))
        return _fed_back(chain, node.inputs[0], *(x.transpose(inverse).copy() for x in (old, new)))
    if node.op in conversions.RULES and (leaf := chain.leaves.get(node.inputs[0])):
        resized = tensors.laid_over(leaf.array, plain(leaf.array.dtype, new.shape))
        return _fed_back(chain, node.inputs[0], leaf.array, resized)
    raise CaseError(f"{node.op} cannot be run backwards")


def _refitted(chain: Chain, old: Chain, fixed: int, at: int, known: Tensors) -> Iterator[Chain]:
    """Each node from `at` on, but for the `fixed` one, may follow its inputs' new shapes."""
    if at == len(chain.nodes):
        yield wiring.pruned(chain)
        return
    for option in [chain] if at == fixed else _fits(chain, old, at, known):
        node, given = option.nodes[at], _with_leaves(known, option)
        with contextlib.suppress(CaseError):
            answer = evaluate(option.node_alone(node, given))
            if answer.kind == "defined" and len(answer.outputs) == len(node.outputs):
                given.update(zip(node.outputs, answer.outputs, strict=True))
                yield from _refitted(option, old, fixed, at + 1, given)


def _with_leaves(known: Tensors, chain: Chain) -> Tensors:
    return known | {name: leaf.array for name, leaf in chain.leaves.items()}


def _fits(chain: Chain, old: Chain, at: int, known: Tensors) -> Iterator[Chain]:
    """The node as it is, and then those of its own edits that take the new shapes."""
    yield chain
    node, was = chain.nodes[at], node_at(old, at)
    now = chain.node_alone(node, _with_leaves(known, chain))
    shapes = {i: array.shape for i, array in was.given()}
    changed = [i for i, array in now.given() if array.shape != shapes.get(i)]
    bound = {i: x for i, x in now.given() if i in changed or node.inputs[i] not in chain.leaves}
    fitting = (
        replace(each.with_inputs(bound), symbolic=chain.symbolic)
        for each in (_edits(old, at) if changed else ())
        if all((y := each.optional(i)) is not None and y.shape == x.shape for i, x in bound.items())
    )
    yield from (_put(chain, at, now, each) for each in islice(fitting, _MOST_FITS))


@lru_cache(maxsize=16)
def _edits(chain: Chain, at: int) -> list[Case]:
    node = node_at(chain, at)
    return [*smaller_nodes(node), *(vicinity.nearby(node) if node.op in OPERATORS else ())]

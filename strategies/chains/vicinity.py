"""The cases around any failure. What is no chain is left to `strategies.vicinity`.

A neighbour that fails by itself has no recipe, so it is only made smaller.
"""

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import replace

from reference.case import Case, CaseError
from reference.cells import with_opset
from reference.chain import Chain, chain_of
from reference.dtypes import DType
from reference.ops import OPERATORS
from reference.subject import case_of
from strategies import vicinity
from strategies.chains import cutting, editing, wiring
from strategies.choices import Choices
from strategies.generic import tensors
from strategies.profile import by_type_parameter
from strategies.values import plain


def _cases(chains: Iterable[Chain]) -> Iterator[Case]:
    for chain in chains:
        with contextlib.suppress(CaseError):
            if chain.nodes and wiring.is_defined(chain):
                yield case_of(chain)


def _edited(chain: Chain, at: int, nodes: Iterable[Case]) -> Iterator[Case]:
    return _cases(each for node in nodes for each in editing.edited(chain, at, node))


def smaller(case: Case) -> Iterator[Case]:
    """Simpler cases, the boldest first."""
    if not case.is_chain and case.op in OPERATORS:
        yield from vicinity.smaller(case)
    elif wiring.is_defined(chain := chain_of(case)):
        yield from _cases(editing.with_shorter_axes(chain))
        for at in range(len(chain.nodes)):
            yield from _edited(chain, at, editing.smaller_nodes(editing.node_at(chain, at)))
        # They come last, since triage has tried them on the larger tensors.
        yield from cutting.parts(case)


def nearby(case: Case) -> Iterator[Case]:
    """Cases that may lack a trait which `case` has by chance."""
    if case.op not in OPERATORS:
        return
    if not case.is_chain:
        yield from vicinity.nearby(case)
    elif wiring.is_defined(chain := chain_of(case)):
        subject = editing.node_at(chain, chain.subject)
        yield from _edited(chain, chain.subject, vicinity.nearby(subject))


def step(case: Case, choices: Choices) -> Case:
    if case.op not in OPERATORS:
        return case
    if not case.is_chain:
        return vicinity.step(case, choices)
    if not wiring.is_defined(chain := chain_of(case)):
        return case
    subject = vicinity.step(editing.node_at(chain, chain.subject), choices)
    return next(_edited(chain, chain.subject, [subject]), case)


def variations(case: Case) -> Iterator[tuple[str, Case]]:
    """Each of the subject's settings with cases in which it has other values."""
    if case.op not in OPERATORS:
        return
    if not case.is_chain:
        yield from vicinity.variations(case)
    elif wiring.is_defined(chain := chain_of(case)):
        subject = editing.node_at(chain, chain.subject)
        own = subject.tensor(OPERATORS[case.op].typed_by).dtype
        for name, node in vicinity.variations(subject):
            moved = _at_opset(chain, node.opset)
            if name == "type":
                dtype = node.tensor(OPERATORS[case.op].typed_by).dtype
                found = _cases([_retyped(chain, moved, own, dtype)])
            elif name == "opset":
                found = _cases([moved])
            else:
                found = _edited(moved, chain.subject, [node] if name != "rank" else [])
            yield from ((name, each) for each in found)


def _at_opset(chain: Chain, opset: int) -> Chain:
    if opset == chain.opset:
        return chain
    moved = replace(chain, opset=opset)
    for at, node in enumerate(chain.nodes):
        if node.op in OPERATORS:
            attributes = with_opset(editing.node_at(chain, at), opset).attributes
            moved = moved.with_node(at, replace(node, attributes=attributes))
    return moved


def _retyped(chain: Chain, moved: Chain, old: DType, new: DType) -> Chain:
    """`moved` with another type in each leaf that is data of the type `old` to some node."""
    leaves = {}
    for at, node in enumerate(chain.nodes):
        if node.op in OPERATORS:
            places: Iterable[int] = by_type_parameter(editing.node_at(chain, at))["type"]
        else:
            places = range(len(node.inputs)) if node.op == "Conv" else [0]
        for place in places:
            leaf = chain.leaves.get(node.inputs[place])
            if leaf and leaf.array.dtype == old:
                is_plain = tensors.is_plain(leaf.array, place)
                other = tensors.converted(leaf.array, new, place)
                other = plain(new, other.shape, place) if is_plain else other
                leaves[node.inputs[place]] = leaf._replace(array=other)
    return moved.with_leaves(leaves)

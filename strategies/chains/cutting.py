"""A chain with fewer nodes, outputs or shared tensors."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace

from reference.case import Case, CaseError, Neighbour, Source
from reference.chain import Chain, Leaf, chain_of
from reference.neighbours.glue import MEASURES
from reference.ops import OPERATORS
from reference.subject import case_of, with_usual_subject
from strategies.chains import wiring
from strategies.chains.wiring import tensors_of


def lone_nodes(case: Case) -> list[Case]:
    """Each node of a defined graph, with the tensors that it reads there."""
    chain = chain_of(case)
    nodes = chain.nodes if wiring.is_defined(chain) else ()
    return [chain.node_alone(node, tensors_of(chain)) for node in nodes]


def _given(chain: Chain, gone: list[Neighbour], source: Source) -> Chain:
    """What these nodes computed is given instead."""
    leaves = {name: Leaf(tensors_of(chain)[name], source) for n in gone for name in n.outputs}
    return replace(chain.with_leaves(leaves), nodes=tuple(n for n in chain.nodes if n not in gone))


def _without(chain: Chain, gone: list[Neighbour]) -> Chain:
    """What these nodes computed is fed, and what only they read is returned."""
    rest = _given(chain, gone, "feed")
    freed = (name for node in gone for name in node.inputs if name and not rest.readers(name))
    return wiring.pruned(replace(rest, outputs=tuple(dict.fromkeys([*chain.outputs, *freed]))))


def _parts(chain: Chain) -> Iterator[Chain]:
    tensors = tensors_of(chain)
    yield chain
    for name in chain.outputs:
        rest = replace(chain, outputs=tuple(each for each in chain.outputs if each != name))
        # An output that no node reads goes only with its node.
        if chain.readers(name) or wiring.pruned(rest).producer(name) is None:
            yield rest
    for node in reversed(chain.nodes):
        # This also cuts off all that only the node needs, which may be a whole side branch.
        yield from (_given(chain, [node], source) for source in ("feed", "initializer"))
        yield _without(chain, [node])
        for place in wiring.data_places(node)[:2]:
            yield wiring.redirected(chain, dict.fromkeys(node.outputs, node.inputs[place]))
    for at, node in enumerate(chain.nodes):
        for place, name in enumerate(node.inputs):
            uses = sum(each.inputs.count(name) for each in chain.nodes)
            if name and uses > 1 and node.op not in MEASURES:
                leaf = chain.leaves.get(name, Leaf(tensors[name], "feed"))
                wider, own = wiring.with_leaf(chain, leaf)
                yield wiring.with_input(wider, at, place, own)
        for name in (each for each in node.attributes if node.op not in OPERATORS):
            others = {key: value for key, value in node.attributes.items() if key != name}
            yield chain.with_node(at, replace(node, attributes=others))


def parts(case: Case) -> Iterator[Case]:
    """Defined cases with less wiring, each with its usual subject. Some may be the same."""
    for each in _parts(chain_of(case)):
        with contextlib.suppress(CaseError):
            if wiring.is_defined(part := with_usual_subject(wiring.pruned(each))):
                yield case_of(part)

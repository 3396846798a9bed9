"""Adding nodes to a chain and taking them out. What cannot be judged raises CaseError."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from typing import Any

from reference.case import CaseError, Neighbour
from reference.chain import Chain, Leaf, Tensors
from reference.graph import evaluate, trace
from reference.ops import OPERATORS, clip, division, one_hot, reverse_sequence, slice
from reference.roles import Indices, Tensor

# A tensor that the chain has, a new one, or an omitted input.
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
def tensors_of(chain: Chain) -> Tensors:
    answer, tensors = trace(chain)
    if answer.kind != "defined":
        raise CaseError(f"a node has {answer.rule.name}")
    for node in (each for each in chain.nodes if each.op in _DISPUTED):
        if (rule := evaluate(chain.node_alone(node, tensors)).rule) is _DISPUTED[node.op]:
            raise CaseError(f"a node has {rule.name}")
    return tensors


def is_defined(chain: Chain) -> bool:
    try:
        tensors_of(chain)
    except CaseError:
        return False
    return True


def data_places(node: Neighbour) -> list[int]:
    """The inputs of a node that are tensors of data. Indices count only if it has no others."""
    if node.op not in OPERATORS:
        return [0]
    role = OPERATORS[node.op].role
    places = [at for at, name in enumerate(node.inputs) if name and isinstance(role(at), Tensor)]
    return [at for at in places if not isinstance(role(at), Indices)] or places


def data_leaves(chain: Chain) -> list[str]:
    read = (node.inputs[at] for node in chain.nodes for at in data_places(node))
    return [name for name in dict.fromkeys(read) if name in chain.leaves]


def with_leaf(chain: Chain, leaf: Leaf) -> tuple[Chain, str]:
    name = next(chain.free_names("x" if leaf.source == "feed" else "c"))
    return chain.with_leaves({name: leaf}), name


def inserted(
    chain: Chain,
    at: int,
    op: str,
    operands: Sequence[Operand],
    attributes: Mapping[str, Any],
    outputs: int = 1,
) -> tuple[Chain, tuple[str, ...]]:
    """The chain with a further node that nothing reads yet, and the names of its outputs."""
    inputs = []
    for each in operands:
        chain, name = with_leaf(chain, each) if isinstance(each, Leaf) else (chain, each or "")
        inputs.append(name)
    names = tuple(islice(chain.free_names("t"), outputs))
    nodes = (*chain.nodes[:at], Neighbour(op, tuple(inputs), names, attributes), *chain.nodes[at:])
    return replace(chain, nodes=nodes, subject=chain.subject + (at <= chain.subject)), names


def appended(
    chain: Chain,
    op: str,
    operands: Sequence[Operand],
    attributes: Mapping[str, Any],
    outputs: int = 1,
) -> Chain:
    """A last node, whose outputs come first among the graph's and replace those that it reads."""
    chain, names = inserted(chain, len(chain.nodes), op, operands, attributes, outputs)
    others = (name for name in chain.outputs if name not in chain.nodes[-1].inputs)
    return replace(chain, outputs=(*names, *others))


def computed(
    chain: Chain, leaf: str, op: str, operands: Sequence[Operand], attributes: Mapping[str, Any]
) -> Chain:
    """A first node, which takes the place of a leaf."""
    chain, (name,) = inserted(chain, 0, op, operands, attributes)
    return pruned(redirected(chain, {leaf: name}))


def with_input(chain: Chain, at: int, place: int, name: str) -> Chain:
    node = chain.nodes[at]
    inputs = (*node.inputs[:place], name, *node.inputs[place + 1 :])
    return chain.with_node(at, replace(node, inputs=inputs))


def redirected(chain: Chain, names: Mapping[str, str]) -> Chain:
    """Whatever reads or returns one tensor gets another."""
    nodes = [replace(n, inputs=tuple(names.get(x, x) for x in n.inputs)) for n in chain.nodes]
    outputs = dict.fromkeys(names.get(name, name) for name in chain.outputs)
    return replace(chain, nodes=tuple(nodes), outputs=tuple(outputs))


def pruned(chain: Chain) -> Chain:
    """Without what no output needs. If the subject goes, another must be chosen."""
    outputs = tuple(name for name in chain.outputs if name not in chain.leaves)
    needed, kept = set(outputs), list[int]()
    for at in reversed(range(len(chain.nodes))):
        if needed.intersection(chain.nodes[at].outputs):
            needed.update(chain.nodes[at].inputs)
            kept.insert(0, at)
    return replace(
        chain,
        nodes=tuple(chain.nodes[at] for at in kept),
        leaves={name: leaf for name, leaf in chain.leaves.items() if name in needed},
        outputs=outputs,
        subject=kept.index(chain.subject) if chain.subject in kept else 0,
    )

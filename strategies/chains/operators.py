"""Growing a chain by the operators that we test, and by sharing its tensors."""

from dataclasses import replace
from typing import Any

import numpy as np

from reference.case import Case, CaseError
from reference.cells import mode_of
from reference.chain import Chain, Leaf, chain_of
from reference.dtypes import Array, identical, type_name
from reference.ops import OPERATORS
from reference.roles import Tensor
from reference.schema import schema
from strategies import vicinity
from strategies.chains import nodes, wiring
from strategies.chains.wiring import Operand, tensors_of
from strategies.choices import Choices
from strategies.plans import Plan


def _any_op(opset: int, type_: str, choices: Choices) -> str:
    if not (ops := [op for op in OPERATORS if nodes.has_type(op, opset, type_)]):
        raise CaseError(f"no operator takes {type_}")
    return choices.pick(ops)


def _fitting(tensor: Array) -> dict[str, Any]:
    """The knobs of a node that is to read `tensor`. Its recipe may not manage to follow them."""
    return {"rank": tensor.ndim, "shape": list(tensor.shape)}


def _attached(chain: Chain, name: str, node: Case, choices: Choices) -> Chain:
    """`node` at the end, reading the tensor `name` in place of one of its own."""
    tensor, operator = tensors_of(chain)[name], OPERATORS[node.op]
    alike = [(i, x) for i, _, x in operator.inputs(node, Tensor) if x.dtype == tensor.dtype]
    places = [i for i, x in alike if x.shape == tensor.shape] or [i for i, _ in alike[:1]]
    if not places:
        raise CaseError(f"{node.op} has no place for the tensor")
    place = choices.pick([places[0], *places])
    operands: list[Operand] = [
        name if i == place else None if x is None else Leaf(x, node.source(i))
        for i, x in enumerate(node.inputs)
    ]
    return wiring.appended(chain, node.op, operands, node.attributes, operator.output_count(node))


def _read_by(chain: Chain, name: str, choices: Choices, op: str = "", mode: str = "") -> Chain:
    tensor = tensors_of(chain)[name]
    op = op or _any_op(chain.opset, type_name(tensor.dtype), choices)
    node = nodes.any_node(
        op, chain.opset, type_name(tensor.dtype), choices, mode, **_fitting(tensor)
    )
    return _attached(chain, name, node, choices)


def followed(chain: Chain, choices: Choices) -> Chain:
    return _read_by(chain, choices.pick(chain.outputs), choices)


def repeated(chain: Chain, choices: Choices) -> Chain:
    """The subject's operator again, mostly in the same mode, so that the two can be merged."""
    subject = chain.node_alone(chain.nodes[chain.subject], tensors_of(chain))
    mode = "" if choices.one_in(4) else mode_of(subject)
    return _read_by(chain, chain.outputs[0], choices, subject.op, mode)


def preceded(plan: Plan, choices: Choices) -> Chain:
    """Any operator and then the subject. It comes first, since nothing can be drawn backwards."""
    _, opset, type_, _ = plan.cell
    op = _any_op(opset, type_, choices)
    chain = chain_of(nodes.any_node(op, opset, type_, choices, rank=plan.knobs["rank"]))
    name = choices.pick(chain.outputs)
    plan = plan.with_knobs(**_fitting(tensors_of(chain)[name]))
    chain = _attached(chain, name, nodes.drawn(plan, choices, is_tame=True), choices)
    return replace(chain, subject=1, symbolic=plan.knobs["symbolic"])


def forked(chain: Chain, choices: Choices) -> Chain:
    """A second reader of a tensor, often of the first one's operator."""
    node = choices.pick(chain.nodes)
    name = node.inputs[choices.pick(wiring.data_places(node) or [0])]
    is_same = node.op in OPERATORS and choices.one_in(2)
    return _read_by(chain, name, choices, node.op if is_same else "")


def doubled(chain: Chain, choices: Choices) -> Chain:
    """The subject again on the same tensors, or nearly, for an optimiser to take for the same."""
    node = chain.nodes[chain.subject]
    own = chain.node_alone(node, tensors_of(chain))
    others = [each for _, each in vicinity.variations(own) if each.attributes != own.attributes]
    others = [each for each in others if each.opset == own.opset] + list(vicinity.nearby(own))
    shape = own.tensor(0).shape
    twin = choices.pick([own, *(each for each in others if each.tensor(0).shape == shape)])
    operands: list[Operand] = [None] * len(twin.inputs)
    for index, array in twin.given():
        old = own.optional(index)
        is_kept = old is not None and identical(old, array)
        operands[index] = node.inputs[index] if is_kept else Leaf(array, own.source(index))
    count = OPERATORS[node.op].output_count(twin)
    return wiring.appended(chain, node.op, operands, twin.attributes, count)


def joined(chain: Chain, choices: Choices) -> Chain:
    """One operand becomes a tensor that the chain has already, maybe the node's other operand."""
    tensors, earlier, options = tensors_of(chain), wiring.data_leaves(chain), []
    for at, node in enumerate(chain.nodes):
        for place in wiring.data_places(node):
            own = node.inputs[place]
            alike = (n for n in earlier if n != own and tensors[n].dtype == tensors[own].dtype)
            options += [(at, place, name) for name in alike if own in chain.leaves]
        earlier += node.outputs
    # A node whose operands all become constant would only be folded.
    options = [
        o for o in options if o[2] not in chain.leaves or chain.leaves[o[2]].source == "feed"
    ]
    if not options:
        raise CaseError("no node has an operand to spare")
    at, place, name = choices.pick(options)
    outputs = tuple(each for each in chain.outputs if each != name)
    return wiring.pruned(replace(wiring.with_input(chain, at, place, name), outputs=outputs))


def merged(chain: Chain, choices: Choices) -> Chain:
    """The graph's outputs, in any order, are the operands of one node. A lone one is used twice."""
    tensors, first = tensors_of(chain), chain.outputs[0]
    names = [name for name in chain.outputs if tensors[name].dtype == tensors[first].dtype]
    op = choices.pick([each for each in OPERATORS if schema(each).inputs[-1].is_variadic])
    attributes = {}
    if "axis" in schema(op).attributes:
        axis = choices.integer(-tensors[first].ndim, tensors[first].ndim - 1)
        own = chain.nodes[chain.subject].attributes.get("axis", 0)
        attributes["axis"] = axis if choices.one_in(2) else own
    return wiring.appended(
        chain, op, choices.shuffled(names) if names[1:] else names * 2, attributes
    )


def exposed(chain: Chain, choices: Choices) -> Chain:
    """An inner tensor, mostly the subject's, is an output too, so a rewrite must keep it."""
    node = choices.pick([chain.nodes[chain.subject]] * 2 + list(chain.nodes))
    outputs = dict.fromkeys([*chain.outputs, choices.pick(node.outputs)])
    return replace(chain, outputs=tuple(outputs))


def _perm(rank: int, choices: Choices) -> list[int]:
    """Half are between channels first and channels last."""
    if rank < 3:
        return list(range(rank))[::-1]
    layouts = ([0, *range(2, rank), 1], [0, rank - 1, *range(1, rank - 1)])
    return choices.pick(layouts) if choices.one_in(2) else choices.shuffled(range(rank))


def transposed(chain: Chain, choices: Choices) -> Chain:
    """Transposes on the data of one rank and on the outputs. Mostly, the latter undo the former."""
    names = sorted(wiring.data_leaves(chain), key=lambda name: -chain.leaves[name].array.ndim)
    rank = chain.leaves[names[0]].array.ndim if names else 0
    if not rank:
        raise CaseError("a scalar has no axes to move")
    perm, sides = _perm(rank, choices), choices.pick(("both",) * 6 + ("before", "after"))
    inverse = np.argsort(perm).tolist()
    others = [name for name in names[1:3] if chain.leaves[name].array.ndim == rank]
    for name in [] if sides == "after" else [names[0], *others[: choices.integer(0, 2)]]:
        array, source = chain.leaves[name]
        leaf = Leaf(array.transpose(inverse).copy(), source)
        chain = wiring.computed(chain, name, "Transpose", [leaf], {"perm": perm})
    for name in [] if sides == "before" else chain.outputs[: choices.integer(1, 2)]:
        if own := tensors_of(chain)[name].ndim:
            back = inverse if own == rank and not choices.one_in(4) else _perm(own, choices)
            is_default = back == list(range(own))[::-1] and choices.one_in(3)
            chain = wiring.appended(
                chain, "Transpose", [name], {} if is_default else {"perm": back}
            )
    return chain

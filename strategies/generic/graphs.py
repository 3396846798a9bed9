"""The neighbours that optimisers merge with an operator or move across it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from reference.case import ALONE, Case, Graph, Neighbour
from reference.cells import Cell
from reference.chain import RESULT, Chain, chain_of
from reference.dtypes import Array, integer_range
from reference.kit import Node
from reference.model import OUTPUT
from reference.neighbours.glue import MEASURES
from reference.schema import input_name, schema
from reference.traits import wording_of
from strategies.choices import Choices
from strategies.values import STYLES, Filling, numbered, plain, small_integers

_WINDOW_OPS = ("MaxPool", "AveragePool", "Conv")
_NEIGHBOURING = "a neighbouring"


def window_ops(cell: Cell) -> list[str]:
    return [op for op in _WINDOW_OPS if cell.type in schema(op, cell.opset).inputs[0].types]


def before_a_window(case: Case, cell: Cell, shape: Sequence[int], choices: Choices) -> Case:
    """`case`, whose output has `shape`, and a pool or Conv with sums exact in every float type."""
    op = choices.pick(window_ops(cell))
    sizes = (2, 2, 2, 4, 4, 1) if op == "AveragePool" else (2, 2, 3, 3, 3, 1)
    kernel = [choices.pick([each for each in sizes if each <= length]) for length in shape[2:]]
    if len(kernel) > 2:
        kernel = [min(each, 2) for each in kernel]
    attributes: dict[str, int | list[int]] = {"kernel_shape": kernel}
    own_pads = choices.pick(("omitted", "zero", "zero", "some"))
    if own_pads != "omitted":
        # A window of 2 with one pad still averages a power of two of elements.
        padded = [own_pads == "some" and each == 2 for each in kernel * 2]
        attributes["pads"] = [choices.integer(0, int(each)) for each in padded]
    if choices.one_in(4):
        attributes["strides"] = [choices.integer(1, 2) for _ in kernel]
    if op == "AveragePool" and choices.one_in(2):
        attributes["count_include_pad"] = choices.integer(0, 1)
    constants = {}
    if op == "Conv":
        weights, dtype = (choices.integer(1, 2), shape[1], *kernel), case.tensor(0).dtype
        numbers = np.arange(np.prod(weights)) % (1 if dtype.name == "bfloat16" else 3)
        constants["weights"] = numbered(dtype, numbers).reshape(weights)
    window = Neighbour(op, (RESULT, *constants), (OUTPUT,), attributes)
    return replace(case, graph=Graph(after=(window,), outputs=(OUTPUT,), constants=constants))


def between_transposes(case: Case, choices: Choices) -> Case:
    """`case` with the same first operand, now the result of a Transpose, and another after it."""
    axes = range(case.tensor(0).ndim)
    first = choices.shuffled(axes)
    second = choices.shuffled(axes) if choices.one_in(4) else np.argsort(first).tolist()
    before = Neighbour("Transpose", (input_name(case.op, 0),), ("transposed",), {"perm": first})
    after = Neighbour("Transpose", (RESULT,), (OUTPUT,), {"perm": second})
    graph = Graph((before,), {0: "transposed"}, (after,), (OUTPUT,))
    return as_graph_receives(replace(case, graph=graph))


def after_a_division(case: Case) -> Case:
    """`x op d` as `x op (x / d)`, which is how exporters write the shifts of random generators."""
    names = (input_name(case.op, 0), input_name(case.op, 1))
    return replace(case, graph=Graph((Neighbour("Div", names, ("quotient",)),), {1: "quotient"}))


def fill(case: Case, index: int, filling: Filling) -> Array | None:
    """The values that a neighbour needs of an input, if it needs any."""
    like, name = case.tensor(index), input_name(case.op, index)
    for node in case.graph.neighbours:
        is_divisor = node.op == "Div" and node.inputs[1] == name
        if not is_divisor and node.op not in _WINDOW_OPS:
            continue
        rng, is_plain = filling.rng(index), STYLES[filling.style] == "plain"
        if is_divisor:
            return plain(like.dtype, like.shape) if is_plain else _divisors(like, rng)
        # Optimisers merge a node into a window only if it fills with zero.
        if like.ndim == 0 and (is_plain or rng.random() < 0.7):
            return np.zeros((), like.dtype)
        return small_integers(like.dtype, like.shape, rng)
    return None


def _divisors(like: Array, rng: np.random.Generator) -> Array:
    """Mostly powers of two, which compilers turn into shifts."""
    low, high = integer_range(like.dtype)
    powers = [2**shift for shift in range(1, high.bit_length())]
    others = [n for n in (1, 3, 7, 10, high, -2, -3, -powers[-1]) if n >= low]
    options = np.array(powers if rng.random() < 0.7 else others, like.dtype)
    return np.asarray(rng.choice(options, like.shape), like.dtype)


def traits(case: Case) -> dict[str, bool]:
    """The structural traits that a graph gives its subject."""
    found = {f"{_NEIGHBOURING} {node.op}": True for node in case.graph.neighbours}
    if not case.is_chain:
        return found | dict.fromkeys(_OF_CHAINS, False)
    chain = chain_of(case)
    return found | {name: holds(chain) for name, holds in _OF_CHAINS.items()}


def is_trait(trait: str) -> bool:
    """Whether only a graph can have the trait with this id."""
    return wording_of(trait).startswith(_NEIGHBOURING) or trait in _OF_CHAINS


def _uses_twice(chain: Chain) -> bool:
    read = [name for node in chain.nodes if node.op not in MEASURES for name in node.inputs]
    constant = {name for name, leaf in chain.leaves.items() if leaf.source != "feed"}
    return any(read.count(name) > 1 for name in read if name and name not in constant)


def _drops_an_output(chain: Chain) -> bool:
    computed = (name for node in chain.nodes for name in node.outputs)
    return any(name not in chain.outputs and not chain.readers(name) for name in computed)


def _has(attribute: str) -> Callable[[Chain], bool]:
    return lambda chain: any(attribute in node.attributes for node in chain.nodes)


_OF_CHAINS: dict[str, Callable[[Chain], bool]] = {
    "a tensor used twice": _uses_twice,
    "an inner tensor as an output": lambda chain: any(map(chain.readers, chain.outputs)),
    "an unused output": _drops_an_output,
    **{f"a window with {name}": _has(name) for name in ("auto_pad", "ceil_mode", "dilations")},
}


def _perm(node: Neighbour, rank: int) -> list[int]:
    return list(node.attributes.get("perm", range(rank)[::-1]))


def _first_perm(case: Case) -> list[int] | None:
    """How the first input is transposed on its way to the subject, if that is all that happens."""
    before, data = case.graph.before, case.optional(0)
    if (
        data is None
        or case.is_chain
        or [node.op for node in before] != ["Transpose"]
        or 0 not in case.graph.operands
    ):
        return None
    perm = _perm(before[0], data.ndim)
    return perm if sorted(perm) == list(range(data.ndim)) else None


def as_subject_sees(case: Case) -> Case:
    """`case` with its first input transposed as the graph will. Edits work on this."""
    perm = _first_perm(case)
    return case if perm is None else case.with_inputs({0: case.tensor(0).transpose(perm).copy()})


def as_graph_receives(case: Case) -> Case:
    """The inverse of `as_subject_sees`."""
    if (perm := _first_perm(case)) is None:
        return case
    return case.with_inputs({0: case.tensor(0).transpose(np.argsort(perm)).copy()})


def alone(case: Case) -> Case:
    return replace(as_subject_sees(case), graph=ALONE)


def with_fewer_nodes(case: Case) -> Iterator[Case]:
    graph = case.graph
    if case.is_graph:
        yield alone(case)
    if graph.before and graph.after and not case.is_chain:
        yield replace(as_subject_sees(case), graph=replace(graph, before=(), operands={}))
        yield replace(case, graph=Graph(graph.before, graph.operands))


def without_axis(node: Node[Any], axis: int) -> Node[Any]:
    """The node with the Transposes around it adjusted to a subject that has lost `axis`."""
    graph, rank = node.case.graph, len(node.rows)

    def adjusted(each: Neighbour, is_before: bool) -> Neighbour:
        perm = _perm(each, rank)
        if each.op != "Transpose" or len(perm) != rank:
            return each
        gone = perm[axis] if is_before else axis
        return replace(each, attributes={"perm": [at - (at > gone) for at in perm if at != gone]})

    before = tuple(adjusted(each, True) for each in graph.before)
    after = tuple(adjusted(each, False) for each in graph.after)
    return replace(node, case=replace(node.case, graph=replace(graph, before=before, after=after)))

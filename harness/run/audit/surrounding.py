"""Cases for a node together with its direct neighbours, as far as the reference can judge them."""

import contextlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import onnx
from onnx import helper, numpy_helper

from harness.run.audit.configuring import cases_for
from harness.run.audit.guessing import MOST_ELEMENTS, SHORTENED, Guess
from harness.run.audit.nodes import Node, Operand
from reference.case import Case, CaseError, Source
from reference.dtypes import Array, DType, is_float, onnx_code
from reference.graph.evaluation import evaluate
from reference.graph.model import subject_name
from reference.graph.parsing import from_model
from reference.kit import roles
from reference.kit.dimensions import Shaped
from reference.registry import OPERATORS
from strategies import shapes
from strategies.choices import Seeded
from strategies.values import numbered

# A rewrite is as wrong on a small tensor, and the reference's pools and Conv are slow.
_MOST_ELEMENTS = 2**14
_LENGTHS = (8, 1)
_MOST_NEIGHBOURS = 6
# Small integers, which neighbours carry exactly. Among negative ones, a padded 0 is the maximum.
_SIGNS = ((1, -1), (-1,), (1,))

# The tensors that a graph is given, by name.
Leaves = dict[str, tuple[Array, Source]]


@dataclass(frozen=True)
class Surrounded:
    """`changes` are the ways in which the cases differ from the model."""

    cases: tuple[Case, ...] = ()
    neighbours: tuple[Node, ...] = ()
    changes: tuple[str, ...] = ()


def surround(node: Node) -> Surrounded:
    """Neighbours join one by one. One with which no case has a defined result stays out."""
    subjects, best = list(_subjects(node)) if node.neighbours else [], Surrounded()
    for near in node.neighbours[:_MOST_NEIGHBOURS]:
        joined = tuple(dict.fromkeys((*best.neighbours, *near)))
        if any(each.obstacle for each in near):
            continue
        for (guess, alone), is_plain in product(subjects, (False, True)):
            if (found := _attempt(guess, alone, joined, is_plain=is_plain)).cases:
                best = found
                break
    return best


def _subjects(node: Node) -> Iterator[tuple[Guess, Case]]:
    for length in _LENGTHS:
        guess = Guess(node, length, Seeded(length), [], most=_MOST_ELEMENTS)
        with contextlib.suppress(CaseError):
            yield guess, cases_for(guess)[0]


def _attempt(
    guess: Guess, alone: Case, neighbours: tuple[Node, ...], *, is_plain: bool
) -> Surrounded:
    """`is_plain` replaces the neighbours' float constants, such as weights and scales."""
    cases, changes = [], ["shorter axes"] if SHORTENED in guess.notes else []
    for signs in _SIGNS:
        with contextlib.suppress(CaseError):
            leaves = _leaves(guess, alone, neighbours, signs, changes, is_plain=is_plain)
            feeds = {name: array for name, (array, source) in leaves.items() if source == "feed"}
            case = from_model(_model(guess.node, alone, neighbours, leaves), feeds)
            cases += [case] if evaluate(case).kind == "defined" else []
    return Surrounded(tuple(cases), neighbours, tuple(dict.fromkeys(changes)))


def _leaves(
    guess: Guess,
    alone: Case,
    neighbours: Sequence[Node],
    signs: Sequence[int],
    changes: list[str],
    *,
    is_plain: bool,
) -> Leaves:
    node, rng, leaves = guess.node, np.random.default_rng(0), Leaves()
    # A neighbour's axis is shortened like the subject's first axis of the same length.
    lengths: dict[int | None, int] = {None: guess.length}
    for index, array in alone.given():
        for known, length in zip(guess.operand(index).shape or (), array.shape, strict=False):
            lengths.setdefault(known, length)
        role, source = OPERATORS[node.op].role(index), alone.source(index)
        if (
            source == "feed"
            and isinstance(role, roles.Data | Shaped)
            and not isinstance(role, roles.Indices)
        ):
            array = _small(array.dtype, array.shape, signs, rng)
        leaves[node.inputs[index]] = array, source
    computed = {name for each in (node, *neighbours) for name in each.outputs}
    for near in neighbours:
        for index, (name, operand) in enumerate(zip(near.inputs, near.operands, strict=True)):
            if operand is None or name in leaves or name in computed:
                continue
            if operand.value is not None and not (is_plain and is_float(operand.value.dtype)):
                leaves[name] = operand.value, operand.source
                continue
            role = OPERATORS[near.op].role(index)
            if operand.dtype is None or isinstance(role, roles.Integers):
                raise CaseError(f"too little is known of the inputs of {near.op}")
            shape = _shape(operand, alone, lengths, changes)
            if isinstance(role, roles.Indices):
                array = np.full(shape, role.first, operand.dtype)
            else:
                array = _small(operand.dtype, shape, signs, rng)
            if operand.value is None and not operand.is_weight:
                leaves[name] = array, "feed"
            else:
                changes.append("other constants")
                leaves[name] = (array if array.ndim > 1 else np.ones_like(array)), "initializer"
    return {name: each for name, each in leaves.items() if name not in computed}


def _shape(
    operand: Operand, alone: Case, lengths: Mapping[int | None, int], changes: list[str]
) -> list[int]:
    if operand.is_symbolic:
        changes.append("guessed lengths")
    if operand.shape is None:
        return list(alone.tensor(0).shape)
    shape = shapes.fit([lengths.get(n, n or 0) for n in operand.shape], MOST_ELEMENTS)
    if any(known not in (None, n) for known, n in zip(operand.shape, shape, strict=True)):
        changes.append("shorter axes")
    return shape


def _small(
    dtype: DType, shape: Sequence[int], signs: Sequence[int], rng: np.random.Generator
) -> Array:
    numbers = rng.integers(1, 8, shape)
    if dtype.kind in "Obu":
        return numbered(dtype, numbers)
    return np.asarray(numbers * rng.choice(signs, shape)).astype(dtype)


def _model(node: Node, alone: Case, neighbours: Sequence[Node], leaves: Leaves) -> onnx.ModelProto:
    nodes = sorted((node, *neighbours), key=lambda each: each.place)
    model = onnx.ModelProto(opset_import=[helper.make_opsetid("", node.opset)])
    graph = model.graph
    for name, (array, source) in leaves.items():
        if source == "feed":
            shape = [None] * array.ndim if alone.symbolic else array.shape
            graph.input.append(helper.make_tensor_value_info(name, onnx_code(array.dtype), shape))
        elif source == "constant":
            value = numpy_helper.from_array(array)
            graph.node.append(helper.make_node("Constant", [], [name], value=value))
        else:
            graph.initializer.append(numpy_helper.from_array(array, name))
    for each in nodes:
        name = subject_name(node.op) if each is node else ""
        attributes = alone.attributes if each is node else each.attributes
        graph.node.append(helper.make_node(each.op, each.inputs, each.outputs, name, **attributes))
    # A tensor that the rest of the model reads stays an output, as that can rule out a rewrite.
    inside = Counter(name for each in nodes for name in each.inputs)
    for each in nodes:
        for name, readers in zip(each.outputs, each.readers, strict=True):
            if name and (readers > inside[name] or not inside[name]):
                graph.output.add(name=name)
    return model

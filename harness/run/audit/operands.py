"""Shapes and settings for a node's inputs, where the model leaves them open.

How an operator's shapes must agree is not written here. They are guessed, the likeliest way first,
and the reference says which guess fits.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from harness.run.audit.guessing import MOST_ELEMENTS, Guess
from harness.run.audit.loading import MOST_CONSTANT
from harness.run.audit.shortening import least_lengths, shortened
from reference.answer import Rule
from reference.case import Case, CaseError
from reference.kit import roles
from reference.kit.operator import Node, attribute_of
from reference.registry import OPERATORS
from reference.schema import violation

_USUAL_RANK = 4
_GUESSES = 600
# A free axis follows no other input, or those that are aligned with it from the last or first axis.
_ALIGNMENTS = (None, -1, 1)

Shapes = Mapping[int, list[int | None]]


def blanks(guess: Guess) -> Iterator[Case]:
    """The node with blank data, in each way that fits, for an operator that is a table of rows.

    If none does, it yields the first that was tried.
    """
    first, has_fitted = _guessed(guess, 0), False
    for number in range(_GUESSES if guess.notes else 1):
        case = _guessed(guess, number) if number else first
        if (node := _fitting(guess, case)) is not None:
            has_fitted = True
            yield shortened(guess, _lengthened(guess, node))
    if not has_fitted:
        yield first


def _fitting(guess: Guess, case: Case) -> Node[Any] | None:
    """The case as a table, if it is valid and agrees with all that the model says."""
    operator = OPERATORS[case.op]
    if violation(case) or isinstance(node := operator.read(case), Rule):
        return None
    for index, array in case.given():
        operand, role = guess.operand(index), operator.role(index)
        if not operand.is_symbolic and operand.shape != array.shape:
            return None
        is_fixed_indices = operand.value is not None and index > 0
        if is_fixed_indices and isinstance(role, roles.Indices) and not role.fits(node, array):
            return None
    return node


def _guessed(guess: Guess, number: int) -> Case:
    """The first guesses are regular. Later ones have random lengths and ranks."""
    operator, choices, is_random = OPERATORS[guess.node.op], guess.choices, number >= 3
    given = {i: operator.role(i) for i, each in enumerate(guess.node.operands) if each is not None}
    rank, inputs = _rank(guess, given), {}
    shapes = {
        index: guess.shape(index, choices.integer(1, rank) if is_random else rank)
        for index, role in given.items()
        if isinstance(role, roles.Data)
    }
    numbers = _numbers(guess) if is_random else []
    for index, role in given.items():
        operand = guess.operand(index)
        if operand.value is not None:
            inputs[index] = operand.value
        elif index in shapes:
            lengths = [
                choices.pick(numbers) if numbers and known is None and choices.one_in(2) else usual
                for known, usual in zip(
                    shapes[index],
                    _aligned(shapes, index, _ALIGNMENTS[number % 3], guess.length),
                    strict=True,
                )
            ]
            inputs[index] = guess.blank(index, lengths)
        elif not isinstance(role, roles.Integers):
            usual_shape = [2] if isinstance(role, roles.Pair) else []
            if operand.is_symbolic:
                guess.note(index, "has no known shape; took the usual one")
            known = [n or max(usual_shape, default=1) for n in operand.shape or ()]
            inputs[index] = guess.blank(index, known or usual_shape)
    return _with_settings(guess, guess.case(inputs), [i for i in given if i not in inputs])


def _aligned(shapes: Shapes, index: int, step: int | None, length: int) -> list[int]:
    """An input's shape, in which a free axis follows another input's, or else has `length`."""
    others = [each[::step] for each in shapes.values()] if step else []
    found = []
    for at, known in enumerate(shapes[index][::step]):
        fixed = (n for each in others for n in each[at : at + 1] if n is not None and n != 1)
        found.append(next(fixed, length) if known is None else known)
    return found[::step]


def _numbers(guess: Guess) -> list[int]:
    """What else the length of a free axis may have to be, going by the rest of the node."""
    found = {1, 2, guess.length}
    for operand in filter(None, guess.node.operands):
        found.update(filter(None, operand.shape or ()))
        if operand.value is not None and operand.value.dtype.kind in "iu":
            entries = [abs(each) for each in operand.value.ravel().tolist()]
            found.update([*entries[:8], sum(entries), max(entries, default=0) + guess.length])
    found.update(n * n * guess.length for n in guess.node.attributes.values() if type(n) is int)
    return sorted(each for each in found if 0 < each <= MOST_ELEMENTS)


def _rank(guess: Guess, given: Mapping[int, roles.Role | None]) -> int:
    """That of its data, or else what its settings suggest."""
    operands = [(role, guess.operand(index)) for index, role in given.items()]
    ranks = [len(o.shape) for role, o in operands if isinstance(role, roles.Data) and o.shape]
    for role, operand in reversed(operands) if not ranks else ():
        if isinstance(role, roles.Axes):
            named = [] if operand.value is None else operand.value.ravel().tolist()
            return max([_USUAL_RANK, *(max(axis + 1, -axis) for axis in named)])
        is_listed = isinstance(role, roles.PerAxis) and operand.shape and operand.shape[0]
        if is_listed and not OPERATORS[guess.node.op].is_along_one_axis:
            return _count(guess) or 1
    lists = [len(each) for each in guess.node.attributes.values() if isinstance(each, list)]
    return max(ranks or lists, default=_USUAL_RANK)


def _count(guess: Guess) -> int | None:
    """How many axes the node's settings name, if their shapes tell."""
    for index, operand in enumerate(guess.node.operands):
        role = OPERATORS[guess.node.op].role(index)
        if operand and operand.shape and operand.shape[0] and isinstance(role, roles.Integers):
            if operand.shape[0] > MOST_CONSTANT:
                raise CaseError(f"its settings are past the limit of {MOST_CONSTANT:,} entries")
            return operand.shape[0] // (len(role.columns) if isinstance(role, roles.PerAxis) else 1)
    return None


def _with_settings(guess: Guess, case: Case, unknown: list[int]) -> Case:
    """`case` with small settings for the last axes, in the inputs that are computed at run time."""
    operator = OPERATORS[case.op]
    if unknown and operator.row is None:
        raise CaseError("its settings are computed at run time, and no guess would fit")
    lengths = list(case.tensor(0).shape) if unknown else []
    table = _table(guess, case, lengths or [1], unknown) if unknown else None
    for index in unknown:
        role, shape = operator.role(index), guess.operand(index).shape
        assert isinstance(role, roles.Integers) and table is not None
        guess.note(index, "is computed at run time; tried small values that fit the last axes")
        like = np.zeros([1] * len(shape or ()), guess.dtype(index))
        if role.spans(like) is None:
            array = role.array(table, like)
        else:  # It is a shape, and may stretch the axes of length 1.
            count = _count(guess) or len(lengths)
            own = ([1] * count + lengths)[len(lengths) :]
            array = np.array([guess.length if n == 1 else n for n in own], like.dtype)
        case = case.with_inputs({index: array})
    return case


def _table(guess: Guess, case: Case, lengths: list[int], unknown: list[int]) -> roles.Table[Any]:
    operator, rank, rows = OPERATORS[case.op], len(lengths), []
    for axis, length in enumerate(lengths):
        # Only the last three axes are changed, or the output could be huge.
        most = min(length - 1, 3) if axis >= rank - 3 else 0
        idle = operator.idle(length)
        rows.append(idle._make([length, *(n + guess.choices.integer(0, most) for n in idle[1:])]))
    if given := operator.inputs(case, roles.Axes):
        axes = given[0][2].ravel().tolist()
    elif operator.is_along_one_axis:
        axes = [attribute_of(case, name) for name in operator.named(roles.Axis)] or [-1]
    elif any(isinstance(operator.role(index), roles.Axes) for index in unknown):
        axes = list(range(rank))[-(_count(guess) or 1) :]
    else:
        axes = list(range(rank))[: _count(guess)]
    # If the axis is divided, each output gets a part.
    size, rest = divmod(lengths[axes[0] % rank] if axes else 0, len(guess.node.outputs) or 1)
    parts = tuple(size + (at < rest) for at in range(len(guess.node.outputs)))
    return roles.Table(tuple(rows), tuple(axis % rank for axis in axes), parts=parts)


def _lengthened(guess: Guess, node: Node[Any]) -> Node[Any]:
    """A free axis is made longer than its settings reach."""
    data, known = node.case.tensor(0), guess.operand(0).shape
    if not node.operator.named(roles.PerAxis):
        return node
    lengths = [
        max(length, least) if known is None or known[axis] is None else length
        for axis, (length, least) in enumerate(zip(data.shape, least_lengths(node), strict=True))
    ]
    return _fitting(guess, node.case.with_inputs({0: guess.blank(0, lengths)})) or node

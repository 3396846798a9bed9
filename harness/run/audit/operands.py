"""Types, shapes and settings for a node's inputs, where the model leaves them open or too large."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from harness.run.audit.nodes import Node, Operand
from reference import roles
from reference.answer import Rule
from reference.case import Case, CaseError, check_limits
from reference.cells import usual_cell
from reference.dtypes import Array, DType, dtype_of, zeros
from reference.ops import OPERATORS
from reference.schema import input_name, schema
from strategies import shapes
from strategies.choices import Choices
from strategies.values import placeholder

MOST_ELEMENTS = 2**20
SHORTENED = "its tensors are large; tested with all axes shortened, and then all but one"
_USUAL_RANK = 4


@dataclass(frozen=True)
class Guess:
    """One choice for all that is unknown: a free axis has `length`.

    `notes` collects the assumptions. In tensors that are too large, the axis `whole` is kept.
    """

    node: Node
    length: int
    choices: Choices
    notes: list[str]
    whole: int = -1

    def operand(self, index: int) -> Operand:
        if index >= len(self.node.operands) or (operand := self.node.operands[index]) is None:
            raise CaseError(f"it lacks its input {index}")
        return operand

    def note(self, index: int, text: str) -> None:
        self.notes.append(f"{input_name(self.node.op, index)} {text}")

    def dtype(self, index: int) -> DType:
        """An input's type, or that of another which must share it."""
        found, own = schema(self.node.op), schema(self.node.op).input(index)
        if own is None:
            raise CaseError(f"it has an input {index}, which the schema lacks")
        for at, operand in [(index, self.operand(index)), *enumerate(self.node.operands)]:
            is_same = (other := found.input(at)) and other.type_parameter == own.type_parameter
            if is_same and operand and operand.dtype is not None:
                return operand.dtype
        usual = usual_cell(self.node.op).type
        name = usual if usual in own.types else own.types[-1]
        self.note(index, f"has no known type; took {name}")
        return dtype_of(name)

    def shape(self, index: int, rank: int) -> list[int | None]:
        known = self.operand(index).shape
        if known is None:
            self.note(index, f"has no known shape; took rank {rank}")
        elif free := [str(axis) for axis, length in enumerate(known) if length is None]:
            self.note(index, f"has symbolic axis {', '.join(free)}; tried several lengths")
        return [None] * rank if known is None else list(known)

    def fit(
        self, lengths: list[int], keep: tuple[int, ...] = (), most: int = MOST_ELEMENTS
    ) -> list[int]:
        if (fitted := shapes.fit(lengths, most, (*keep, self.whole))) != lengths:
            self.notes.append(SHORTENED)
        return fitted

    def case(self, inputs: Mapping[int, Array]) -> Case:
        node = self.node
        is_symbolic = any(o and (o.shape is None or None in o.shape) for o in node.operands)
        return Case(node.op, node.opset, (), node.attributes, symbolic=is_symbolic).with_inputs(
            inputs
        )


def blank(guess: Guess) -> Case:
    """The node with blank data, for any operator that is a table of rows."""
    operator = OPERATORS[guess.node.op]
    given = {i: operator.role(i) for i, each in enumerate(guess.node.operands) if each is not None}
    rank = _rank(guess, given)
    known = {i: guess.shape(i, rank) for i, role in given.items() if isinstance(role, roles.Data)}
    # Aligned from the last axis, a free length follows that of another input.
    columns = [[s[at - rank] for s in known.values() if rank - at <= len(s)] for at in range(rank)]
    fixed = [next((n for n in column if n not in (1, None)), None) for column in columns]
    lengths = [guess.length if each is None else each for each in fixed]
    inputs = {}
    for index, role in given.items():
        operand = guess.operand(index)
        if isinstance(role, roles.Integers) and operand.value is not None:
            inputs[index] = operand.value
        elif not isinstance(role, roles.Integers):
            shape = known.get(index, [n or 1 for n in operand.shape or ()])
            full = [lengths[at - len(shape)] if n is None else n for at, n in enumerate(shape)]
            # It takes no memory, however large the model's tensor is.
            inputs[index] = np.broadcast_to(zeros((), guess.dtype(index)), full)
    case = _with_settings(guess, guess.case(inputs), [i for i in given if i not in inputs], rank)
    node = operator.read(case)
    if isinstance(node, Rule) or node.doubt is roles.REPEATED_AXIS:
        return case
    is_free = [
        None in column and length is None for column, length in zip(columns, fixed, strict=True)
    ]
    rows = _fitted(guess, node.rows, is_free)
    check_limits([row.length for row in rows], "its input")
    table = roles.Table(tuple(rows), node.axes)
    return operator.write(case, table, lambda _, old, shape: placeholder(old.dtype, shape))


def _rank(guess: Guess, given: Mapping[int, roles.Role | None]) -> int:
    """That of its data, or else what its settings suggest."""
    operands = [(role, guess.operand(index)) for index, role in given.items()]
    ranks = [
        len(o.shape) for role, o in operands if isinstance(role, roles.Data) and o.shape is not None
    ]
    for role, operand in reversed(operands) if not ranks else ():
        if isinstance(role, roles.Axes):
            named = [] if operand.value is None else operand.value.ravel().tolist()
            return max([_USUAL_RANK, *(max(axis + 1, -axis) for axis in named)])
        if isinstance(role, roles.PerAxis) and operand.shape and operand.shape[0]:
            return operand.shape[0] // len(role.columns)
    return max(ranks, default=_USUAL_RANK)


def _with_settings(guess: Guess, case: Case, unknown: list[int], rank: int) -> Case:
    """`case` with small settings for the last axes, in the inputs that are computed at run time."""
    operator, count = OPERATORS[case.op], 1
    for index, operand in enumerate(guess.node.operands):
        if operand and operand.shape and isinstance(role := operator.role(index), roles.Integers):
            columns = len(role.columns) if isinstance(role, roles.PerAxis) else 1
            count = (operand.shape[0] or 1) // columns or 1
    axes = next((a.ravel().tolist() for _, _, a in operator.inputs(case, roles.Axes)), range(rank))
    if any(isinstance(operator.role(index), roles.Axes) for index in unknown):
        axes = range(rank)[-count:]
    rows = []
    for axis, length in enumerate(case.tensor(operator.typed_by).shape if unknown else ()):
        # Only the last three axes are changed, or the output could be huge.
        most = min(length - 1, 3) if axis >= rank - 3 else 0
        idle = operator.idle(length)
        rows.append(idle._make([length, *(n + guess.choices.integer(0, most) for n in idle[1:])]))
    table = roles.Table(tuple(rows), tuple(axis % max(rank, 1) for axis in axes))
    for index in unknown:
        role = operator.role(index)
        assert isinstance(role, roles.Integers)
        guess.note(index, "is computed at run time; tried small values that fit the last axes")
        case = case.with_inputs({index: np.array(role.entries(table), guess.dtype(index))})
    return case


def _fitted(guess: Guess, rows: tuple[Any, ...], is_free: list[bool]) -> list[Any]:
    """Shorter rows, if need be. A free or shortened axis stays longer than its settings reach."""
    has_settings = OPERATORS[guess.node.op].named(roles.PerAxis)
    least = [1 + sum(map(abs, row[1:])) if has_settings else 1 for row in rows]
    full = [
        max(r.length, n) if free else r.length
        for r, n, free in zip(rows, least, is_free, strict=True)
    ]
    lengths = (
        max(n, min(low, whole)) for n, low, whole in zip(guess.fit(full), least, full, strict=True)
    )
    return [row._replace(length=length) for row, length in zip(rows, lengths, strict=True)]

"""Editing a case as a table: delete a row, reset a row, move its numbers.

No edit knows what a column means. The reference says what has become of each edited case.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate, combinations, pairwise
from typing import Any

import numpy as np

from reference.case import MAX_ELEMENTS, MAX_RANK, Case
from reference.cells import data_elements, data_of
from reference.dtypes import Array, identical
from reference.kit import roles
from reference.kit.operator import Node
from reference.kit.roles import Table
from reference.registry import OPERATORS
from reference.schema import schema
from strategies.generic import indices, tensors
from strategies.generic.contents import node_of, plain_values

# What happens to a tensor that has an axis for each row.
Move = Callable[[Array], Array]
# Lengthening every axis at once multiplies their growth, and the output may be far larger still.
_MOST_ROOMY_ELEMENTS = 4096
# An axis that moves from one input to another multiplies that one's size.
_MOST_ELEMENTS = 2**21


def rewritten(
    node: Node[Any],
    rows: Sequence[Any],
    axes: Sequence[int],
    move: Move = lambda array: array,
    parts: Sequence[int] = (),
    *,
    stays_plain: bool = True,
) -> Case:
    """The node with other rows and axes. Its data is moved, and then cut or extended to fit.

    With `stays_plain`, plain values are counted anew instead.
    """
    table, operator = Table(tuple(rows), tuple(axes)), node.operator
    if node.parts:
        table = replace(table, parts=_refitted(parts or node.parts, table.rows[table.axis].length))
    shapes = (role.shape(table, i) for i, role, _ in operator.inputs(node.case, roles.Data))
    if sum(map(math.prod, shapes)) > max(_MOST_ELEMENTS, 2 * data_elements(node.case)):
        return node.case

    def data(index: int, old: Array, shape: list[int]) -> Array:
        role = operator.role(index)
        assert isinstance(role, roles.Data)
        base = plain_values(role, table, index, old.dtype, shape)
        if stays_plain and identical(old, plain_values(role, node, index, old.dtype, old.shape)):
            return base
        before, after = _by_row(role, node, index, old), _by_row(role, table, index, base)
        if before is None or after is None:
            new = tensors.laid_over(old, base)
        else:
            new = tensors.laid_over(move(before), after).reshape(shape)
        if isinstance(role, roles.Indices):
            return indices.kept_in_range(role, node, table, new)
        return new

    return operator.write(node.case, table, data)


def _by_row(role: roles.Data, table: Table[Any], index: int, array: Array) -> Array | None:
    """The tensor with exactly one axis for each row. None if one of its own axes has no row."""
    places = role.places(table, index)
    if len(places) != array.ndim:
        return None
    lengths = dict(zip(places, array.shape, strict=True))
    return array.reshape([lengths.get(at, 1) for at in range(len(table.rows))])


def _refitted(parts: Sequence[int], total: int) -> tuple[int, ...]:
    """Parts in about the same proportion that add up to `total`. None becomes empty needlessly."""
    least = [min(each, 1) for each in parts]
    least = least if sum(least) <= total else [0] * len(parts)
    ends = list(accumulate(each - kept for each, kept in zip(parts, least, strict=True)))
    spare = total - sum(least)
    marks = [0, *(end * spare // max(ends[-1], 1) for end in ends[:-1]), spare]
    return tuple(kept + b - a for kept, (a, b) in zip(least, pairwise(marks), strict=True))


def with_row(node: Node[Any], axis: int, row: Any, move: Move = lambda array: array) -> Case:
    return rewritten(node, [*node.rows[:axis], row, *node.rows[axis + 1 :]], node.axes, move)


def _without_rows(node: Node[Any]) -> Iterator[Case]:
    rank = len(node.rows)
    for gone in range(rank):
        places = [(each % rank, each < 0) for each in node.axes if each % rank != gone]
        axes = [at - (at > gone) - (rank - 1) * is_negative for at, is_negative in places]
        if axes or not node.operator.is_along_one_axis:
            rows = node.rows[:gone] + node.rows[gone + 1 :]
            yield rewritten(
                node,
                rows,
                axes,
                lambda array, gone=gone: tensors.drop_axis(array, gone),  # type: ignore[misc]
            )


def _with_idle_rows(node: Node[Any], before: int, after: int) -> Case:
    idle = node.operator.idle(1)
    axes = [each - after if each < 0 else each + before for each in node.axes]
    rows = [*[idle] * before, *node.rows, *[idle] * after]
    return rewritten(node, rows, axes, lambda array: array.reshape(array.shape + (1,) * after))


def _with_table(case: Case) -> Node[Any] | None:
    return node_of(case) if OPERATORS[case.op].row else None


def smaller(case: Case) -> Iterator[Case]:
    """Simpler cases, the boldest first."""
    node, operator = _with_table(case), OPERATORS[case.op]
    has_one_type = len({array.dtype for _, array in case.given()}) == 1
    if schema(case.op).inputs[-1].is_variadic and has_one_type:
        for some in _fewer(range(len(case.inputs))):
            inputs, sources = (case.inputs[i] for i in some), map(case.source, some)
            yield replace(case, inputs=tuple(inputs), sources=tuple(sources))
    for index, _ in case.given():
        if (parameter := schema(case.op).input(index)) and not parameter.is_required:
            fewer = case.with_inputs({index: None})
            yield fewer if node is None else _as(node, fewer)
    if node is None:
        yield from _smaller_without_table(case)
        return
    yield from _with_smaller_parts(node)
    places = [each % len(node.rows) for each in node.axes]
    yield from (rewritten(node, node.rows, axes) for axes in (places, sorted(places)))
    if operator.inputs(case, roles.Axes):
        for at in range(len(places)):
            yield rewritten(node, node.rows, node.axes[:at] + node.axes[at + 1 :])
    yield from _without_rows(node)
    if len(node.rows) > 1:
        merged = node.rows[-1]._replace(length=math.prod(row.length for row in node.rows))
        yield rewritten(node, [merged], [0], np.ravel)
    for axis, row in enumerate(node.rows):
        yield from (with_row(node, axis, operator.idle(length)) for length in (1, row.length))
        for piece in tensors.cuts(row.length) if row.length else [slice(0, 1)]:
            # A piece at the end is counted from there, since an input may be shorter than its row.
            kept = slice(piece.start - row.length, None) if piece.start else piece
            for each in _following(row, piece.stop - piece.start):
                yield with_row(node, axis, each, lambda x, a=axis, k=kept: tensors.cut(x, a, k))  # type: ignore[misc]
        yield from (with_row(node, axis, each) for each in _nearer_zero(row))
    yield from _with_last_values(node)


def _with_last_values(node: Node[Any]) -> Iterator[Case]:
    """Plain values grow with their place, so a fault of a value can look like one of a size."""
    for axis, row in enumerate(node.rows):
        for length in sorted({1, (row.length + 1) // 2}) if row.length > 1 else ():
            rows = [*node.rows[:axis], row._replace(length=length), *node.rows[axis + 1 :]]
            move = partial(tensors.cut, axis=axis, piece=slice(-length, None))
            yield rewritten(node, rows, node.axes, move, stays_plain=False)


def _fewer(items: Sequence[int]) -> Iterator[list[int]]:
    """Shorter lists, none of them empty."""
    yield from (list(items[piece]) for piece in tensors.cuts(len(items)))
    yield from ([*items[:at], *items[at + 1 :]] for at in range(len(items)) if len(items) > 2)


def _with_parts(node: Node[Any], parts: Sequence[int]) -> Case:
    rows = list(node.rows)
    rows[node.axis] = rows[node.axis]._replace(length=sum(parts))
    return rewritten(node, rows, node.axes, parts=parts)


def _with_smaller_parts(node: Node[Any]) -> Iterator[Case]:
    parts = node.parts
    if parts and node.operator.outputs:
        yield from (_with_parts(node, each) for each in _fewer(parts))
    if parts:
        yield from (
            _with_parts(node, each) for each in ([1] * len(parts), [min(n, 1) for n in parts])
        )
    for at, length in enumerate(parts):
        for shorter in tensors.lower(length) if length else [1]:
            yield _with_parts(node, [*parts[:at], shorter, *parts[at + 1 :]])


def _as(node: Node[Any], case: Case) -> Case:
    """The node's table, written to a case that differs from its own in an omitted input."""
    return rewritten(replace(node, case=case), node.rows, node.axes)


def _towards_zero(number: int, by: int) -> int:
    """It keeps its sign, which is often what a fault needs."""
    if abs(number) > MAX_ELEMENTS:  # It is past every axis, and small steps would never end.
        return number
    return max(number - by, 1) if number > 0 else min(number + by, -1) if number < 0 else 0


def _following(row: Any, length: int) -> list[Any]:
    """A shorter row whose numbers stay, or follow it: many faults need both in step."""
    lost = max(row.length - length, 0)
    negatives = [_towards_zero(each, lost) if each < 0 else each for each in row[1:]]
    options = (row[1:], negatives, [_towards_zero(each, lost) for each in row[1:]])
    return list(dict.fromkeys(row._make([length, *each]) for each in options))


def _nearer_zero(row: Any) -> Iterator[Any]:
    columns = dict(zip(row._fields[1:], row[1:], strict=True))
    for name, number in columns.items():
        yield from (row._replace(**{name: each}) for each in tensors.nearer_zero(number))
    for pair in combinations(columns, 2):
        least = min(abs(columns[name]) for name in pair)
        for by in dict.fromkeys((max(least // 2, 1), 1)):
            yield row._replace(**{name: _towards_zero(columns[name], by) for name in pair})


def _smaller_without_table(case: Case) -> Iterator[Case]:
    """Each input is edited by itself, since nothing says how they belong together."""
    operator = OPERATORS[case.op]
    data = [index for index, _, _ in operator.inputs(case, roles.Tensor)]
    yield from tensors.with_fewer_elements(case, data)
    if operator.row is None:  # Its further inputs and attributes have no role that would say more.
        yield from (case.with_attributes(**{name: None}) for name in case.attributes)
        others = [(i, x) for i, x in case.given() if i not in data and x.size > 1]
        yield case.with_inputs({i: x.ravel()[:1].reshape(()) for i, x in others})
    for index, _, array in operator.inputs(case, roles.Integers):
        for simpler in tensors.simpler_values(array, np.zeros_like(array), (1, -1)):
            yield case.with_inputs({index: simpler})


def nearby(case: Case) -> Iterator[Case]:
    """Cases, maybe larger, that may lack a trait which this one has by chance."""
    if (node := _with_table(case)) is None:
        return
    yield from _as_large_as_output(node)
    if node.parts:
        yield _with_parts(node, [max(node.parts)] * len(node.parts))
        yield _with_parts(node, [length + 1 for length in node.parts])
    for axis, row in enumerate(node.rows):
        yield from (with_row(node, axis, each) for each in _similar(row))
    # A trait that several rows have goes only if all of them change.
    roomy = [row._replace(length=max(row.length, _reach(row) + 1)) for row in node.rows]
    if math.prod(row.length for row in roomy) <= _MOST_ROOMY_ELEMENTS:
        yield rewritten(node, roomy, node.axes)
    idle = [node.operator.idle(row.length) for row in node.rows]
    for name in node.operator.idle(1)._fields[1:]:
        pairs = zip(node.rows, idle, strict=True)
        yield rewritten(node, [r._replace(**{name: getattr(i, name)}) for r, i in pairs], node.axes)
    operands = node.operator.inputs(case, roles.Broadcast)
    if len(operands) > 1:
        (first, _, a), (second, _, b) = operands[:2]
        yield case.with_inputs({first: b, second: a})
    rank = len(node.rows)
    mirrored = [rank - 1 - each % rank - rank * (each < 0) for each in node.axes]
    yield rewritten(node, node.rows[::-1], mirrored, np.transpose)
    if rank < MAX_RANK:
        yield _with_idle_rows(node, 0, 1)


def _as_large_as_output(node: Node[Any]) -> Iterator[Case]:
    """The plainest cases with an output of this size, which may be all that the fault needs."""
    output = node.operator.evaluate(node.case).output
    if output is not None and output.size > max(each.size for each in data_of(node.case).values()):
        for shape in ((output.size,), output.shape):
            yield rewritten(node, [node.operator.idle(length) for length in shape], [0], np.ravel)


def _reach(row: Any) -> int:
    """The largest of a row's numbers, but for those that no short axis could match."""
    return max((abs(each) for each in row[1:] if abs(each) < 64), default=0)


def _similar(row: Any) -> Iterator[Any]:
    length, *numbers = row
    for extra in dict.fromkeys((1, 2, 3, 2 * _reach(row) + 1)):
        yield row._make([length + extra, *numbers])
        yield row._make([length + extra, *(each + extra * (each > 0) for each in numbers)])
    for changed in ([-n for n in numbers], [abs(n) for n in numbers], numbers[::-1]):
        yield row._make([length, *changed])
    for name, number in zip(row._fields[1:], numbers, strict=True):
        yield from (row._replace(**{name: each}) for each in (number + 1, number + 2, -number))


def other_ranks(case: Case) -> Iterator[Case]:
    if (node := _with_table(case)) is not None:
        yield from _without_rows(node)
        for extra in range(1, MAX_RANK - len(node.rows) + 1):
            yield from (_with_idle_rows(node, extra, 0), _with_idle_rows(node, 0, extra))

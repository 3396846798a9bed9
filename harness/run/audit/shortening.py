"""Shorter axes for a node whose tensors are too large to test."""

import contextlib
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from onnx import defs, helper, numpy_helper, shape_inference

from harness.run.audit.guessing import SHORTENED, Guess
from harness.run.audit.loading import ONNX_ERRORS
from reference.case import Case
from reference.dtypes import hollow, onnx_code
from reference.kit import roles
from reference.kit.operator import Node
from reference.registry import OPERATORS

# An output may be this much larger than the limit on inputs.
_GROWTH = 4
# A setting as large as this says "to the end", and not how long the axis is.
_ENDLESS = 2**31 - 1


def least_lengths(node: Node[Any]) -> list[int]:
    """For each row, a length that is more than its settings reach."""
    least = [1] * len(node.rows)
    for axis in node.axes if node.operator.named(roles.PerAxis) else ():
        least[axis] += sum(abs(n) for n in node.rows[axis][1:] if abs(n) < _ENDLESS)
    if node.parts:
        least[node.axis] = len(node.parts) ** 2
    return least


def shortened(guess: Guess, node: Node[Any]) -> Case:
    """The longest axis that makes a difference is halved, until the tensors are small enough."""
    case, sizes, least = node.case, _sizes(node.case), least_lengths(node)
    # Such a table does not hold all that the node says.
    if node.doubt in (roles.REPEATED_AXIS, roles.LEADING_AXES):
        return case
    table: roles.Table[Any] = node
    while max(sizes) > guess.most:
        for shorter in _halved(table, node, least, guess.whole):
            smaller = node.operator.write(case, shorter, lambda _, x, shape: hollow(x.dtype, shape))
            if sum(new_sizes := _sizes(smaller)) < sum(sizes):
                case, table, sizes = smaller, shorter, new_sizes
                guess.notes.append(SHORTENED)
                break
        else:
            break
    return case


def _halved(
    table: roles.Table[Any], node: Node[Any], least: list[int], whole: int
) -> Iterator[roles.Table[Any]]:
    columns = {role.column for role in node.operator.named(roles.Data).values()}
    longest = [max(getattr(row, column) for column in columns) for row in table.rows]
    for at in sorted(range(len(longest)), key=longest.__getitem__, reverse=True):
        if at == whole or longest[at] <= least[at]:
            continue
        row, parts = table.rows[at], table.parts
        row = row._replace(**{column: (getattr(row, column) + 1) // 2 for column in columns})
        if parts and at == table.axis:
            parts = tuple((each + 1) // 2 for each in parts)
            row = row._replace(length=sum(parts))
        elif row.length < least[at] <= table.rows[at].length:
            row = row._replace(length=least[at])
        yield replace(table, rows=(*table.rows[:at], row, *table.rows[at + 1 :]), parts=parts)


def _sizes(case: Case) -> list[float]:
    """Of the inputs, and of the outputs as far as onnx can tell them without computing them."""
    operator, given = OPERATORS[case.op], case.given()
    names = ["" if each is None else str(index) for index, each in enumerate(case.inputs)]
    outputs = [f"output{number}" for number in range(operator.output_count(case))]
    types = {str(i): helper.make_tensor_type_proto(onnx_code(x.dtype), x.shape) for i, x in given}
    settings = {
        str(index): numpy_helper.from_array(array)
        for index, _, array in operator.inputs(case, roles.Integers)
    }
    sizes: list[float] = [array.size for _, array in given]
    with contextlib.suppress(ValueError, *ONNX_ERRORS):
        node = helper.make_node(case.op, names, outputs, **case.attributes)
        schema = defs.get_schema(case.op, case.opset)
        for each in shape_inference.infer_node_outputs(schema, node, types, settings).values():
            sizes.append(math.prod(d.dim_value or 1 for d in each.tensor_type.shape.dim) / _GROWTH)
    return sizes

"""The traits that a case has by its roles, its size and its values."""

from typing import Any

import numpy as np

from reference import traits
from reference.answer import Answer, Rule
from reference.case import Case
from reference.cells import data_of
from reference.dtypes import Array, bit_width, components, float_info, is_float
from reference.kit import roles
from reference.kit.operator import Node
from reference.schema import input_name, schema
from reference.traits import ELEMENTS, LARGE_VALUE, Checklist
from strategies.shapes import LONG_AXIS


def of_rule(rule: Rule) -> str:
    return traits.of_rule(rule.name, rule.kind).id


def largest_size(case: Case, answer: Answer) -> int:
    return max((each.size for each in (*data_of(case).values(), *answer.outputs)), default=0)


def of_case(case: Case, answer: Answer) -> Checklist:
    """Those that even an invalid case can have."""
    inputs = data_of(case).values()
    elements = largest_size(case, answer)
    longest = max((n for each in (*inputs, *answer.outputs) for n in each.shape), default=0)
    optional = {i: p.name for i, p in enumerate(schema(case.op).inputs) if not p.is_required}
    outputs = schema(case.op).optional_outputs
    return Checklist(
        structural={
            of_rule(answer.rule): answer.kind != "defined",
            **{
                traits.optional_input(name).id: case.optional(i) is not None
                for i, name in optional.items()
            },
            **{f"the {name} output": at in case.optional_outputs for at, name in outputs.items()},
            "an empty input": any(each.size == 0 for each in inputs),
            ELEMENTS[1024]: elements >= 1024,
        },
        notable={"an axis of 65,535 or more": longest >= LONG_AXIS - 1},
        incidental={ELEMENTS[least]: elements >= least for least in (16, 64, 256)},
    )


def of_roles(node: Node[Any]) -> list[Checklist]:
    operator, case, rank = node.operator, node.case, len(node.rows)
    places = [axis % rank for axis in node.axes]
    found = [Checklist({name: node.attribute(name) for name in operator.named(roles.Flag)})]
    for name in operator.named(roles.Number):
        attribute = schema(case.op).attributes.get(name)  # An older onnx may lack it.
        if attribute and not attribute.is_required:
            is_other = node.attribute(name) != attribute.default
            found.append(Checklist(notable={f"another {name} than the default": is_other}))
    is_along_one = operator.is_along_one_axis
    if is_along_one or operator.named(roles.Axes):
        notable = {
            "a negative axis": any(axis < 0 for axis in node.axes),
            "axes out of order": places != sorted(places),
        }
        found.append(Checklist(notable=notable))
    if is_along_one:
        is_last = node.axis >= _last_row(node)
        which = {"the last axis": is_last, "an axis other than the last": not is_last}
        found.append(Checklist(incidental=which))
    if operator.outputs or schema(case.op).inputs[-1].is_variadic:
        found.append(_of_count(len(node.parts or case.inputs), "out" if operator.outputs else "in"))
    for _, _, indices in operator.inputs(case, roles.Indices):
        found.append(Checklist(notable={"a negative index": (indices < 0).any()}))
    if operands := operator.inputs(case, roles.Broadcast):
        incidental = {
            f"{input_name(case.op, i)} broadcast": is_stretched(node, i)
            for i, *_ in operands
            if i <= len(schema(case.op).inputs)  # Of variadic inputs, only the first two.
        }
        ranks = {array.ndim for _, _, array in operands}
        structural = {"broadcasting": any(is_stretched(node, i) for i, *_ in operands)}
        incidental |= {"ranks that differ": len(ranks) > 1, "a scalar": 0 in ranks}
        found.append(Checklist(structural, incidental=incidental))
    return found


def _last_row(node: Node[Any]) -> int:
    """That of the first input, or the node's own if it is a new axis beyond those."""
    role = node.operator.role(0)
    assert isinstance(role, roles.Data)
    return max([node.axis, *role.places(node, 0)])


def _of_count(count: int, side: str) -> Checklist:
    """Kernels pass a few pointers by value, and more than that in a table."""
    return Checklist(
        structural={f"more than 32 {side}puts": count > 32},
        incidental={f"more than {least} {side}puts": count > least for least in (2, 4, 8, 16)},
    )


def is_stretched(node: Node[Any], index: int) -> bool:
    return any(row.stretched >> index & 1 and row.length != 1 for row in node.rows)


@np.errstate(all="ignore")
def of_values(array: Array) -> Checklist:
    if array.dtype.kind == "O":
        is_odd = any(not (text.isascii() and text.isalnum()) for text in set(array.flat))
        return Checklist(notable={"unusual strings": is_odd})
    parts = components(array)
    wide = parts.astype(np.float64)
    size = np.abs(wide[np.isfinite(wide)])
    normal = float(float_info(parts.dtype).smallest_normal) if is_float(parts.dtype) else 0
    notable = {
        "a NaN": np.isnan(wide).any(),
        "an infinity": np.isinf(wide).any(),
        "-0.0": (np.signbit(wide) & (wide == 0)).any(),
        "a subnormal value": ((size > 0) & (size < normal)).any(),
        LARGE_VALUE: (size >= 2**24).any(),
    }
    incidental = {
        "a negative value": (wide < 0).any() and bit_width(parts.dtype) > 2,
        "a fraction": (size % 1 != 0).any(),
    }
    return Checklist(notable=notable, incidental=incidental)

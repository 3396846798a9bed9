"""From a table of rows to a case, and from a role to its values."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from reference import roles
from reference.answer import Rule
from reference.case import Case, Source
from reference.cells import Cell, with_mode
from reference.dtypes import Array, DType, dtype_of
from reference.kit import attribute_of
from reference.ops import OPERATORS
from reference.roles import Table
from reference.schema import schema
from strategies.choices import Choices
from strategies.generic import graphs
from strategies.plans import Plan
from strategies.values import STYLES, Filling, placeholder, plain, values


def written(
    cell: Cell, table: Table[Any], optional: Collection[str] = (), index_type: str = "int64"
) -> Case:
    """A case with blank data. Of the optional inputs, it has those named."""
    operator, parameters = OPERATORS[cell.op], schema(cell.op, cell.opset).inputs
    inputs: dict[int, Array | None] = {}
    # A variadic input is given twice.
    for index, each in enumerate((*parameters, *(p for p in parameters if p.is_variadic))):
        name = index_type if index_type in each.types else each.types[0]
        if each.type_parameter == parameters[operator.typed_by].type_parameter:
            name = cell.type
        if each.is_required or each.name in optional:
            inputs[index] = placeholder(dtype_of(name), ())
    case = with_mode(Case(cell.op, cell.opset, ()).with_inputs(inputs), cell.mode)
    return operator.write(case, table, lambda _, old, shape: placeholder(old.dtype, shape))


def plain_case(cell: Cell, table: Table[Any], optional: Collection[str] = ()) -> Case:
    """A case with plain values, whose settings are initializers."""
    case, role = written(cell, table, optional), OPERATORS[cell.op].role
    sources: list[Source] = [
        "initializer" if isinstance(role(index), roles.Integers) else "feed"
        for index in range(len(case.inputs))
    ]
    return with_plain_values(replace(case, sources=tuple(sources)))


def plain_input(op: str, index: int, dtype: DType, shape: list[int] | tuple[int, ...]) -> Array:
    is_indices = isinstance(OPERATORS[op].role(index), roles.Indices)
    return np.zeros(shape, dtype) if is_indices else plain(dtype, shape, index)


def with_plain_values(case: Case) -> Case:
    found = OPERATORS[case.op].inputs(case, roles.Values)
    return case.with_inputs({i: plain_input(case.op, i, a.dtype, a.shape) for i, _, a in found})


def assembled(plan: Plan, rows: list[Any], choices: Choices, axis: int | None = None) -> Case:
    """A case with blank data, whose axes, optional inputs and attributes are as the plan says.

    `axis` is for an operator that works along one. With the knob `is_fixed`, only the first input
    is fed.
    """
    operator, rank = OPERATORS[plan.cell.op], len(rows)
    optional = [name for name in operator.roles if plan.knobs.get(name, "omitted") != "omitted"]
    axes = list(range(rank)) if axis is None else [axis]
    for name in operator.named(roles.Axes):
        if plan.knobs[name] == "subset":
            axes = [at for at in axes if rows[at] != operator.idle(rows[at].length)] or axes[-1:]
        if plan.knobs[name] == "shuffled" or (name in optional and choices.one_in(3)):
            axes = choices.shuffled(axes)
    if (axis is not None or optional) and choices.one_in(2):
        axes = [at - rank * choices.one_in(2) for at in axes]
    index_type = choices.pick(("int64", "int64", "int32"))
    case = written(plan.cell, Table(tuple(rows), tuple(axes)), optional, index_type)
    if plan.knobs.get("is_fixed"):
        source: Source = "constant" if plan.knobs["source"] == "constant" else "initializer"
        case = replace(case, sources=("feed", *(source for _ in case.inputs[1:])))
    return with_options(plan, case, choices)


def with_options(plan: Plan, case: Case, choices: Choices) -> Case:
    """The plan's mode and options. Attributes that have their default may be left out."""
    operator, defaults = OPERATORS[case.op], schema(case.op, case.opset).attributes
    planned = {name: plan.knobs[name] for name in operator.named(roles.Option)}
    planned |= {name: attribute_of(case, name) for name in operator.named(roles.Axis)}
    case = with_mode(case, plan.cell.mode).with_attributes(**planned)
    if case.attributes and choices.integer(0, 2) == 0:
        needless = [
            name for name, value in case.attributes.items() if value == defaults[name].default
        ]
        return case.with_attributes(**dict.fromkeys(needless))
    return case


def fill(plan: Plan, case: Case, index: int, filling: Filling) -> Array:
    like = case.tensor(index)
    if isinstance(OPERATORS[case.op].role(index), roles.Indices):
        return _indices(case, index, filling, may_stray=plan.knobs["kind"] == "invalid")
    needed = graphs.fill(case, index, filling)
    return values(like.dtype, like.shape, filling, index) if needed is None else needed


def _indices(case: Case, index: int, filling: Filling, *, may_stray: bool) -> Array:
    like, node, rng = case.tensor(index), OPERATORS[case.op].read(case), filling.rng(index)
    length = 1 if isinstance(node, Rule) else max(node.rows[node.axis].length, 1)
    style = STYLES[filling.style]
    if style == "plain":
        found = np.arange(like.size) % length
    elif style == "boundaries":
        found = rng.choice((0, length - 1, -1, -length), like.size)
    else:
        found = rng.integers(0 if style == "small" else -length, length, like.size)
    if may_stray and like.size and filling.seed % 2:
        strays = (length, -length - 1, 2 * length, 2**31 - 1, -(2**31), 2**32)
        found[rng.integers(like.size)] = rng.choice(strays)
    return np.asarray(found.astype(like.dtype).reshape(like.shape))

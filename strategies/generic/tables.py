"""From a table of rows to a case."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any

from reference.case import Case, Source
from reference.cells import Cell, with_mode
from reference.dtypes import Array, DType, dtype_of
from reference.kit import roles
from reference.kit.operator import Plain, attribute_of
from reference.kit.roles import Table
from reference.registry import OPERATORS
from reference.schema import schema
from strategies import shapes
from strategies.choices import Choices
from strategies.generic.contents import plain_input
from strategies.plans import Plan, knob_of
from strategies.values import placeholder


def written(
    cell: Cell,
    table: Table[Any],
    optional: Collection[str] = (),
    index_type: str = "int64",
    count: int = 2,
    blank: Callable[[DType, Sequence[int]], Array] = placeholder,
) -> Case:
    """A case with blank data. Of the optional inputs and attributes, it has those named.

    A variadic input is given once for each of the table's parts, or else `count` times.
    """
    operator, parameters = OPERATORS[cell.op], schema(cell.op, cell.opset).inputs
    more = parameters[-1:] * ((len(table.parts) or count) - 1) * parameters[-1].is_variadic
    inputs: dict[int, Array | None] = {}
    for index, each in enumerate((*parameters, *more)):
        name = index_type if index_type in each.types else each.types[0]
        if each.type_parameter == parameters[operator.typed_by].type_parameter:
            name = cell.type
        if each.is_required or each.name in optional:
            is_pair = isinstance(operator.role(index), roles.Pair)
            inputs[index] = placeholder(dtype_of(name), (2,) if is_pair else ())
    derived = {n: role.value(table) for n, role in operator.named(roles.Derived).items()}
    case = with_mode(Case(cell.op, cell.opset, ()).with_inputs(inputs), cell.mode)
    case = case.with_attributes(**{name: derived[name] for name in derived if name in optional})
    return operator.write(case, table, lambda _, old, shape: blank(old.dtype, shape))


def plain_case(cell: Cell, table: Table[Any], optional: Collection[str] = ()) -> Case:
    """A case with plain values, whose settings are initializers."""
    case = written(cell, table, optional)
    plain = {i: plain_input(case, i) for i, _, _ in OPERATORS[cell.op].inputs(case, roles.Values)}
    return with_fixed_settings(case.with_inputs(plain))


def with_fixed_settings(case: Case) -> Case:
    role = OPERATORS[case.op].role
    sources: list[Source] = [
        "initializer" if isinstance(role(index), roles.Integers) else "feed"
        for index in range(len(case.inputs))
    ]
    return replace(case, sources=tuple(sources))


def plain_matrix(cell: Cell, optional: Collection[str] = ()) -> Case:
    """The plainest case of an operator whose rows are Plain. It works along the last axis."""
    return plain_case(cell, Table((Plain(2), Plain(3)), (1,)), optional)


def of_any_shape(plan: Plan, choices: Choices) -> Case:
    return assembled(plan, list(map(Plain, shapes.planned(plan, choices))), choices)


def along_any_axis(plan: Plan, choices: Choices) -> Case:
    lengths = shapes.planned(plan, choices) or [1]
    return assembled(plan, list(map(Plain, lengths)), choices, shapes.axis_of(choices, lengths))


def assembled(
    plan: Plan,
    rows: Sequence[Any],
    choices: Choices,
    *named: int,
    parts: Sequence[int] = (),
    count: int = 2,
) -> Case:
    """A case with blank data, whose axes, optional inputs and attributes are as the plan says.

    `named` are the axes that the node names, by default all. With the knob `is_fixed`, only the
    first input is fed.
    """
    operator, rank = OPERATORS[plan.cell.op], len(rows)
    optional = [name for name in operator.roles if plan.knobs.get(name, "omitted") != "omitted"]
    axes = list(named or range(rank))
    for name in operator.named(roles.Axes):
        if plan.knobs[name] == "subset":
            axes = [at for at in axes if rows[at] != operator.idle(rows[at].length)] or axes[-1:]
        if plan.knobs[name] == "shuffled" or (name in optional and choices.one_in(3)):
            axes = choices.shuffled(axes)
    if (named or optional) and choices.one_in(2):
        axes = [at - rank * choices.one_in(2) for at in axes]
    index_type = choices.pick(("int64", "int64", "int32"))
    table = Table(tuple(rows), tuple(axes), parts=tuple(parts))
    case = written(plan.cell, table, optional, index_type, count)
    if plan.knobs.get("is_fixed"):
        source: Source = "constant" if plan.knobs["source"] == "constant" else "initializer"
        case = replace(case, sources=("feed", *(source for _ in case.inputs[1:])))
    return with_options(plan, case, choices)


def with_options(plan: Plan, case: Case, choices: Choices) -> Case:
    """The plan's mode, options and outputs. Attributes that have their default may be left out."""
    operator, defaults = OPERATORS[case.op], schema(case.op, case.opset).attributes
    planned = {name: plan.knobs[name] for name in operator.named(roles.Option)}
    planned |= {name: plan.knobs[knob_of(name)] for name in operator.named(roles.Number)}
    planned |= {name: attribute_of(case, name) for name in operator.named(roles.Derived)}
    planned = {name: value for name, value in planned.items() if name in defaults}
    case = with_mode(case, plan.cell.mode).with_attributes(**planned)
    optional = schema(case.op).optional_outputs.items()
    if wanted := tuple(place for place, name in optional if plan.knobs[name] == "given"):
        case = replace(case, optional_outputs=wanted)
    if case.attributes and choices.integer(0, 2) == 0:
        known = {name: value for name, value in case.attributes.items() if name in defaults}
        needless = [name for name, value in known.items() if value == defaults[name].default]
        return case.with_attributes(**dict.fromkeys(needless))
    return case

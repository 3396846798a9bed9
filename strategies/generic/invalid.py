"""Making a valid case invalid, or unspecified, by what its roles and its schema rule out."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from reference.case import OPSETS, Case
from reference.dtypes import dtype_of
from reference.kit import roles
from reference.kit.operator import Operator, attribute_of
from reference.registry import OPERATORS
from strategies.choices import Choices
from strategies.generic import contents, edits
from strategies.values import placeholder


def flawed(case: Case, choices: Choices) -> Case:
    """`case` with one flaw. The reference says whether that really makes it invalid."""
    operator = OPERATORS[case.op]
    wrong = [*_wild_rows(case, choices), *_wrong_shapes(operator, case, choices)]
    wrong += _wrong_settings(operator, case, choices)
    return choices.pick([*wrong, *wrong_attributes(case, choices), *wrong_types(case, choices)])


def _wild_rows(case: Case, choices: Choices) -> Iterator[Case]:
    """Settings that are too large for their axis, or for any."""
    node = contents.node_of(case)
    if OPERATORS[case.op].inputs(case, roles.Indices):
        yield from (case, case)  # Its stray index comes with the values.
    if node is None or not node.axes:
        return
    axis = choices.pick(node.axes) % len(node.rows)
    row, beyond = node.rows[axis], node.rows[axis].length + choices.integer(1, 3)
    columns = [c for _, role, _ in node.operator.inputs(case, roles.PerAxis) for c in role.columns]
    if columns:
        for column, number in [
            (columns[-1], 0),
            *((choices.pick(columns), n) for n in (-beyond, beyond)),
        ]:
            yield edits.with_row(node, axis, row._replace(**{column: number}))
        extreme = choices.pick((2**63 - 1, -(2**63)))
        yield edits.with_row(node, axis, row._replace(**dict.fromkeys(columns, extreme)))


def _wrong_settings(operator: Operator, case: Case, choices: Choices) -> Iterator[Case]:
    """Other numbers in the attributes and inputs that belong to no one row."""
    for name in operator.named(roles.Derived):
        value = attribute_of(case, name) or 0
        if isinstance(value, list):
            wrong: Any = [*value[:-1], *choices.pick(([value[0]], [len(value)], [-1], [0, 0]))]
        else:
            wrong = choices.pick((value + 1, 0, -1))
        yield case.with_attributes(**{name: wrong})
    for index, role, array in operator.inputs(case, roles.Integers):
        if not isinstance(role, roles.PerAxis | roles.Axes):
            numbers = array.ravel().tolist() or [1]
            for last in ([numbers[-1] + choices.pick((1, 9))], [-1 - numbers[-1]], [1, 2]):
                changed = roles.saturated([*numbers[:-1], *last], array.dtype)
                is_scalar = array.ndim == 0 and len(changed) == 1
                yield case.with_inputs({index: changed.reshape(()) if is_scalar else changed})


def _wrong_shapes(operator: Operator, case: Case, choices: Choices) -> Iterator[Case]:
    for index, _, array in operator.inputs(case, roles.PerAxis)[:2]:
        count = max(len(array) + choices.pick((1, -1, 2, -2)), 0)
        yield case.with_inputs({index: np.resize(array, count)})
    for name in operator.named(roles.Scalar):
        dtype = case.tensor(operator.typed_by).dtype
        yield case.with_inputs({operator.index(name): placeholder(dtype, (2,))})
    data = operator.inputs(case, roles.Data)
    rank = max((array.ndim for _, _, array in data), default=0)
    beyond = choices.pick((rank, -rank - 1, rank + 60))
    yield from (case.with_attributes(**{name: beyond}) for name in operator.named(roles.Axis))
    yield from _with_last_axis(operator, case, beyond)
    if len(data) > 1:
        (first, _, a), (second, _, b) = data[:2]
        length = choices.integer(2, 5)
        for last in ([length + 1], [choices.pick((2 * length, 0))], [length + 1, 1]):
            other = placeholder(b.dtype, [*b.shape[:-1], *last])
            yield case.with_inputs(
                {first: placeholder(a.dtype, [*a.shape[:-1], length]), second: other}
            )


def _with_last_axis(operator: Operator, case: Case, axis: int) -> Iterator[Case]:
    """`case` with its list of axes, given or not, ending in `axis`."""
    node = contents.node_of(case)
    for name in operator.named(roles.Axes) if node and node.axes else ():
        assert node is not None
        index = operator.index(name)
        likes = (each for each in (case.optional(index), case.optional(1)) if each is not None)
        dtype = next((each.dtype for each in likes), np.int64)
        yield case.with_inputs({index: np.array([*node.axes[:-1], axis], dtype)})


def wrong_attributes(case: Case, choices: Choices) -> Iterator[Case]:
    operator = OPERATORS[case.op]
    for name, mode in operator.named(roles.Mode).items():
        own = list(mode.at(case.opset).values())
        # Another version's spelling is the mistake that converters make.
        others = {each: None for n in OPSETS for each in mode.at(n).values() if each not in own}
        yield case.with_attributes(**{name: choices.pick([*others, _unlike(choices.pick(own))])})
    for name, option in operator.named(roles.Option).items():
        yield case.with_attributes(**{name: _unlike(choices.pick(option.values))})
    for name in operator.named(roles.Number):
        yield case.with_attributes(**{name: choices.pick((1, "small"))})


def _unlike(value: str | int) -> str | int:
    return value.swapcase() if isinstance(value, str) else -1 - value


def wrong_types(case: Case, choices: Choices) -> Iterator[Case]:
    """Another type for one input, and for all that share its type."""
    values = [(index, array) for index, _, array in OPERATORS[case.op].inputs(case, roles.Values)]
    index, array = choices.pick(values or case.given())
    others = [each for each in map(dtype_of, ("bool", "int32", "float32")) if each != array.dtype]
    dtype = choices.pick(others)
    for changed in ([index], [i for i, each in case.given() if each.dtype == array.dtype]):
        yield case.with_inputs({i: placeholder(dtype, case.tensor(i).shape) for i in changed})


def doubtful(case: Case, choices: Choices) -> Case:
    """`case` with an input that the text leaves open, if one of its roles has such a corner."""
    operator, node, options = OPERATORS[case.op], contents.node_of(case), []
    for name in operator.named(roles.Scalar):
        dtype = case.tensor(operator.typed_by).dtype
        options.append(case.with_inputs({operator.index(name): placeholder(dtype, (1,))}))
    for index, _, array in operator.inputs(case, roles.Single):
        options.append(case.with_inputs({index: array.reshape(1)}))
    if node is not None and len(node.axes) > 1 and operator.named(roles.Axes):
        again = node.axis - len(node.rows) * choices.integer(0, 1)
        options += _with_last_axis(operator, case, again)
        if not operator.inputs(case, roles.Axes):
            lists = operator.inputs(case, roles.PerAxis)
            options.append(case.with_inputs({index: array[:-1] for index, _, array in lists}))
    return choices.pick(options or [case])

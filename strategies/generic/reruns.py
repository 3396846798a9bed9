"""Cases that show stale state: a loaded model with other feeds, or nearly the same model again."""

from collections.abc import Sequence

from reference.case import Case
from reference.cells import Cell, data_of, with_mode, with_opset
from reference.dtypes import dtype_of
from reference.kit import roles
from reference.kit.operator import attribute_of
from reference.registry import OPERATORS
from reference.schema import schema
from strategies.choices import Choices
from strategies.values import placeholder


def _settings(case: Case) -> list[int]:
    """The inputs that say how much to do, or else those that say where."""
    operator = OPERATORS[case.op]
    lists = operator.inputs(
        case, roles.PerAxis if operator.named(roles.PerAxis) else roles.Integers
    )
    # An invalid case can have a list of any type.
    return [index for index, _, array in lists if array.size and array.dtype.kind in "iu"]


def is_open(case: Case) -> bool:
    """Whether the case's model takes feeds of other shapes, or with other settings."""
    has_fed_settings = any(case.source(index) == "feed" for index in _settings(case))
    return case.symbolic or has_fed_settings


def resized(case: Case, choices: Choices, *, larger: bool) -> Case:
    """The same model's case with a longer or shorter axis, or a larger or smaller setting."""
    fed = [index for index in _settings(case) if case.source(index) == "feed"]
    if fed and (not case.symbolic or choices.one_in(2)):
        return _with_other_setting(case, choices.pick(fed), 1 if larger else -1, choices)
    data = {
        i: array for i, array in data_of(case).items() if case.source(i) == "feed" and array.ndim
    }
    return with_other_length(case, list(data), choices, larger=larger) if data else case


def _with_other_setting(case: Case, index: int, sign: int, choices: Choices) -> Case:
    array = case.tensor(index)
    numbers = array.ravel().tolist()
    numbers[choices.integer(0, len(numbers) - 1)] += sign * choices.pick((1, 1, 2))
    if choices.one_in(3):  # Other settings can give the same output shape.
        numbers = array.ravel().tolist()[::-1]
    return case.with_inputs({index: roles.saturated(numbers, array.dtype).reshape(array.shape)})


def with_other_length(
    case: Case, indices: Sequence[int], choices: Choices, *, larger: bool
) -> Case:
    """One axis changes, in each of the inputs that seem to share it."""
    first = case.tensor(choices.pick(indices))
    back = choices.integer(1, first.ndim)
    old = first.shape[-back]
    new = old + choices.integer(1, 3) if larger else choices.integer(min(old, 1), old - 1)
    changes = {}
    for index in indices:
        shape = list(case.tensor(index).shape)
        if len(shape) >= back and shape[-back] == old:
            shape[-back] = new
            changes[index] = placeholder(case.tensor(index).dtype, shape)
    return case.with_inputs(changes)


def sibling(case: Case, cell: Cell, cells: Sequence[Cell], choices: Choices) -> tuple[Cell, Case]:
    """The case in a neighbouring one of `cells`, or with another option, setting or length."""
    operator = OPERATORS[case.op]
    options = operator.named(roles.Option)
    what = choices.pick(["mode", "type", "opset", "length", *_settings(case), *options])
    if isinstance(what, int):
        return cell, _with_other_setting(case, what, choices.pick((1, -1)), choices)
    if what in options:
        others = [each for each in options[what].values if each != attribute_of(case, what)]
        return cell, case.with_attributes(**{what: choices.pick(others)})
    near = [each for each in cells if each.op == cell.op and _differences(each, cell) == [what]]
    if not near:
        data = [index for index, array in data_of(case).items() if array.ndim]
        larger = choices.one_in(2)
        return cell, with_other_length(case, data, choices, larger=larger) if data else case
    other, found = choices.pick(near), schema(case.op)
    own = found.inputs[operator.typed_by].type_parameter
    typed = [(i, x) for i, x in case.given() if (p := found.input(i)) and p.type_parameter == own]
    case = case.with_inputs({i: placeholder(dtype_of(other.type), x.shape) for i, x in typed})
    return other, with_mode(with_opset(case, other.opset), other.mode)


def _differences(a: Cell, b: Cell) -> list[str]:
    return [name for name, one, other in zip(Cell._fields, a, b, strict=True) if one != other]

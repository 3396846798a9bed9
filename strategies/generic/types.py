"""The types of the inputs that need not share the cell's, such as a scale or an exponent."""

from reference.case import Case
from reference.cells import type_of
from reference.dtypes import DType, dtype_of
from reference.registry import OPERATORS
from reference.schema import Parameter, schema
from strategies.choices import Choices
from strategies.values import plain


def usual(own: str, parameter: Parameter) -> DType:
    """The cell's `own` type if the input can have it, and else the one that models mostly give."""
    return dtype_of(
        next(x for x in (own, "float32", "uint8", *parameter.types) if x in parameter.types)
    )


def assigned(case: Case, choices: Choices | None = None, *, one_in: int = 4) -> Case:
    """With plain values of their usual types. With `choices`, one in so many has any other."""
    found, own = schema(case.op, case.opset), type_of(case)
    operator, changes = OPERATORS[case.op], {}
    chosen = {found.inputs[operator.typed_by].type_parameter: dtype_of(own)}
    for index, array in case.given():
        parameter = found.inputs[index]
        if (name := parameter.type_parameter) not in chosen:
            covered = [each for each in parameter.types if each not in operator.uncovered_types]
            chosen[name] = usual(own, parameter)
            if choices and choices.one_in(one_in):
                chosen[name] = dtype_of(choices.pick(covered))
        if chosen[name] != array.dtype:
            changes[index] = plain(chosen[name], array.shape, index)
    return case.with_inputs(changes)

"""The operators that the reference knows, and the evaluation of a whole case."""

from dataclasses import replace
from functools import cache

from reference import neighbours
from reference.answer import Answer
from reference.case import OPSETS, Case, CaseError, check_limits, contents, outline
from reference.ops import bitwise_xor, pad
from reference.ops.grid_sample import rule as grid_sample
from reference.schema import exists, schema, violation

OPERATORS = {each.name: each for each in (pad.OPERATOR, grid_sample.OPERATOR, bitwise_xor.OPERATOR)}


def evaluate(case: Case) -> Answer:
    """Class a case as defined, invalid or unspecified, and compute its result.

    Raises CaseError for a case that is past the limits or outside what the reference knows.
    """
    _check_scope(case.op, case.opset)
    for index, array in case.given():
        check_limits(array.shape, f"input {index} of {case.op}")
    if broken := violation(case):
        return Answer(broken)
    evaluate_node = OPERATORS[case.op].evaluate
    return neighbours.evaluate(case, evaluate_node) if case.is_graph else evaluate_node(case)


@cache
def _check_scope(op: str, opset: int) -> None:
    if op not in OPERATORS:
        raise CaseError(f"{op} is not one of {', '.join(OPERATORS)}")
    known = {schema(op, each).version for each in OPSETS if exists(op, each)}
    if exists(op, opset) and schema(op, opset).version not in known:
        raise CaseError(
            f"{op} at opset {opset} differs from the versions in opsets {OPSETS[0]}-{OPSETS[-1]}; "
            "convert the model with onnx.version_converter"
        )


def mode_of(case: Case) -> str:
    """The mode under its opset-independent name; "" for an operator without modes."""
    modes = OPERATORS[case.op].modes(case.opset)
    spelled = case.attributes.get("mode")
    if spelled is None:
        return next(iter(modes), "")
    return next((mode for mode, spelling in modes.items() if spelling == spelled), str(spelled))


def with_mode(case: Case, mode: str) -> Case:
    return case.with_attributes(mode=OPERATORS[case.op].modes(case.opset).get(mode, mode))


def with_opset(case: Case, opset: int) -> Case:
    """The same case at another opset, with its mode spelled as that opset does."""
    moved = replace(case, opset=opset)
    is_known = case.attributes.get("mode") in OPERATORS[case.op].modes(case.opset).values()
    return with_mode(moved, mode_of(case)) if is_known else moved


def data_elements(case: Case) -> int:
    """The size of a case: its input elements, settings such as `pads` aside."""
    data_inputs = OPERATORS[case.op].data_inputs
    return sum(array.size for index, array in case.given() if index in data_inputs)


def structure_of(case: Case) -> int:
    """A hash of all of a case but its values. Pads and axes count, and a constant does not."""
    data_inputs = OPERATORS[case.op].data_inputs
    settings = [contents(each) for i, each in case.given() if i not in data_inputs and each.ndim]
    return hash((outline(case), *settings))


def input_names(case: Case) -> list[str]:
    names = [each.name for each in schema(case.op, OPSETS[-1]).inputs]
    return names + [f"extra{index}" for index in range(len(names), len(case.inputs))]

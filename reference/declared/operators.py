"""A declaration as a schema and an Operator, like those of ONNX's own."""

import inspect
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from onnx import defs

from reference.answer import OWN_CHOICE, Answer, Rule
from reference.case import Case, CaseError
from reference.declared import declaration as declared
from reference.declared import tensor
from reference.declared.declaration import Declaration, Layout, NotCovered, called
from reference.declared.mistakes import LocatedError, located, place_of
from reference.declared.shapes import RuleError, names_in
from reference.dtypes import dtype_of, is_float
from reference.intervals.arithmetic import Computed
from reference.intervals.precision import STEPS_IN_16_BITS
from reference.kit import roles
from reference.kit.formulas import computed, may_be_refused
from reference.kit.operator import Flow, Node, Operator
from reference.schema import Attribute, Parameter, Schema, schema

DECLARATIONS: dict[str, Declaration] = {}

BASIS = "the operator's declaration"
MISFIT = Rule(
    "invalid", "shapes that do not fit", "Each input has one of its declared shapes.", BASIS
)
EMPTY = Rule(
    "unspecified",
    "a length of 0",
    "It may be refused. A result must follow the formula.",
    OWN_CHOICE,
)
_KINDS = {
    int: defs.OpSchema.AttrType.INT,
    float: defs.OpSchema.AttrType.FLOAT,
    str: defs.OpSchema.AttrType.STRING,
}
_OWN_TYPE = "T"


def schema_of(own: Declaration) -> Schema:
    def parameter(name: str, each: declared.Input | declared.Output | NotCovered) -> Parameter:
        if isinstance(each, NotCovered):
            return Parameter(name, name, schema("Identity").inputs[0].types, False, False)
        forms = each.forms if isinstance(each, declared.Input) else [each.form]
        types = dict.fromkeys(
            x for form in forms for x in ([form.type] if form.type else own.types)
        )
        shared = name if any(form.type for form in forms) else _OWN_TYPE
        return Parameter(name, shared, tuple(types), not each.optional, False)

    inputs = tuple(parameter(*each) for each in own.inputs.items())
    outputs = tuple(parameter(*each) for each in own.outputs.items())
    attributes = {name: _attribute(each) for name, each in own.attributes.items()}
    return Schema(own.version, inputs, outputs, attributes)


def _attribute(each: declared.Number | declared.Choice | declared.Length | NotCovered) -> Attribute:
    if isinstance(each, declared.Length):
        return Attribute(_KINDS[int], True, None)
    if isinstance(each, NotCovered):
        return Attribute(None, False, each.default)
    is_required = isinstance(each, declared.Number) and each.required
    first, *others = each.usual if isinstance(each, declared.Number) else each.values
    kind = next(type(x) for x in (first, *others) if x is not None)
    default = float(np.float32(first)) if isinstance(first, float) else first
    return Attribute(_KINDS[kind], is_required, None if is_required else default)


def _role(each: object) -> roles.Role:
    """An input whose values are prescribed is no data that an edit may change."""
    if isinstance(each, declared.Input):
        return roles.Values() if each.values else roles.Tensor()
    if isinstance(each, declared.Number):
        return roles.Number(each.usual)
    return roles.Option(each.values) if isinstance(each, declared.Choice) else roles.Role()


def operator_of(own: Declaration) -> Operator:
    text = " ".join((inspect.getdoc(own.formula) or "The result is that of its formula.").split())
    rule = partial(_answer, own, Rule("defined", f"a {own.name}", text, BASIS))
    every = {name: _role(each) for name, each in (*own.inputs.items(), *own.attributes.items())}
    check = partial(_check_covered, own)
    return Operator(own.name, rule, None, every, flow=Flow.FORMULA, check_covered=check)


def _check_covered(own: Declaration, case: Case) -> None:
    parts: Mapping[str, object] = {**own.inputs, **own.outputs, **own.attributes}
    for name in (*own.given(case), *own.wanted(case), *case.attributes):
        part = parts.get(name)
        if isinstance(part, NotCovered) and case.attributes.get(name, ()) != part.default:
            raise CaseError(f"{own.name} is not covered with {name}")


def _answer(own: Declaration, rule: Rule, node: Node[Any]) -> Answer:
    if (layout := own.layout(node.case)) is None:
        return Answer(MISFIT)
    usual = {*own.absent_lengths(layout.forms), *(k for k, v in own.lengths.items() if 0 in v)}
    lengths = [layout.lengths.get(name, 1) for name in own.free_lengths if name not in usual]
    is_empty = 0 in (*lengths, *layout.leading)
    try:
        with located(*place_of(own.formula)):
            return may_be_refused(_evaluated(own, rule, node, layout), EMPTY, is_empty)
    except declared.Invalid as error:
        return Answer(Rule("invalid", str(error), f"A node must not have {error}.", BASIS))
    except declared.Unspecified as error:
        return Answer(Rule("unspecified", str(error), f"With {error}, any result will do.", BASIS))
    except LocatedError:
        if is_empty:  # Few formulas think of it.
            return Answer(EMPTY)
        raise


def _evaluated(own: Declaration, rule: Rule, node: Node[Any], layout: Layout) -> Answer:
    case, wanted = node.case, own.wanted(node.case)
    known = {**layout.lengths, **own.settings(case.attributes), "outputs": wanted}
    known |= {name: case.attributes[name] for name in own.counts}

    def results(*inputs: Any) -> list[Any]:
        tensors = (tensor.of(x) if isinstance(x, Computed) else x for x in inputs)
        found = called(own.formula, {**known, **dict(zip(own.inputs, tensors, strict=False))})
        found = found if isinstance(found, Mapping) else {wanted[0]: found}
        return [_checked(own, name, found, layout, node) for name in wanted]

    if not is_float(node.data.dtype):
        return Answer(rule, tuple(results(*case.inputs)))
    return computed(node, rule, results, always=[STEPS_IN_16_BITS] * own.has_16_bit_steps)


def _checked(
    own: Declaration, name: str, found: Mapping[str, Any], layout: Layout, node: Node[Any]
) -> Any:
    form, result = own.results[name].form, found.get(name)
    dtype = dtype_of(form.type) if form.type else node.data.dtype
    is_real = is_float(node.data.dtype)
    if is_float(dtype) != is_real:
        raise RuleError(f"{name} must be {'floats' if is_real else 'exact'}, like the first input")
    kinds = (tensor.Tensor,) if is_real else (np.ndarray, np.generic)
    if not isinstance(result, kinds):
        raise RuleError(
            f"the formula gives a {type(result).__name__} for {name}, no {kinds[0].__name__}"
        )
    lengths = dict.fromkeys((x for term in form.terms for x in names_in(term)), 0) | {
        **layout.lengths
    }
    if list(result.shape) != (shape := form.shape(lengths, layout.leading)):
        raise RuleError(f"the formula gives {name} the shape {list(result.shape)}, not {shape}")
    if isinstance(result, tensor.Tensor):
        return result.computed.converted(dtype)
    return np.asarray(result).astype(dtype)

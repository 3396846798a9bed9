"""For any operator: a case's traits and settings, and the cases that differ in just one."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from reference.answer import Answer
from reference.case import OPSETS, SOURCES, Case
from reference.dtypes import (
    Array,
    DType,
    bit_width,
    components,
    dtype_of,
    float_info,
    is_float,
    is_integer,
)
from reference.operators import OPERATORS, input_names, mode_of, with_mode, with_opset
from reference.schema import exists, schema
from reference.traits import Traits, Weight, present
from strategies.families import FAMILIES
from strategies.generic import tensors as edits
from strategies.recipe import Setting
from strategies.shapes import LONG_AXIS
from strategies.values import plain, values


def rank_of(case: Case) -> int:
    data_inputs = OPERATORS[case.op].data_inputs
    return max(array.ndim for index, array in case.given() if index in data_inputs)


def _valued(case: Case) -> list[tuple[int, Array]]:
    """The inputs that have the operator's own type, as opposed to pads or coordinates."""
    parameters = schema(case.op, OPSETS[-1]).inputs
    return [
        (index, array)
        for index, array in case.given()
        if index < len(parameters)
        and parameters[index].type_parameter == parameters[0].type_parameter
    ]


def traits(case: Case, answer: Answer) -> Traits:
    tensors = [array for _, array in case.given()]
    if answer.output is not None:
        tensors.append(answer.output)
    data = [t for t in tensors if t.dtype == case.tensor(0).dtype and t.ndim >= rank_of(case)]
    elements = max((each.size for each in data), default=0)
    structural = {
        f"{answer.rule.name} ({answer.kind})": answer.kind != "defined",
        "a Div before it": case.divided,
        **{f"a neighbouring {step.op}": True for step in (*case.before, *case.after)},
        "1,024 elements or more": elements >= 1024,
    }
    notable = {
        "an axis of 65,535 or more": any(n >= LONG_AXIS - 1 for t in tensors for n in t.shape)
    }
    incidental = {f"{least} elements or more": elements >= least for least in (16, 64, 256)}
    incidental["a node on each side"] = bool(case.before and case.after)
    found = (
        present(Weight.STRUCTURAL, structural)
        | present(Weight.NOTABLE, notable)
        | present(Weight.INCIDENTAL, incidental)
    )
    for index, array in _valued(case):
        if not (case.divided and index == 1):
            found |= _value_traits(array)
    return found | dict(FAMILIES[case.op].traits(case))


def essential(op: str, needs: Traits) -> Traits:
    """`needs` without the incidental ones that another implies."""
    implied = {each for name in needs for each in FAMILIES[op].implies.get(name, ())}
    return {n: w for n, w in needs.items() if n not in implied or w > Weight.INCIDENTAL}


@np.errstate(all="ignore")
def _value_traits(array: Array) -> dict[str, Weight]:
    if array.dtype.kind == "O":
        is_odd = any(not (text.isascii() and text.isalnum()) for text in array.flat)
        return present(Weight.NOTABLE, {"unusual strings": is_odd})
    parts = components(array)
    wide = parts.astype(np.float64)
    size = np.abs(wide[np.isfinite(wide)])
    normal = float(float_info(parts.dtype).smallest_normal) if is_float(parts.dtype) else 0
    notable = {
        "a NaN": np.isnan(wide).any(),
        "an infinity": np.isinf(wide).any(),
        "-0.0": (np.signbit(wide) & (wide == 0)).any(),
        "a subnormal value": ((size > 0) & (size < normal)).any(),
        "a value beyond 2^24": (size >= 2**24).any(),
    }
    incidental = {
        "a negative value": (wide < 0).any() and bit_width(parts.dtype) > 2,
        "a fraction": (size % 1 != 0).any(),
    }
    return present(Weight.NOTABLE, notable) | present(Weight.INCIDENTAL, incidental)


def settings(case: Case) -> dict[str, Setting]:
    """The properties of a case that take one of a few values."""
    names, mode = input_names(case), mode_of(case)
    return {
        **({"mode": mode} if mode else {}),
        "type": case.type,
        "opset": case.opset,
        "rank": rank_of(case),
        **FAMILIES[case.op].settings(case),
        "shapes": "symbolic" if case.symbolic else "static",
        **{f"{names[index]} source": case.source(index) for index, _ in case.given() if index},
    }


def smaller(case: Case) -> Iterator[Case]:
    """Simpler cases in the same opset, type and mode, the boldest first."""
    if case.is_graph:
        yield replace(case, before=(), after=(), divided=False)
    if case.before and case.after:
        yield replace(case, before=())
        yield replace(case, after=())
    valued = _valued(case)
    if not all(edits.is_plain(array, index) for index, array in valued):
        yield case.with_inputs({i: plain(array.dtype, array.shape, i) for i, array in valued})
    yield from FAMILIES[case.op].smaller(case)
    for index, array in valued:
        for simpler in edits.simpler_values(array, plain(array.dtype, array.shape, index)):
            yield case.with_inputs({index: simpler})
    if case.symbolic:
        yield replace(case, symbolic=False)
    for index, _ in case.given():
        if case.source(index) != "feed":
            yield case.with_source(index, "feed")


def nearby(case: Case) -> Iterator[Case]:
    """Cases that may lack a trait which `case` only has because it is small."""
    return FAMILIES[case.op].nearby(case)


def variations(case: Case) -> Iterator[tuple[str, Case]]:
    """Each setting's name with cases in which it has other values. Some may be invalid."""
    for mode in OPERATORS[case.op].modes(OPSETS[-1]):
        opsets = [n for n in (case.opset, *OPSETS) if mode in OPERATORS[case.op].modes(n)]
        yield "mode", with_mode(with_opset(case, opsets[0]), mode)
    for opset in OPSETS:
        yield "opset", with_opset(case, opset)
    yield from FAMILIES[case.op].variations(case)
    yield "shapes", replace(case, symbolic=not case.symbolic)
    names = input_names(case)
    for index, _ in case.given()[1:]:
        for source in SOURCES:
            yield f"{names[index]} source", case.with_source(index, source)
    opsets = [n for n in (case.opset, *OPSETS) if exists(case.op, n)]
    for name in schema(case.op, OPSETS[-1]).inputs[0].types:
        opset = next(n for n in opsets if name in schema(case.op, n).inputs[0].types)
        for each in _retyped(with_opset(case, opset), dtype_of(name)):
            yield "type", each


def _retyped(case: Case, dtype: DType) -> Iterator[Case]:
    valued = _valued(case)
    after = tuple(
        replace(step, operands=tuple(plain(dtype, each.shape) for each in step.operands))
        for step in case.after
    )
    case = replace(case, after=after)
    if not all(edits.is_plain(array, index) for index, array in valued):
        yield case.with_inputs({i: _converted(array, dtype, i) for i, array in valued})
        return
    yield case.with_inputs({i: plain(dtype, array.shape, i) for i, array in valued})
    if bit_width(dtype) < 8 or dtype.kind == "b":
        # With so few values, a wrong element is often right by chance.
        rng = np.random.default_rng(0)
        for _ in range(4):
            yield case.with_inputs({i: values(dtype, array.shape, rng) for i, array in valued})


@np.errstate(all="ignore")
def _converted(array: Array, dtype: DType, position: int) -> Array:
    if "O" in (array.dtype.kind, dtype.kind):
        return array if array.dtype == dtype else plain(dtype, array.shape, position)
    real = array.real if array.dtype.kind == "c" and dtype.kind != "c" else array
    if not (is_integer(real.dtype) and is_integer(dtype)) and real.dtype.kind != "c":
        real = real.astype(np.float64)
    elif bit_width(real.dtype) < 8:
        real = real.astype(np.int8)
    return np.asarray(real.astype(dtype))

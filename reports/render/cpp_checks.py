"""An expectation as gtest statements on `fetches`, the outputs of a run."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from reference.answer import Outputs
from reference.dtypes import Array, DType, bit_width, components, float_info, is_float, type_name
from reports.render import cpp
from reports.render.expectation import Expectation
from reports.render.tensors import show_tensor


@dataclass(frozen=True)
class Api:
    """How to read the output whose number is {n}."""

    element_type: str
    shape: str
    size: str
    data: str
    string: str
    shape_literal: str
    halves: Mapping[str, str]


INTERNAL = Api(
    element_type="fetches[{n}].Get<Tensor>().GetElementType()",
    shape="fetches[{n}].Get<Tensor>().Shape()",
    size="static_cast<size_t>(fetches[{n}].Get<Tensor>().Shape().Size())",
    data="fetches[{n}].Get<Tensor>().DataRaw()",
    string="fetches[{n}].Get<Tensor>().Data<std::string>()[i]",
    shape_literal="TensorShape({})",
    halves={"float16": "MLFloat16", "bfloat16": "BFloat16"},
)
PUBLIC = Api(
    element_type="fetches[{n}].GetTensorTypeAndShapeInfo().GetElementType()",
    shape="fetches[{n}].GetTensorTypeAndShapeInfo().GetShape()",
    size="fetches[{n}].GetTensorTypeAndShapeInfo().GetElementCount()",
    data="fetches[{n}].GetTensorRawData()",
    string="fetches[{n}].GetStringTensorElement(i)",
    shape_literal="(std::vector<int64_t>{})",
    halves={"float16": "Ort::Float16_t", "bfloat16": "Ort::BFloat16_t"},
)


def checks(wanted: Expectation, api: Api) -> str:
    return "\n".join(_statements(wanted, api) if wanted.readings else ())


def _statements(wanted: Expectation, api: Api) -> Iterator[str]:
    first, *others = wanted.readings
    for n, array in enumerate(first):
        yield f"ASSERT_EQ({api.element_type.format(n=n)}, {cpp.element_type(array.dtype)});"
        if not others:
            yield f"ASSERT_EQ({api.shape.format(n=n)}, {_shape(array, api)});"
        yield from _reading_words(wanted, n, api)
    if wanted.has_tolerance:
        yield from _within_tolerance(wanted, api)
    elif others:
        yield "// Each of these results is allowed."
        readings = dict.fromkeys(f"({_equals(each, wanted, api)})" for each in wanted.readings)
        yield "EXPECT_TRUE({});".format(" ||\n    ".join(readings))
    else:
        for n, array in enumerate(first):
            if array.dtype.kind not in "iubO":
                yield f"// The bits of {show_tensor(array)}"
            yield f"EXPECT_EQ(actual{n}, {_vector(array, wanted)});"


def _within_tolerance(wanted: Expectation, api: Api) -> Iterator[str]:
    if wanted.intervals or wanted.choices:
        yield "// More than one result is right. Each of them meets these checks."
    for n, array in enumerate(wanted.readings[0]):
        if intervals := {i: each for (m, i), each in wanted.intervals.items() if m == n}:
            name = type_name(components(array).dtype)
            kind = api.halves.get(name) or cpp.NATIVE_TYPES[name]
            yield f"const auto* values{n} = static_cast<const {kind}*>({api.data.format(n=n)});"
            for place, (low, high) in intervals.items():
                value = f"values{n}[{place}]{'.ToFloat()' if name in api.halves else ''}"
                yield f"EXPECT_GE({value}, {low!r});"
                yield f"EXPECT_LE({value}, {high!r});"
    for (n, place), options in wanted.choices.items():
        tests = [_holds(n, place, _words(each, wanted)) for each in options[:, None]]
        yield "EXPECT_TRUE({});".format(" ||\n    ".join(tests))
    if wanted.wrong:
        yield "// These elements are wrong together."
        yield f"EXPECT_FALSE({_equals(wanted.wrong, wanted, api)});"


def _reading_words(wanted: Expectation, n: int, api: Api) -> Iterator[str]:
    """Declare `actual{n}`, the output's words, if any check compares them."""
    wholes = [wanted.wrong] if wanted.has_tolerance else wanted.readings
    compared = [each[n] for each in wholes if each]
    compared += [options for (m, _), options in wanted.choices.items() if m == n]
    if not compared:
        return
    dtype = compared[0].dtype
    kind, width = cpp.word_type(dtype), bit_width(dtype)
    size = api.size.format(n=n) + (" * 2" if dtype.kind == "c" else "")
    yield f"std::vector<{kind}> actual{n}({size});"
    if dtype.kind == "O":
        word = api.string.format(n=n)
    else:
        yield f"const auto* data{n} = static_cast<const {kind}*>({api.data.format(n=n)});"
        word = f"data{n}[i]"
        if width < 8:
            word = f"(data{n}[i / {8 // width}] >> (i % {8 // width} * {width})) & {2**width - 1}"
    yield f"for (size_t i = 0; i < actual{n}.size(); ++i) actual{n}[i] = {word};"
    if not wanted.is_exact and any(_nans(each).any() for each in compared):
        part = components(compared[0]).dtype
        nan, largest = cpp.words(np.array([np.nan, _largest(part)], part))
        magnitude = f"each & {2 ** (bit_width(part) - 1) - 1:#x}"
        yield "// One NaN is as good as another."
        yield f"for (auto& each : actual{n}) if (({magnitude}) > {largest}) each = {nan};"


def _largest(dtype: DType) -> float:
    """The greatest value that is no NaN."""
    return np.inf if np.isinf(np.array(np.inf).astype(dtype)) else float(float_info(dtype).max)


@np.errstate(invalid="ignore")
def _nans(array: Array) -> Array:
    """The real parts that are a NaN, in a type that has more than one."""
    parts = components(array)
    if is_float(parts.dtype) and len({*cpp.words(np.array([np.nan, -np.nan], parts.dtype))}) > 1:
        return np.asarray(np.isnan(parts))
    return np.zeros(parts.shape, bool)


def _words(array: Array, wanted: Expectation) -> list[str]:
    if wanted.is_exact or not (nans := _nans(array)).any():
        return cpp.words(array)
    parts = components(array).copy()
    parts[nans] = np.nan
    return cpp.words(parts)


def _shape(array: Array, api: Api) -> str:
    return api.shape_literal.format(cpp.braced(array.shape))


def _vector(array: Array, wanted: Expectation) -> str:
    return f"(std::vector<{cpp.word_type(array.dtype)}>{cpp.braced(_words(array, wanted))})"


def _holds(n: int, place: int, words: list[str]) -> str:
    tests = [f"actual{n}[{place * len(words) + part}] == {x}" for part, x in enumerate(words)]
    return f"({' && '.join(tests)})" if tests[1:] else tests[0]


def _equals(outputs: Outputs, wanted: Expectation, api: Api) -> str:
    return " &&\n    ".join(
        f"{api.shape.format(n=n)} == {_shape(array, api)} &&\n    "
        f"actual{n} == {_vector(array, wanted)}"
        for n, array in enumerate(outputs)
    )

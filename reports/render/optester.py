"""A finding as a C++ test for ONNX Runtime's own suite, written against its OpTester class."""

import math
import textwrap
from dataclasses import dataclass

import numpy as np
from onnx import numpy_helper

from reference.answer import Outputs
from reference.case import Case
from reference.compare import fits
from reference.dtypes import Array, bit_width, bits, is_float, onnx_code, type_name
from reference.model import declared_outputs
from reference.schema import input_name, output_name
from reports.record.finding import Finding
from reports.record.onnx_folder import loads
from reports.render import rules, titles
from reports.render.expectation import expectation
from reports.render.templating import environment

_MOST_ELEMENTS = 4096
_TYPES = {
    **{f"{sign}int{n}": f"{sign}int{n}_t" for sign in ("", "u") for n in (8, 16, 32, 64)},
    "bool": "bool",
    "string": "std::string",
    "float32": "float",
    "float64": "double",
    "float16": "MLFloat16",
    "bfloat16": "BFloat16",
    "float8_e4m3fn": "Float8E4M3FN",
    "float8_e4m3fnuz": "Float8E4M3FNUZ",
    "float8_e5m2": "Float8E5M2",
    "float8_e5m2fnuz": "Float8E5M2FNUZ",
    "int4": "Int4x2",
    "uint4": "UInt4x2",
    "int2": "Int2x4",
    "uint2": "UInt2x4",
}
_PROVIDERS = {
    "CUDAExecutionProvider": "DefaultCudaExecutionProvider",
    "TensorrtExecutionProvider": "DefaultTensorrtExecutionProvider",
    "DmlExecutionProvider": "DefaultDmlExecutionProvider",
    "WebGpuExecutionProvider": "DefaultWebGpuExecutionProvider",
    "XnnpackExecutionProvider": "DefaultXnnpackExecutionProvider",
    "CPUExecutionProvider": "DefaultCpuExecutionProvider",
}


def string_literal(text: str | bytes) -> str:
    """Octal escapes have a fixed length, so the next character cannot join one."""
    data = text.encode() if isinstance(text, str) else text
    safe = (chr(b) if 32 <= b < 127 and chr(b) not in '"\\?' else f"\\{b:03o}" for b in data)
    return f'"{"".join(safe)}"'


def _float(value: float, cpp: str) -> str:
    sign = "-" if math.copysign(1, value) < 0 else ""
    if not math.isfinite(value):
        name = "quiet_NaN" if math.isnan(value) else "infinity"
        return f"{sign}std::numeric_limits<{cpp}>::{name}()"
    return f"{np.float32(value)!s}f" if cpp == "float" else repr(value)


def _elements(array: Array, cpp: str) -> list[str]:
    flat = array.ravel()
    if cpp == "std::string":
        return [f"std::string({string_literal(s)}, {len(s.encode())})" for s in flat.tolist()]
    if cpp == "bool":
        return [str(each).lower() for each in flat.tolist()]
    if cpp in ("float", "double"):
        return [_float(each, cpp) for each in flat.tolist()]
    if bit_width(flat.dtype) < 8:
        return [
            f"{cpp}(std::byte{{{each:#04x}}})" for each in numpy_helper.from_array(flat).raw_data
        ]
    if is_float(flat.dtype):
        form = "{0}::FromBits({1:#06x})" if flat.itemsize == 2 else "{0}({1:#04x}, {0}::FromBits())"
        return [form.format(cpp, each) for each in bits(flat).tolist()]
    # The least int64 has no literal, and one past the greatest needs its suffix.
    return [
        "std::numeric_limits<int64_t>::min()"
        if n == -(2**63)
        else f"{n}{'ULL' if n >= 2**63 else ''}"
        for n in flat.tolist()
    ]


@dataclass(frozen=True)
class _Tensor:
    type: str
    dims: str
    values: str


def _tensor(array: Array) -> _Tensor:
    cpp = _TYPES[type_name(array.dtype)]
    lines: list[str] = []
    line = ""
    for element in _elements(array, cpp):
        if line and len(line) + len(element) > 90:
            lines, line = [*lines, line.rstrip()], ""
        line += f"{element}, "
    values = "\n      ".join([*lines, line.removesuffix(", ")])
    return _Tensor(cpp, ", ".join(map(str, array.shape)), values)


def _obstacle(case: Case, outputs: Outputs) -> str:
    if case.is_graph:
        return "OpTester runs one node, and this fault needs its neighbours."
    tensors = [*outputs, *(array for _, array in case.given())]
    if lacking := [
        type_name(each.dtype) for each in tensors if type_name(each.dtype) not in _TYPES
    ]:
        return f"OpTester is not known to take {lacking[0]}."
    if max(each.size for each in tensors) > _MOST_ELEMENTS:
        return f"This case has more than {_MOST_ELEMENTS:,} elements, too many to write out."
    return ""


def _obstacle_to_sequence(finding: Finding) -> str:
    feeds = [array for run in (*finding.past, finding.stored) for array in run.feeds.values()]
    if any(each.dtype == object for each in feeds):
        return "This fault needs earlier runs on strings, which are not written out here."
    if sum(each.size for each in (*feeds, *finding.answer.outputs)) > _MOST_ELEMENTS:
        return f"These runs have more than {_MOST_ELEMENTS:,} elements, too many to write out."
    return ""


def optester(finding: Finding) -> str:
    case, wanted = finding.case, expectation(finding)
    empty = tuple(np.empty(0, dtype) for dtype, _ in declared_outputs(case, ()))
    outputs = wanted.readings[0] if wanted.readings else empty
    obstacle = _obstacle(case, outputs)
    tolerance = 0.0
    if wanted.intervals and not obstacle:
        centres = outputs[0].ravel()[[place for _, place in wanted.intervals]].astype(np.float64)
        tolerance = float(np.abs(np.array(list(wanted.intervals.values())).T - centres).max())
    is_ort = finding.target.kind == "ort"
    provider = finding.target.provider if is_ort else "CPUExecutionProvider"
    heading = textwrap.wrap(f"{titles.title(finding.causes)}. {rules.rule(finding)}", 96)
    name = "".join(word.capitalize() for word in finding.id.split("-"))
    name = f"Case{name}" if name[0].isdigit() else name
    if finding.past and not (obstacle := _obstacle_to_sequence(finding)):
        return environment.get_template("sequence.cc.jinja").render(
            heading=heading,
            name=name,
            provider=provider,
            loads=loads([*finding.past, finding.stored]),
            expectation=wanted,
            expected=finding.answer.outputs,
            wrong=finding.actual if fits(finding.actual, finding.answer.outputs) else (),
            literal=string_literal,
            bytes=lambda data: f"std::string({string_literal(data)}, {len(data)})",
            raw=lambda array: numpy_helper.from_array(array).raw_data,
            code=onnx_code,
        )
    return environment.get_template("optester.cc.jinja").render(
        finding=finding,
        case=case,
        heading=heading,
        name=name,
        obstacle=obstacle,
        names=[input_name(case.op, index) for index in range(len(case.inputs))],
        outputs=[] if obstacle else [(output_name(case.op, n), x) for n, x in enumerate(outputs)],
        expectation=wanted,
        tolerance=f"{min(tolerance * 1.001, 3e38):.6e}f" if tolerance else "",
        provider=provider,
        factory=_PROVIDERS.get(provider),
        tensor=_tensor,
        literal=string_literal,
    )

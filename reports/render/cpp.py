"""Text, numbers and tensors as C++ literals."""

import math
from collections.abc import Iterable

import numpy as np
from onnx import TensorProto, numpy_helper

from reference.dtypes import Array, DType, bit_width, bits, components, onnx_code, type_name

_WIDTH = 88
NATIVE_TYPES = {
    **{f"{sign}int{n}": f"{sign}int{n}_t" for sign in ("", "u") for n in (8, 16, 32, 64)},
    "float32": "float",
    "float64": "double",
    "string": "std::string",
}
# As ONNX Runtime's own code names them. Its public API has only some.
INTERNAL_TYPES = {
    **NATIVE_TYPES,
    "bool": "bool",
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


def _lines(pieces: Iterable[str]) -> list[str]:
    lines = [""]
    for piece in pieces:
        if lines[-1] and len(lines[-1]) + len(piece) > _WIDTH:
            lines.append("")
        lines[-1] += piece
    return lines


def braced(items: Iterable[object]) -> str:
    lines = [line.rstrip() for line in _lines(f"{each}, " for each in items)]
    start = "{\n    " if lines[1:] else "{"
    return start + "\n    ".join(lines).removesuffix(",") + "}"


def literal(text: str | bytes) -> str:
    """Octal escapes have a fixed length, so the next character cannot join one."""
    data = text.encode(errors="replace") if isinstance(text, str) else text
    safe = (chr(b) if 32 <= b < 127 and chr(b) not in '"\\?' else f"\\{b:03o}" for b in data)
    lines = [f'"{line}"' for line in _lines(safe)]
    return "\n    ".join(["", *lines] if lines[1:] else lines)


def string(text: str | bytes) -> str:
    """What makes a std::string of it. A bare literal would end at the first NUL."""
    data = text.encode(errors="replace") if isinstance(text, str) else text
    return f"std::string({literal(data)}, {len(data)})" if 0 in data else literal(data)


def element_type(dtype: DType) -> str:
    return f"ONNX_TENSOR_ELEMENT_DATA_TYPE_{TensorProto.DataType.Name(onnx_code(dtype))}"


def _float(value: float, cpp: str) -> str:
    sign = "-" if math.copysign(1, value) < 0 else ""
    if not math.isfinite(value):
        name = "quiet_NaN" if math.isnan(value) else "infinity"
        return f"{sign}std::numeric_limits<{cpp}>::{name}()"
    return f"{np.float32(value)!s}f" if cpp == "float" else repr(value)


def _integer(value: int) -> str:
    """The least int64 has no literal, and one past the greatest needs its suffix."""
    if value == -(2**63):
        return "std::numeric_limits<int64_t>::min()"
    return f"{value}ULL" if value >= 2**63 else str(value)


def _packed(array: Array) -> list[str]:
    return [f"{each:#04x}" for each in numpy_helper.from_array(array).raw_data]


def has_elements(array: Array) -> bool:
    """Whether `elements` can write it. No float literal has a NaN's payload."""
    if array.dtype in (np.float32, np.float64):
        nans = np.abs(array[np.isnan(array)])
        return bool((bits(nans) == bits(np.array(np.nan, array.dtype))).all())
    return type_name(array.dtype) in INTERNAL_TYPES


def elements(array: Array) -> list[str]:
    """As values of its type in INTERNAL_TYPES."""
    flat, cpp = array.ravel(), INTERNAL_TYPES[type_name(array.dtype)]
    if cpp == "std::string":
        return [string(each) for each in flat.tolist()]
    if cpp == "bool":
        return [str(each).lower() for each in flat.tolist()]
    if cpp in ("float", "double"):
        return [_float(each, cpp) for each in flat.tolist()]
    if flat.dtype.kind in "iu":
        return [_integer(each) for each in flat.tolist()]
    if bit_width(flat.dtype) < 8:
        return [f"{cpp}(std::byte{{{each}}})" for each in _packed(flat)]
    form = "{0}::FromBits({1})" if flat.itemsize == 2 else "{0}({1}, {0}::FromBits())"
    return [form.format(cpp, each) for each in words(flat)]


def word_type(dtype: DType) -> str:
    """A type whose == compares bits: an integer's or a string's own, or else an unsigned one."""
    if dtype.kind in "iuO":
        return NATIVE_TYPES[type_name(dtype)]
    return f"uint{8 * components(np.empty(0, dtype)).itemsize}_t"


def words(array: Array) -> list[str]:
    """As values of its `word_type`: one for each element, or two for a complex one."""
    if array.dtype.kind in "iuO":
        return elements(array)
    raw = bits(components(array).ravel())
    return [f"{each:#0{2 + 2 * raw.itemsize}x}" for each in raw.tolist()]


def storage(array: Array) -> str:
    """A std::vector that holds the array as a tensor of the public API does."""
    if type_name(array.dtype) in NATIVE_TYPES and has_elements(array):
        return f"std::vector<{NATIVE_TYPES[type_name(array.dtype)]}>{braced(elements(array))}"
    values = _packed(array) if bit_width(array.dtype) < 8 else words(array)
    return f"std::vector<{word_type(array.dtype)}>{braced(values)}"

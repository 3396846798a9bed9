"""The narrow number formats, and rounding a float64 to each of them in one step."""

import ml_dtypes
import numpy as np
from onnx import TensorProto, helper

from ..layout import require

E4M3, E5M2 = np.dtype(ml_dtypes.float8_e4m3fn), np.dtype(ml_dtypes.float8_e5m2)
FNUZ = (np.dtype(ml_dtypes.float8_e4m3fnuz), np.dtype(ml_dtypes.float8_e5m2fnuz))
FLOAT8 = (E4M3, E5M2, *FNUZ)
FLOAT4, E8M0 = np.dtype(ml_dtypes.float4_e2m1fn), np.dtype(ml_dtypes.float8_e8m0fnu)
SUB_BYTE_INTEGERS = tuple(
    map(np.dtype, (ml_dtypes.int4, ml_dtypes.uint4, ml_dtypes.int2, ml_dtypes.uint2))
)


def type_of(code):
    require(code and code in TensorProto.DataType.values(), f"{code} is not a type")
    return helper.tensor_dtype_to_np_dtype(code)


def is_integer(dtype):
    return dtype.kind in "iu" or dtype in SUB_BYTE_INTEGERS


def to_digits(x, dtype, rounding=np.rint):
    """A float64 with only the digits that `dtype` has, but with no upper limit to its exponent."""
    layout = ml_dtypes.finfo(dtype)
    last_place = np.maximum(np.frexp(x)[1] - 1, layout.minexp) - layout.nmant
    return np.ldexp(rounding(np.ldexp(x, -last_place)), last_place)


def to_float(x, dtype, saturate=1, opset=25):
    """`saturate` matters only to float8. A float4 always saturates, and NaN gives its maximum."""
    largest, result = float(ml_dtypes.finfo(dtype).max), to_digits(x, dtype)
    if dtype == FLOAT4:
        beyond, result = largest, np.where(np.isnan(x), largest, result)
    elif dtype in FLOAT8 and saturate:
        beyond = np.where(np.isinf(x), np.nan, largest) if dtype in FNUZ and opset < 24 else largest
    else:
        beyond = np.nan if dtype == E4M3 or dtype in FNUZ else np.inf
    return np.where(np.abs(result) > largest, np.copysign(beyond, x), result).astype(dtype)


def to_e8m0(x, saturate=1, round_mode="up"):
    """The range is tested before rounding, as the table in the text has it. A sign is ignored."""
    size, least, largest = np.abs(x), 2.0**-127, 2.0**127
    fraction, exponent = np.frexp(np.clip(size, least, largest))
    goes_up = {"up": fraction > 0.5, "nearest": fraction >= 0.75, "down": False}[round_mode]
    is_nan = np.isnan(x) if saturate else ~((size >= least) & (size <= largest))
    return np.where(is_nan, 255, exponent + 126 + goes_up).astype(np.uint8).view(E8M0)


def wrapped(x, dtype):
    """The low bits of integers, read as another integer type."""
    if dtype in SUB_BYTE_INTEGERS:
        ends = ml_dtypes.iinfo(dtype)
        x = ((x.astype(np.int64) - ends.min) & (ends.max - ends.min)) + ends.min
    return x.astype(dtype)

import subprocess
import sys

import numpy as np
import onnx
import pytest

from gpu_impl import MAX_RANK
from gpu_impl.constants import number_bytes
from gpu_impl.ops import grid_sample, pad
from gpu_impl.ops.bitwise_xor import BITWISE_XOR


def ones(*shape, dtype="float32"):
    return np.ones(shape, dtype)


def ints(*values, dtype="int64"):
    return np.array(values, dtype)


ROW, PADS = ones(3), ints(1, 1)
IMAGE, GRID = ones(1, 1, 2, 2), ones(1, 2, 2, 2)
BYTES = ones(2, dtype="uint8")

INVALID = [
    ("Pad", 18, [ROW, PADS], {"mode": "wrap"}, "mode at opset 18"),
    ("Pad", 25, [ROW, PADS], {"value": 1}, "no attribute"),
    ("Pad", 25, [ROW], {}, "first 2 inputs"),
    ("Pad", 25, [ROW, PADS, None, None, None], {}, "at most 4"),
    ("Pad", 20, [ones(3, dtype="int4"), PADS], {}, "from opset 21"),
    ("Pad", 25, [ROW, ints(1, 1, dtype="int32")], {}, "pads must be int64"),
    ("Pad", 25, [ROW, PADS[None]], {}, "one axis"),
    ("Pad", 25, [ROW, ints(1)], {}, "need 2 pads"),
    ("Pad", 25, [ROW, ints(-2, -2)], {}, "remove more"),
    ("Pad", 25, [ROW, ints(0, 2**40)], {}, "too large"),
    ("Pad", 25, [ones(0, 1), ints(0, 2**63 - 1, 0, 1)], {}, "too large"),
    ("Pad", 25, [ROW, PADS, ones(dtype="float64")], {"mode": "edge"}, "like the data"),
    ("Pad", 25, [ROW, PADS, ones(1, 1)], {"mode": "edge"}, "scalar"),
    ("Pad", 25, [ROW, PADS, None, ints(1)], {}, "out of range"),
    ("Pad", 25, [ROW, PADS, None, ints(0, dtype="int16")], {}, "int32 or int64"),
    ("Pad", 25, [ROW, ints(1, 1, 1, 1), None, ints(0, -1)], {}, "twice"),
    ("Pad", 25, [ROW, ints(-3, 1)], {"mode": "reflect"}, "keeps no element"),
    ("Pad", 25, [ones(0, 0), ints(1, 0, 0, 0)], {"mode": "edge"}, "keeps no element"),
    ("Pad", 25, [ones(3, dtype=object), ints(1)], {}, "need 2 pads"),
    ("Pad", 10, [ROW, PADS], {}, "opset 11 or later"),
    ("Pad", 12, [ones(3, dtype="bool"), PADS], {}, "from opset 13"),
    ("Pad", 17, [ROW, PADS, None, ints(0)], {}, "axes from opset 18"),
    ("Pad", 17, [ROW, PADS], {"mode": "wrap"}, "mode at opset 17"),
    ("BitwiseXor", 17, [BYTES, BYTES], {}, "opset 18 or later"),
    ("BitwiseXor", 18, [ones(2, dtype="bool")] * 2, {}, "cannot be bool"),
    ("BitwiseXor", 18, [BYTES, ones(2, dtype="int8")], {}, "one type"),
    ("BitwiseXor", 18, [BYTES, ones(0, dtype="uint8")], {}, "broadcast"),
    ("GridSample", 19, [IMAGE, GRID], {"mode": "linear"}, "mode at opset 19"),
    ("GridSample", 20, [IMAGE, GRID], {"mode": "bilinear"}, "mode at opset 20"),
    ("GridSample", 19, [ones(1, 1, 2), ones(1, 2, 1)], {}, "rank 4"),
    ("GridSample", 21, [IMAGE, GRID.astype("bfloat16")], {}, "from opset 22"),
    ("GridSample", 25, [IMAGE, GRID.astype("int32")], {}, "cannot be int32"),
    ("GridSample", 25, [IMAGE, GRID], {"padding_mode": "wrap"}, "padding_mode"),
    ("GridSample", 25, [IMAGE, GRID], {"align_corners": 2}, "align_corners"),
    ("GridSample", 25, [IMAGE, ones(2, 2, 2, 2)], {}, "batch"),
    ("GridSample", 25, [IMAGE, ones(1, 2, 2, 3)], {}, "coordinates"),
    ("GridSample", 25, [IMAGE, ones(1, 2, 2)], {}, "one rank"),
    ("GridSample", 25, [ones(1, 1), ones(1, 0)], {}, "at least 3"),
    ("GridSample", 25, [ones(1, 0, 2, 2, dtype="bool"), GRID], {}, "interpolated"),
    ("GridSample", 25, [ones(1, 1, 0, 2), GRID], {}, "empty image"),
]
DEEP = [1] * (MAX_RANK + 1)
NOT_IMPLEMENTED = [
    ("Pad", 25, [ones(3, dtype=object), PADS, ones(dtype=object)], {}, "strings"),
    ("Pad", 26, [ROW, PADS], {}, "up to opset 25"),
    ("Pad", 25, [ones(*DEEP), ints(*DEEP, *DEEP)], {}, "up to rank 8"),
    ("BitwiseXor", 25, [ones(*DEEP, dtype="uint8"), BYTES], {}, "up to rank 8"),
    ("GridSample", 25, [IMAGE.astype(object), GRID], {"mode": "nearest"}, "strings"),
    ("GridSample", 25, [ones(*DEEP), ones(*DEEP[1:], 7)], {}, "up to rank 8"),
]


@pytest.mark.parametrize(("op", "opset", "inputs", "attributes", "message"), INVALID)
def test_invalid_nodes_are_refused(host, op, opset, inputs, attributes, message):
    with pytest.raises((ValueError, TypeError), match=message):
        host.run(op, opset, inputs, attributes)


@pytest.mark.parametrize(("op", "opset", "inputs", "attributes", "message"), NOT_IMPLEMENTED)
def test_limits_are_declared(host, op, opset, inputs, attributes, message):
    with pytest.raises(NotImplementedError, match=message):
        host.run(op, opset, inputs, attributes)


@pytest.mark.parametrize(
    ("inputs", "mode", "expected"),
    [
        ([ints(1, 2, 3, 4), ints(-1, 2)], "wrap", [2, 3, 4, 2, 3]),
        ([ints(1, 2, 3), ints(5, 0)], "reflect", [2, 1, 2, 3, 2, 1, 2, 3]),
        ([ints(1, 2), ints(-1, 2)], "reflect", [2, 2, 2]),
        ([ints(1, 2, 3), ints(-5, 4), ints(9)], "constant", [9, 9]),
        ([ints(), PADS], "constant", [0, 0]),
        ([ints(1, 2), ints(-2, 0)], "edge", []),
        ([np.array(7), ints()], "reflect", 7),
        ([ints(1, 2), ints(), None, ints()], "constant", [1, 2]),
    ],
)
def test_pad_corners(device, inputs, mode, expected):
    result = device.run("Pad", 25, inputs, {"mode": mode})
    assert (result.output.tolist(), result.fault) == (expected, None)


@pytest.mark.parametrize(
    ("op", "parameter", "table"),
    [
        ("Pad", 0, pad.TYPES),
        ("GridSample", 0, grid_sample.X_TYPES),
        ("GridSample", 1, grid_sample.GRID_TYPES),
        ("BitwiseXor", 0, BITWISE_XOR.types),
    ],
)
def test_type_tables_match_the_schemas(op, parameter, table):
    for opset in range(min(table.values()), 26):
        codes = [onnx.helper.np_dtype_to_tensor_dtype(t) for t in table if table[t] <= opset]
        ours = {f"tensor({onnx.TensorProto.DataType.Name(code).lower()})" for code in codes}
        constraint = onnx.defs.get_schema(op, opset).type_constraints[parameter]
        assert ours == set(constraint.allowed_type_strs)


@pytest.mark.parametrize(
    ("number", "dtype", "bits"),
    [
        (-0.0, "float32", 0x8000_0000),
        (0.1, "float16", 0x2E66),
        (1, "bfloat16", 0x3F80),
        (-np.inf, "float8_e5m2", 0xFC),
        (np.uint64(0x7FF8_0000_0000_1234).view("float64").item(), "float64", 0x7FF8_0000_0000_1234),
        (2**64 - 1, "uint64", 2**64 - 1),
        (2**53 + 1, "int64", 2**53 + 1),
        (3.0, "int4", 3),
        (True, "bool", 1),
        (complex(-0.0, 1), "complex64", 0x3F80_0000_8000_0000),
    ],
)
def test_numbers_keep_their_bits(number, dtype, bits):
    dtype = np.dtype(dtype)
    assert number_bytes(number, dtype) == bits.to_bytes(dtype.itemsize, "little")


@pytest.mark.parametrize(
    ("number", "dtype"),
    [
        (256, "uint8"),
        (-1, "uint64"),
        (8, "int4"),
        (2, "bool"),
        (1.5, "int32"),
        (np.nan, "int32"),
        (1e5, "float16"),
        (10**400, "float64"),
        (np.inf, "float8_e4m3fn"),
        (np.nan, "float4_e2m1fn"),
        (0, "float8_e8m0fnu"),
        (1j, "float32"),
    ],
    ids=lambda value: str(value)[:16],
)
def test_numbers_that_do_not_fit_are_refused(number, dtype):
    with pytest.raises((ValueError, TypeError), match="constant_value"):
        number_bytes(number, np.dtype(dtype))


def test_without_cupy_the_package_imports_and_the_gpu_names_the_remedy():
    script = (
        "import sys; sys.modules['cupy'] = None\n"
        "import gpu_impl.guarded; gpu_impl.guarded.open_device('cupy')"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "DeviceUnavailable" in done.stderr
    assert "cuda12 or cuda13 extra" in done.stderr

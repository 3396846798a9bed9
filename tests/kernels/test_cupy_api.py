"""The public functions. These need a GPU."""

import numpy as np
import pytest

import gpu_impl
from gpu_impl.ops import OPERATORS
from reference import Case
from tests.kernels.cases import GENERATORS, assert_matches_reference, random_cases, scatter


def call(case, arrays):
    names = [array.dtype.name for array in case.inputs]
    if case.op == "Pad":
        _, pads, constant = case.inputs
        return gpu_impl.pad(*arrays, pads, constant_value=constant, **case.attributes)
    if case.op == "GridSample":
        return gpu_impl.grid_sample(*arrays, **case.attributes, dtype=names[0], grid_dtype=names[1])
    return gpu_impl.bitwise_xor(*arrays)


@pytest.mark.parametrize("op", GENERATORS)
def test_strided_inputs(cupy, op):
    rng = np.random.default_rng(0)
    for case in random_cases(op, 100, seed=3):
        arrays = []
        for array in case.inputs[: OPERATORS[op].device_inputs]:
            storage, view = scatter(rng, array)
            raw = storage.view("uint16") if array.dtype == "bfloat16" else storage
            arrays.append(view(cupy.asarray(raw)))
        assert_matches_reference(call(case, arrays).get().view(case.inputs[0].dtype), case)


def test_broadcast_views(cupy):
    row = np.arange(40, dtype=np.int16)
    x, on_gpu = np.broadcast_to(row, (3, 40)), cupy.broadcast_to(cupy.asarray(row), (3, 40))
    padded = gpu_impl.pad(on_gpu, [2, -1], "reflect", axes=[-1]).get()
    assert_matches_reference(
        padded, Case("Pad", 25, (x, np.array([0, 2, 0, -1])), {"mode": "reflect"})
    )
    xored = gpu_impl.bitwise_xor(on_gpu, on_gpu[:, ::-1]).get()
    assert xored.tolist() == (x ^ x[:, ::-1]).tolist()


def test_kernels_run_on_the_current_stream(cupy):
    """A graph captures only the work that is given to its stream."""
    x = cupy.asarray(np.array([1, 2], np.int32))
    gpu_impl.pad(x, [1, 0], "edge")  # loading a kernel is not allowed during a capture
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        out = gpu_impl.pad(x, [1, 0], "edge")
        graph = stream.end_capture()
        # A non-blocking stream does not wait for a copy on the default stream.
        cupy.cuda.Device().synchronize()
        x.set(np.array([8, 9], np.int32))
        cupy.cuda.Device().synchronize()
        graph.launch()
        assert out.get().tolist() == [8, 8, 9]


def test_each_kind_of_constant_keeps_its_bits(cupy):
    x = cupy.asarray(np.ones(1, np.float32))
    nan = np.array(0x7F80_1234, np.uint32).view(np.float32)
    for constant, bits in [(-0.0, 2**31), (nan, 0x7F80_1234), (cupy.asarray(nan), 0x7F80_1234)]:
        out = gpu_impl.pad(x, [9, 0], constant_value=constant).get()
        assert out.view(np.uint32).tolist() == [bits] * 9 + [0x3F80_0000]


def test_a_named_type_takes_a_number_a_typed_scalar_or_raw_bits(cupy):
    x = cupy.asarray(np.array([7], np.uint8))
    for constant in (1.0, np.array(1, "float8_e4m3fn"), np.uint8(0x38)):
        out = gpu_impl.pad(x, [1, 0], constant_value=constant, dtype="float8_e4m3fn")
        assert (out.dtype, out.get().tolist()) == (np.uint8, [0x38, 7])


def test_empty_arrays(cupy):
    x = cupy.empty((0, 2), np.int32)
    assert gpu_impl.bitwise_xor(x, x).shape == (0, 2)
    assert gpu_impl.pad(x, [1, 0, 0, 0], constant_value=5).get().tolist() == [[5, 5]]


def test_misuse_is_explained(cupy):
    x = cupy.empty(2, np.uint8)
    with pytest.raises(TypeError, match=r"cupy\.asarray"):
        gpu_impl.bitwise_xor(x, np.ones(2, np.uint8))
    with pytest.raises(TypeError, match="held as uint16"):
        gpu_impl.pad(x, [0, 0], dtype="bfloat16")
    with pytest.raises(TypeError, match="like the data"):
        gpu_impl.pad(x, [0, 0], constant_value=cupy.empty((), np.int32))
    with pytest.raises(TypeError, match="integer"):
        gpu_impl.pad(x, [0.0, 1.0])
    with pytest.raises(TypeError, match="from opset 21"):
        gpu_impl.pad(x, [0, 0], dtype="int4", opset=20)

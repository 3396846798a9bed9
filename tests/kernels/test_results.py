"""The kernels against the reference, on what the fuzzer's cases cannot express or reach."""

from dataclasses import replace

import numpy as np
import pytest

from gpu_impl import params
from gpu_impl.coverage import Tracer, all_paths
from gpu_impl.ops import OPERATORS
from reference import Case
from tests.kernels.cases import (
    GENERATORS,
    INTEGERS,
    assert_matches_reference,
    ramp,
    random_bits,
    random_cases,
    run_in_place,
    scatter,
    slab_cases,
)


def check(device, case):
    result = device.run(case.op, case.opset, case.inputs, case.attributes)
    assert result.fault is None
    assert_matches_reference(result.output, case)


def run_on_views(host, case, rng):
    inputs = list(case.inputs)
    for i in range(OPERATORS[case.op].device_inputs):
        storage, view = scatter(rng, inputs[i])
        inputs[i] = view(storage)
    return run_in_place(host, case, inputs)


@pytest.mark.parametrize("op", GENERATORS)
@pytest.mark.parametrize(
    "options", [{}, {"wide_indices": True}, {"guards": False}], ids=["plain", "wide", "unguarded"]
)
def test_random_cases(device, op, options):
    for case in random_cases(op, 120, seed=len(str(options))):
        check(replace(device, **options), case)


@pytest.mark.parametrize("op", GENERATORS)
def test_strided_inputs(host, op):
    rng = np.random.default_rng(0)
    for case in random_cases(op, 200, seed=1):
        assert_matches_reference(run_on_views(host.device, case, rng), case)


@pytest.mark.parametrize("op", GENERATORS)
def test_random_cases_take_every_path(op):
    taken = set()
    for tracer, count in ((Tracer(), 600), (Tracer(wide_indices=True), 40)):
        for case in random_cases(op, count, seed=2):
            taken |= tracer.paths(op, case.opset, case.inputs, case.attributes)
    assert taken == all_paths(op)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_div_truncates_and_is_total(device, dtype):
    limits = np.iinfo(dtype)
    values = [limits.min, limits.min + 1, -7, -2, -1, 0, 1, 2, 7, limits.max - 1, limits.max]
    values = [value for value in values if value >= limits.min] * 4

    def quotient(a, b):
        exact = 0 if b == 0 else abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)
        return limits.min if exact > limits.max else exact

    row = np.array(values, dtype)
    result = device.run("Div", 18, [row[:, None], row], {})
    assert result.fault is None
    assert result.output.tolist() == [[quotient(a, b) for b in values] for a in values]


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("grid_dtype", ["float32", "float64"])
def test_every_16_bit_value_is_read_and_rounded(device, dtype, grid_dtype):
    """Halfway between each value and the next is a tie, and beside it double rounding shows."""
    bits = np.arange(2**16, dtype=np.uint16)
    x = np.stack([bits, bits + 1], axis=-1).view(dtype).reshape(1, -1, 1, 2)
    grid = np.array([[[[g, 0] for g in (-1, 0, 2**-40, -(2**-40))]]], grid_dtype)
    check(device, Case("GridSample", 25, (x, grid), {"align_corners": 1}))


@pytest.mark.parametrize("row", [2, 3, 15, 16, 17])
def test_rows_so_short_that_they_limit_the_tile(device, row):
    x = random_bits(np.random.default_rng(row), (5000, row - 1), "uint8")
    check(device, Case("Pad", 25, (x, np.array([1, 1, 0, 0])), {"mode": "edge"}))


@pytest.mark.parametrize("dtype", ["uint8", "int16", "int64"])
@pytest.mark.parametrize("row", [8, 9, 63, 64, 65, 257])
def test_broadcast_rows_across_several_tiles(device, dtype, row):
    rng, planes = np.random.default_rng(row), 4000 // row
    for shapes in [
        ((planes, 1, row), (1, 7, row)),
        ((planes, 7, 1), (planes, 1, row)),
        ((planes, 7, row), (planes, 7, 1)),
    ]:
        check(device, Case("BitwiseXor", 25, tuple(random_bits(rng, s, dtype) for s in shapes)))


@pytest.mark.parametrize("dtype", ["uint8", "int16"])
@pytest.mark.parametrize("wide_indices", [False, True], ids=["plain", "wide"])
@pytest.mark.parametrize("items", [512, 555])
def test_slabs(device, dtype, wide_indices, items):
    for case in slab_cases(dtype, items):
        paths = Tracer().paths(case.op, case.opset, case.inputs, case.attributes)
        assert ("tile_in_slabs" in paths) == (dtype == "uint8" or case.op == "BitwiseXor")
        check(replace(device, wide_indices=wide_indices), case)


@pytest.mark.parametrize("dtype", ["uint8", "int16"])
def test_slabs_of_strided_inputs(host, dtype):
    rng = np.random.default_rng(0)
    for case in [*slab_cases(dtype, 512), *slab_cases(dtype, 555)] * 2:
        assert_matches_reference(run_on_views(host.device, case, rng), case)


def smooth_cubic_cases(dtype, padding):
    """Turned and scaled grids, with patches on both sides of the largest that is staged."""
    rng = np.random.default_rng(0)
    points = np.stack(np.meshgrid(np.linspace(-1, 1, 45), np.linspace(-1, 1, 37)), axis=-1)
    for channels, scale in enumerate(np.linspace(0.9, 2, 12), 1):
        cos, sin = np.cos(channels / 20), np.sin(channels / 20)
        grid = (scale * points @ [[cos, sin], [-sin, cos]])[None].astype("float32")
        x = rng.uniform(0, 255, (1, channels, 35, 47)).astype(dtype)
        attributes = {"mode": "cubic", "padding_mode": padding, "align_corners": channels % 2}
        yield Case("GridSample", 25, (x, grid), attributes)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "uint8"])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
def test_cubic_on_a_smooth_grid(device, dtype, padding):
    for case in smooth_cubic_cases(dtype, padding):
        check(device, case)


def test_cubic_on_a_smooth_grid_and_a_strided_image(host):
    rng = np.random.default_rng(0)
    for case in smooth_cubic_cases("float32", "reflection"):
        storage, view = scatter(rng, case.inputs[0])
        actual = run_in_place(host.device, case, [view(storage), case.inputs[1]])
        assert_matches_reference(actual, case)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
@pytest.mark.parametrize(
    "points", [(37, 70), (5, 9, 40), (7, 3, 5), (1, 20, 33), (300, 1, 1)], ids=str
)
def test_linear_on_a_smooth_grid(device, dtype, points):
    """Whole warps lie inside the image, and the grid's rows and planes end inside a tile."""
    x = np.random.default_rng(0).normal(size=(2, 11, *(9, 21, 50)[-len(points) :])).astype(dtype)
    for reach, padding in [(0.8, "zeros"), (1.1, "border"), (2.5, "reflection")]:
        grid = np.stack([ramp(points, reach), ramp(points, -reach)]).astype(dtype)
        check(device, Case("GridSample", 25, (x, grid), {"padding_mode": padding}))


@pytest.mark.parametrize("bits", params.INDEX_BITS)
def test_divisors_are_exact_up_to_the_largest_index(bits):
    top = 2 ** (bits - 1) - 1
    for value in [*range(1, 300), 2**30 - 1, 2**30, 2**30 + 1, top // 3, top]:
        _, multiplier, shift = params.divisor(value, bits)
        for n in (0, value - 1, value, top - top % value - 1, top - top % value, top):
            assert ((n * (multiplier % 2**bits) >> bits) + n) >> shift == n // value

"""Seeded random cases, and a runner for strided views, which an ONNX node cannot express."""

import numpy as np

from gpu_impl.ops import OPERATORS
from reference import Case, evaluate

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
FLOATS = ["float16", "bfloat16", "float32", "float64"]
LENGTHS = [1, 1, 2, 3, 4, 5, 7, 8, 15, 16, 17, 33, 64, 130, 600, 4100]


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def random_bits(rng, shape, dtype):
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    return rng.integers(0, 256, size, np.uint8).view(dtype).reshape(shape)


def random_shape(rng, rank, budget):
    shape = []
    for _ in range(rank):
        shape.append(pick(rng, [length for length in LENGTHS if length <= budget]))
        budget //= shape[-1]
    return tuple(shape[::-1] if rng.random() < 0.7 else shape)


def pad_case(rng):
    shape = random_shape(rng, pick(rng, [0, 1, 2, 2, 3, 3, 4, 5, 8]), 20_000)
    dtype = pick(rng, ["uint8", "float16", "float32", "int64", "complex128"])
    mode = pick(rng, ["constant", "edge", "reflect", "wrap"])
    pads = np.zeros((2, len(shape)), np.int64)
    for axis in rng.permutation(len(shape))[: rng.integers(1, 4)]:
        margins = [0, 1, 2, 3, -1, -2] + [37] * (not pads.any())
        pads[:, axis] = pick(rng, margins), pick(rng, margins)
        if shape[axis] + np.minimum(pads[:, axis], 0).sum() <= 0 and mode != "constant":
            pads[:, axis] = np.maximum(pads[:, axis], 0)
        pads[1, axis] = max(pads[1, axis], -shape[axis] - pads[0, axis])
    inputs = random_bits(rng, shape, dtype), pads.ravel(), random_bits(rng, (), dtype)
    return Case("Pad", 25, inputs, {"mode": mode})


def xor_case(rng):
    shape = random_shape(rng, pick(rng, [0, 1, 2, 2, 3, 3, 4, 8]), 40_000)
    dtype = pick(rng, INTEGERS)
    shapes = [[length if rng.random() < 0.7 else 1 for length in shape] for _ in range(2)]
    shapes[rng.integers(2)][: pick(rng, [0, 0, 1])] = []
    return Case("BitwiseXor", 25, tuple(random_bits(rng, tuple(s), dtype) for s in shapes))


def grid_sample_case(rng):
    rank = pick(rng, [1, 2, 2, 2, 3, 3, 4, 6])
    dtype = pick(rng, [*FLOATS * 4, *INTEGERS, "uint8", "complex64", "complex128"])
    grid_dtype = pick(rng, FLOATS)
    shape = (pick(rng, [1, 2]), pick(rng, [1, 2, 3, 5, 18]), *random_shape(rng, rank, 200))
    points = (shape[0], *random_shape(rng, rank, {2: 1500, 3: 200, 6: 1}.get(rank, 20)), rank)
    if dtype in INTEGERS or rng.random() < 0.3:
        x = random_bits(rng, shape, dtype)
    else:
        x = rng.normal(size=shape).astype(dtype)
    grid = rng.uniform(-1.3, 1.3, points)
    grid = np.where(rng.random(points) < 0.2, np.round(grid * 24) / 8, grid).astype(grid_dtype)
    grid = np.where(rng.random(points) < 0.05, random_bits(rng, points, grid_dtype), grid)
    attributes = {
        "mode": pick(rng, ["nearest", "linear", "cubic"]),
        "padding_mode": pick(rng, ["zeros", "border", "reflection"]),
        "align_corners": pick(rng, [0, 1]),
    }
    return Case("GridSample", 25, (x, grid), attributes)


def ramp(points, reach=1):
    """One image's grid, whose coordinates run evenly from `-reach` to `reach`."""
    axes = [np.linspace(-reach, reach, length) for length in points]
    return np.stack(np.meshgrid(*axes, indexing="ij")[::-1], axis=-1)


GENERATORS = {"Pad": pad_case, "BitwiseXor": xor_case, "GridSample": grid_sample_case}


def random_cases(op, count, seed):
    rng = np.random.default_rng(seed)
    return [GENERATORS[op](rng) for _ in range(count)]


def assert_matches_reference(actual, case):
    expected = evaluate(case).output
    shapes = [array.shape for array in case.inputs]
    where = f"{case.op} of {expected.dtype} {shapes} with {case.attributes}"
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), where
    assert actual.tobytes() == expected.tobytes(), where


def random_view(rng, shape):
    """A storage shape, and a function that views such an array, NumPy's or CuPy's, as `shape`."""
    order = rng.permutation(len(shape)) if rng.random() < 0.3 else np.arange(len(shape))
    storage, index = [], []
    for length in (shape[axis] for axis in order):
        extra, step = pick(rng, [(0, 1), (0, 1), (0, 1), (0, -1), (1, 1), (length, 2)])
        storage.append(length + extra)
        index.append(slice(extra if step == 1 else None, None, step))
    restore = tuple(np.argsort(order).tolist())
    return tuple(storage), lambda array: array[(*index, ...)].transpose(restore)


def scatter(rng, array):
    """Storage that holds `array` among other values, and the function that views it there."""
    shape, view = random_view(rng, array.shape)
    storage = random_bits(rng, shape, array.dtype)
    view(storage)[...] = array
    return storage, view


def run_in_place(host, case, inputs):
    """Run the host build on `inputs` where they lie, whatever their strides."""
    operator = OPERATORS[case.op]
    plan = operator.plan_node(case.opset, inputs, case.attributes, False)
    out = np.empty(plan.shape, inputs[0].dtype)
    if plan.launch is not None:
        host.prepare(operator.kernels)
        addresses = [array.ctypes.data for array in inputs[: operator.device_inputs]]
        host.launch(plan.launch, out.ctypes.data, *addresses)
    return out


def slab_cases(dtype, items):
    """512 outer items are four slabs whatever the row. More leave some for ordinary tiles."""
    rng = np.random.default_rng(0)
    for mode in ("constant", "edge", "reflect", "wrap"):
        for plane, pads in [
            ((2, 129), (1, 2, 0, 2)),
            ((3, 200), (-1, 40, 1, -3)),
            ((2, 5), (0, 1, 1, 1)),
        ]:
            x, constant = random_bits(rng, (items, *plane), dtype), random_bits(rng, (), dtype)
            margins = np.array([0, *pads[:2], 0, *pads[2:]])
            yield Case("Pad", 25, (x, margins, constant), {"mode": mode})
    for shapes in [
        ((items, 1, 67), (1, 9, 67)),
        ((1, 9, 67), (items, 9, 1)),
        ((items, 9, 1), (items, 1, 67)),
        ((items, 1, 67), (items, 9, 1)),
        ((items, 1), (131,)),
    ]:
        yield Case("BitwiseXor", 25, tuple(random_bits(rng, shape, dtype) for shape in shapes))

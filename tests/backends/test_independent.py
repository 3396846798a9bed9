"""The independent backend keeps its unusual readings, and refuses what is invalid."""

import numpy as np
import pytest

from tests.backends.independent import OPS

INF, NAN = np.inf, np.nan


def call(op, inputs, attributes):
    return OPS[op](*map(np.asarray, inputs), **attributes)


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "expected"),
    [
        ("Slice", ([1, 2], [-9], [-9], [0], [-1]), {}, [1]),
        ("ScatterElements", ([0], [0, 0, 0], [1, 2, 3]), {}, [2]),
        ("BitShift", (np.uint8([1]), np.uint8([9])), {"direction": "LEFT", "opset": 18}, [2]),
        ("Div", (np.int8([-128, 5]), np.int8([-1, 0])), {}, [127, -1]),
        ("Max", ([NAN, 1.0], [2.0, NAN]), {}, [2.0, 1.0]),
        ("Clip", (np.float16([INF, -INF]),), {}, [65504, -65504]),
        ("ArgMax", ([NAN, -0.0, 0.0],), {}, [2]),
    ],
)
def test_an_open_corner_gets_the_less_obvious_reading(op, inputs, attributes, expected):
    assert call(op, inputs, attributes).tolist() == expected


@pytest.mark.parametrize(
    ("op", "inputs", "attributes"),
    [
        ("Tile", ([1], [2**40]), {}),
        ("Expand", ([1], [2**20, 2**20]), {}),
        ("OneHot", ([0], 2**40, [0, 1]), {}),
        ("Pad", ([[1]], [2**20] * 4), {}),
        ("ConstantOfShape", ([2**40],), {}),
        ("MaxPool", ([[[1.0]]],), {"kernel_shape": [1], "pads": [0, 2**40]}),
        ("Slice", ([1], [0], [1], [0], [0]), {}),
        ("Gather", ([1], [-2]), {}),
        ("ScatterND", ([[1, 2], [3, 4]], [[0, 2]], [5]), {}),
        ("Split", ([1] * 5,), {"outputs": 4, "num_outputs": 4}),
        ("Transpose", ([[1]],), {"perm": [0, 0]}),
    ],
)
def test_invalid_or_huge_input_is_refused(op, inputs, attributes):
    with pytest.raises(ValueError):
        call(op, inputs, attributes)

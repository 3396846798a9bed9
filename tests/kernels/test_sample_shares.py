"""Which images GridSample prefetches. A wrong choice costs speed alone, so no result shows it."""

import numpy as np
import pytest

from gpu_impl.coverage import Tracer
from tests.kernels.cases import ramp

IMAGE, VOLUME = (40, 64), (6, 8, 32)


def is_prefetched(image, grid, mode="linear", dtype="float32"):
    inputs = np.zeros((1, 3, *image), dtype), grid[None].astype(dtype)
    return "prefetched_share" in Tracer().paths("GridSample", 25, inputs, {"mode": mode})


@pytest.mark.parametrize("image", [IMAGE, VOLUME], ids=["image", "volume"])
@pytest.mark.parametrize(("reach", "expected"), [(1, True), (1.3, True), (0.5, False), (-1, False)])
def test_the_grid_must_run_through_the_image(image, reach, expected):
    assert is_prefetched(image, ramp(image, reach)) == expected


@pytest.mark.parametrize(("points", "expected"), [((20, 32), True), ((10, 16), False)])
def test_the_grid_must_not_skip_rows(points, expected):
    assert is_prefetched(IMAGE, ramp(points)) == expected


@pytest.mark.parametrize(
    ("mode", "dtype", "reach", "expected"),
    [
        ("nearest", "float32", 1, False),
        ("cubic", "float32", 1, True),
        ("cubic", "float16", 1, False),
        ("linear", "float16", 0.25, True),
    ],
)
def test_the_mode_and_the_type_decide_too(mode, dtype, reach, expected):
    assert is_prefetched(IMAGE, ramp(IMAGE, reach), mode, dtype) == expected

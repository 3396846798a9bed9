"""Which inputs Pad fetches by shares. A wrong choice costs speed alone, so no result shows it."""

import struct

import numpy as np
import pytest

from gpu_impl.layout import layout_of
from gpu_impl.ops import pad

X = np.empty((8, 100, 1000), np.uint8)


def pace(x, pads, mode="reflect"):
    launch = pad.plan(layout_of(x), pads, mode, None, None, 25).launch
    return struct.unpack("=I", launch.params[-4:])[0] / 2**31


@pytest.mark.parametrize(
    ("pads", "extent", "size"),
    [
        ((0, 0, 0, 0, 0, 0), 800_000, 800_000),
        ((0, 3, 3, 0, 3, 3), 800_000, 8 * 106 * 1006),
        ((1, 0, 0, 1, 0, 0), 800_000, 1_000_000),
        ((0, 0, -3, 0, 0, -2), 799_995, 8 * 100 * 995),
        ((-4, 0, 0, 0, 0, 0), 400_000, 400_000),
    ],
)
def test_the_shares_add_up_to_what_is_read(pads, extent, size):
    assert extent - 1 < pace(X, pads) * size <= extent


@pytest.mark.parametrize(
    ("x", "pads"),
    [
        pytest.param(X, (0, 0, -200, 0, 0, 0), id="much left out"),
        pytest.param(X[:, :, ::2], (0, 1, 1) * 2, id="strided"),
        pytest.param(X[::-1], (0, 1, 1) * 2, id="reversed"),
        pytest.param(X.transpose(0, 2, 1), (0, 1, 1) * 2, id="transposed"),
        pytest.param(np.broadcast_to(X[:1], X.shape), (0, 1, 1) * 2, id="broadcast"),
        pytest.param(X, (3, 0, 0, 0, 0, 0), id="long padding"),
        pytest.param(X[:0], (0, 0, 0, 1, 0, 0), id="nothing read"),
    ],
)
def test_an_input_that_is_read_unevenly_has_no_pace(x, pads):
    assert pace(x, pads, "constant") == 0

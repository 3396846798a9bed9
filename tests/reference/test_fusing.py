"""What a fusion may do, and what it may not."""

import numpy as np
import pytest

from harness.api import judge
from tests.graphs import case_of

RNG = np.random.default_rng(1)


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_a_scale_may_be_folded_into_the_weights(dtype):
    x, w = (RNG.integers(-3, 4, shape).astype(dtype) for shape in ((16, 4), (4, 16)))
    scale = dtype(0.3)
    case = case_of("t = MatMul(x, w) y = Mul(t, scale)", x, w=w, scale=scale)
    folded = (x.astype("f") @ (w * scale).astype("f")).astype(dtype)
    assert judge(case, folded) == "pass"
    assert judge(case, folded * dtype(1 + 32 * np.finfo(dtype).eps)) == "mismatch"


def test_a_lone_node_gets_no_room_from_that():
    x = np.float32([1, 2])
    case = case_of("t = Add(x, x) y = Neg(t)", x)
    assert judge(case, np.nextafter(-2 * x, np.float32(0))) == "mismatch"


@pytest.mark.parametrize("op", ["Abs", "Transpose"])
def test_a_cast_to_16_bits_may_skip_its_rounding_but_not_its_overflow(op):
    x = np.float32([0.1, 70000])
    case = case_of(f"a = Cast<to = 10>(x) b = {op}(a) y = Cast<to = 1>(b)", x)
    assert judge(case, np.float32([0.1, np.inf])) == "pass"
    assert judge(case, x) == "mismatch"


@pytest.mark.parametrize(("to", "x"), [(10, np.float64([0.1])), (16, np.int32([2**24 + 3]))])
def test_the_wider_value_may_be_held_in_float32(to, x):
    case = case_of(f"a = Cast<to = {to}>(x) b = Neg(a) y = Cast<to = 11>(b)", x)
    held = -x.astype(np.float32)
    assert judge(case, held.astype(np.float64)) == "pass"
    assert judge(case, np.nextafter(held, np.float32(-np.inf)).astype(np.float64)) == "mismatch"


def test_a_cast_there_and_back_may_not_be_skipped():
    x = np.float32([0.1])
    assert judge(case_of("a = Cast<to = 10>(x) y = Cast<to = 1>(a)", x), x) == "mismatch"


def test_a_fused_quantization_may_round_a_tie_either_way_but_may_not_be_skipped():
    steps = {"one": np.float32(1), "two": np.float32(2), "zero": np.uint8(1)}
    body = "a = DequantizeLinear(x, one) b = QuantizeLinear(a, two, zero)"
    case = case_of(body, np.uint8([1, 4]), "b", **steps)
    results = ([1, 3], [2, 3], [1, 4])
    assert [judge(case, np.uint8(each)) for each in results] == ["pass", "pass", "mismatch"]


def test_a_cast_back_is_rounded_even_if_another_node_may_read_the_wider_value():
    x = np.float32([0.1])
    body = "a = Cast<to = 10>(x) y = Cast<to = 1>(a) z = Abs(a)"
    case, short = case_of(body, x, "y z"), x.astype(np.float16)
    assert judge(case, [short.astype(np.float32), short]) == "pass"
    assert judge(case, [x, short]) == "mismatch"

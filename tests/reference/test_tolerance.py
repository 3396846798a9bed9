"""The tolerance for other runtimes: wide enough for right results, and no wider."""

from types import SimpleNamespace

import numpy as np
import pytest

from reference import Case, evaluate
from reference.dtypes import components
from reference.ops.grid_sample.tolerance import CLAMPED_CENTRE, PRECISION_ONLY
from tests.backends.independent import grid_sample
from tests.sampling import sample

RNG = np.random.default_rng(3)
X, GRID = RNG.normal(size=(1, 2, 5, 6)), RNG.uniform(-1.3, 1.3, (1, 7, 7, 2))


def tolerance(x, grid, **attributes):
    """The tolerance for the one output."""
    found = evaluate(Case("GridSample", 22, (x, grid), attributes)).tolerance
    return SimpleNamespace(
        accepts=lambda actual: found.accepts((actual,))[0],
        deviation=lambda actual: found.deviation((actual,)),
    )


def test_the_reference_is_within_its_own_tolerance():
    checked = 0
    for case in sample("GridSample", 1200):
        answer = evaluate(case)
        if answer.tolerance and (limits := answer.tolerance.interval(0)):
            assert limits.contains(components(answer.output)).all()
            checked += 1
        elif answer.tolerance and (options := answer.tolerance.choices(0, 0)) is not None:
            first = answer.output.ravel()[:1]
            assert any(repr(each) == repr(first) for each in options[:, None])
    assert checked > 500


def test_a_wrong_cubic_coefficient_is_caught():
    x, grid = X.astype(np.float32), GRID.astype(np.float32)
    allowed = tolerance(x, grid, mode="cubic")
    assert allowed.accepts(grid_sample(x, grid, "cubic")).all()
    wrong = grid_sample(x, grid, "cubic", a=-0.5)
    assert not allowed.accepts(wrong).all()
    assert allowed.deviation(wrong) is None


def test_weights_of_eight_bits_are_caught():
    x, grid = X[..., :5].astype(np.float32), GRID.astype(np.float32)
    coarse = np.rint(grid * 512) / 512  # Positions in steps of 1/256 of a pixel.
    allowed = tolerance(x, grid, align_corners=1)
    assert not allowed.accepts(grid_sample(x, coarse, align_corners=1)).all()


def test_float64_done_in_float32_is_a_matter_of_precision():
    narrow = grid_sample(X.astype(np.float32), GRID.astype(np.float32)).astype(np.float64)
    assert not tolerance(X, GRID).accepts(narrow).all()
    assert tolerance(X, GRID).deviation(narrow) == PRECISION_ONLY


def test_ties_must_go_to_even():
    x, grid = np.arange(4.0).reshape(1, 1, 4), np.array([[[-0.5], [0], [0.5]]])
    away = grid_sample(x, grid, "nearest", rounding=lambda p: np.floor(p + 0.5))
    assert tolerance(x, grid, mode="nearest").accepts(away).ravel().tolist() == [False, True, False]


def test_under_reflection_a_tie_may_be_reflected_first():
    # Position 4.5 rounds to 4 and reflects to 3; or it reflects to 2.5 and rounds to 2.
    allowed = tolerance(
        np.arange(4.0).reshape(1, 1, 4),
        np.array([[[1.5]]]),
        mode="nearest",
        padding_mode="reflection",
    )
    assert [allowed.accepts(np.full((1, 1, 1), n * 1.0)).item() for n in range(4)] == [0, 0, 1, 1]


@pytest.mark.parametrize(("value", "is_allowed"), [(0, False), (1, True), (4.2, True), (10, False)])
def test_a_far_point_must_stay_within_the_images_range(value, is_allowed):
    x = np.array([[[1, 2, 3, 5]]], np.float32)
    allowed = tolerance(x, np.full((1, 1, 1), 1e8, np.float32), padding_mode="reflection")
    assert allowed.accepts(np.full((1, 1, 1), value, np.float32)).item() == is_allowed


def test_a_clamped_centre_is_named():
    x, grid = np.array([[[1, 2, 4, 8]]], np.float32), np.array([[[-1.125], [1.125]]], np.float32)
    allowed = tolerance(x, grid, mode="cubic", padding_mode="border")
    assert allowed.deviation(np.array([[[1, 8]]], np.float32)) == CLAMPED_CENTRE
    assert allowed.deviation(np.array([[[1, 9]]], np.float32)) is None


def test_only_the_open_output_is_free():
    allowed = tolerance(np.array([[[1.0, 3.0]]]), np.array([[[np.nan], [0.0]]]))
    assert allowed.accepts(np.array([[[99.0, 99.0]]])).ravel().tolist() == [True, False]


def test_an_integer_may_be_floored_or_ceiled():
    allowed = tolerance(np.array([[[10, 20]]]), np.array([[[0.05]]], np.float32), align_corners=1)
    assert [n for n in range(30) if allowed.accepts(np.full((1, 1, 1), n)).item()] == [15, 16]


def test_garbage_far_out_is_not_put_down_to_precision():
    x, grid = np.array([[[100, 101]]], np.float16), np.full((1, 1, 1), 1e20, np.float32)
    allowed = tolerance(x, grid, mode="cubic", padding_mode="border")
    wrong = np.full((1, 1, 1), 100, np.float16)
    assert not allowed.accepts(wrong).item() and allowed.deviation(wrong) is None


def test_a_far_result_at_the_end_of_the_range_may_round_outwards():
    x, grid = np.array([[[-1, 1.008]]], np.float16), np.full((1, 1, 1), 1e8, np.float32)
    allowed = tolerance(x, grid, mode="cubic", padding_mode="reflection")
    assert allowed.accepts(grid_sample(x, grid, "cubic", "reflection")).item()
    assert not allowed.accepts(np.full((1, 1, 1), -1.38, np.float16)).item()


def test_the_taps_of_six_axes_may_be_summed_one_by_one():
    x = np.full((1, 1, *[1] * 6), 54.0)
    allowed = tolerance(x, np.full((1, *[1] * 6, 6), 0.1), padding_mode="border")
    assert allowed.accepts(np.full(x.shape, 53.999999999999915)).item()
    assert not allowed.accepts(np.full(x.shape, 53.99999999999)).item()


def test_a_flushed_subnormal_counts_with_its_weight():
    # With a weight above 1, the largest subnormal gives a normal result, or 0 if it is flushed.
    x = np.array([[[-0.0, 1.1754942e-38]]], np.float32)
    allowed = tolerance(
        x, np.full((1, 1, 1), 0.85, np.float32), mode="cubic", padding_mode="border"
    )
    assert allowed.accepts(np.zeros((1, 1, 1), np.float32)).item()

"""The bound for other runtimes: wide enough for right results, and no wider."""

import numpy as np
import pytest

from reference import Case, evaluate
from reference.dtypes import components
from reference.ops.grid_sample.tolerance import CLAMPED_CENTRE, PRECISION_ONLY
from tests.backends.independent import grid_sample
from tests.sampling import sample

RNG = np.random.default_rng(3)
X, GRID = RNG.normal(size=(1, 2, 5, 6)), RNG.uniform(-1.3, 1.3, (1, 7, 7, 2))


def leeway(x, grid, **attributes):
    return evaluate(Case("GridSample", 22, (x, grid), attributes)).leeway


def test_the_reference_is_within_its_own_bound():
    checked = 0
    for case in sample("GridSample", 1200):
        answer = evaluate(case)
        if answer.leeway and (limits := answer.leeway.interval()):
            with np.errstate(invalid="ignore"):
                values = components(answer.output).astype(np.float64)
            assert (np.isnan(limits[0]) | (limits[0] <= values) & (values <= limits[1])).all()
            checked += 1
        elif answer.leeway and (options := answer.leeway.choices(0)) is not None:
            first = answer.output.ravel()[:1]
            assert any(repr(each) == repr(first) for each in options[:, None])
    assert checked > 500


def test_a_wrong_cubic_coefficient_is_caught():
    x, grid = X.astype(np.float32), GRID.astype(np.float32)
    bound = leeway(x, grid, mode="cubic")
    assert bound.accepts(grid_sample(x, grid, "cubic")).all()
    wrong = grid_sample(x, grid, "cubic", a=-0.5)
    assert not bound.accepts(wrong).all()
    assert bound.diagnose(wrong) is None


def test_weights_of_eight_bits_are_caught():
    x, grid = X[..., :5].astype(np.float32), GRID.astype(np.float32)
    coarse = np.rint(grid * 512) / 512  # Positions in steps of 1/256 of a pixel.
    bound = leeway(x, grid, align_corners=1)
    assert not bound.accepts(grid_sample(x, coarse, align_corners=1)).all()


def test_float64_done_in_float32_is_a_matter_of_precision():
    narrow = grid_sample(X.astype(np.float32), GRID.astype(np.float32)).astype(np.float64)
    assert not leeway(X, GRID).accepts(narrow).all()
    assert leeway(X, GRID).diagnose(narrow) == PRECISION_ONLY


def test_ties_must_go_to_even():
    x, grid = np.arange(4.0).reshape(1, 1, 4), np.array([[[-0.5], [0], [0.5]]])
    away = grid_sample(x, grid, "nearest", rounding=lambda p: np.floor(p + 0.5))
    assert leeway(x, grid, mode="nearest").accepts(away).ravel().tolist() == [False, True, False]


def test_under_reflection_a_tie_may_be_reflected_first():
    # Position 4.5 rounds to 4 and reflects to 3; or it reflects to 2.5 and rounds to 2.
    bound = leeway(
        np.arange(4.0).reshape(1, 1, 4),
        np.array([[[1.5]]]),
        mode="nearest",
        padding_mode="reflection",
    )
    assert [bound.accepts(np.full((1, 1, 1), n * 1.0)).item() for n in range(4)] == [0, 0, 1, 1]


@pytest.mark.parametrize(("value", "is_allowed"), [(0, False), (1, True), (4.2, True), (10, False)])
def test_a_far_point_must_stay_within_the_images_range(value, is_allowed):
    x = np.array([[[1, 2, 3, 5]]], np.float32)
    bound = leeway(x, np.full((1, 1, 1), 1e8, np.float32), padding_mode="reflection")
    assert bound.accepts(np.full((1, 1, 1), value, np.float32)).item() == is_allowed


def test_a_clamped_centre_is_named():
    x, grid = np.array([[[1, 2, 4, 8]]], np.float32), np.array([[[-1.125], [1.125]]], np.float32)
    bound = leeway(x, grid, mode="cubic", padding_mode="border")
    assert bound.diagnose(np.array([[[1, 8]]], np.float32)) == CLAMPED_CENTRE
    assert bound.diagnose(np.array([[[1, 9]]], np.float32)) is None


def test_only_the_open_output_is_free():
    bound = leeway(np.array([[[1.0, 3.0]]]), np.array([[[np.nan], [0.0]]]))
    assert bound.accepts(np.array([[[99.0, 99.0]]])).ravel().tolist() == [True, False]


def test_an_integer_may_be_floored_or_ceiled():
    bound = leeway(np.array([[[10, 20]]]), np.array([[[0.05]]], np.float32), align_corners=1)
    assert [n for n in range(30) if bound.accepts(np.full((1, 1, 1), n)).item()] == [15, 16]


def test_garbage_far_out_is_not_put_down_to_precision():
    x, grid = np.array([[[100, 101]]], np.float16), np.full((1, 1, 1), 1e20, np.float32)
    bound = leeway(x, grid, mode="cubic", padding_mode="border")
    wrong = np.full((1, 1, 1), 100, np.float16)
    assert not bound.accepts(wrong).item() and bound.diagnose(wrong) is None


def test_a_far_result_at_the_end_of_the_range_may_round_outwards():
    x, grid = np.array([[[-1, 1.008]]], np.float16), np.full((1, 1, 1), 1e8, np.float32)
    bound = leeway(x, grid, mode="cubic", padding_mode="reflection")
    assert bound.accepts(grid_sample(x, grid, "cubic", "reflection")).item()
    assert not bound.accepts(np.full((1, 1, 1), -1.38, np.float16)).item()

"""What a diagnosis says, against made-up faults that need no target."""

import numpy as np
import pytest

from harness.triage.diagnose import diagnose
from harness.triage.shrink import Trial, shrink
from reference import Case, evaluate
from reference.ops.grid_sample.tolerance import CLAMPED_CENTRE
from reports.record.symptom import WRONG_VALUES
from reports.render.titles import title
from tests.harness.triage.made_up import examiner_of, faulty, trial_of


def test_wrong_values_show_where_a_refusal_ends():
    def refuses_high_ranks(case, answer):
        """What it does not refuse, it gets wrong."""
        if case.tensor(0).ndim > 4:
            raise ValueError("no")
        return [~each for each in answer.outputs]

    one = np.ones((1,) * 6, np.int32)
    trial = trial_of(examiner_of(refuses_high_ranks), Case("BitwiseXor", 18, (one, one)))
    assert diagnose(trial, trial.start, seconds=600).where == {"rank": (5, 6, 7, 8)}


@pytest.mark.parametrize(
    "case",
    [
        Case("Pad", 19, (np.ones((2, 1, 1), np.int32), np.array([1, 3, 4, 1, 7, 7]))),
        Case("BitwiseXor", 18, (np.ones((23, 1), np.int32), np.ones((1, 22), np.int32))),
    ],
    ids=["padded", "broadcast"],
)
def test_what_only_makes_the_output_large_is_no_condition(case):
    examiner = faulty(lambda case, answer: any(each.size > 500 for each in answer.outputs))
    start = examiner.examine(case)
    cause = diagnose(Trial(examiner, start), start, seconds=600)
    assert all(name.endswith("elements or more") for name in cause.needs)
    assert "rank" not in cause.where or 1 in cause.where["rank"]


def grows_three_axes(case, answer):
    return any(sum(np.less(case.tensor(0).shape, each.shape)) >= 3 for each in answer.outputs)


def test_a_trait_that_several_axes_share_is_dropped_from_all_at_once():
    pads = np.array([1, 1, 1, 0, 0, 0])
    examiner = faulty(grows_three_axes)
    start = examiner.examine(Case("Pad", 19, (np.ones((1, 1, 1), np.int32), pads)))
    assert "a padded axis of length 1" in start.traits
    assert "a padded axis of length 1" not in diagnose(Trial(examiner, start), start, 600).needs


def test_a_size_threshold_is_kept_for_the_title():
    case = Case("BitwiseXor", 18, (np.ones(5000, np.int32),) * 2)
    examiner = faulty(lambda case, answer: answer.outputs and answer.output.size > 256)
    trial = trial_of(examiner, case)
    assert title([diagnose(trial, shrink(trial, trial.start, 600), 600)]).endswith(
        "with over 256 elements"
    )


def test_the_power_of_two_from_which_values_fail_is_kept_for_the_title():
    case = Case("Pad", 19, (np.array([-(2**60) - 12345]), np.array([0, 0])))
    examiner = faulty(lambda case, _: case.tensor(0).dtype == np.int64 and beyond_int32(case))
    trial = trial_of(examiner, case)
    assert title([diagnose(trial, trial.start, 600)]).endswith("with a value beyond 2^31")


def diagnosed(case, is_faulty):
    examiner = faulty(is_faulty)
    trial = trial_of(examiner, case)
    return diagnose(trial, shrink(trial, trial.start, 600), 600)


def test_the_power_of_two_holds_in_every_type_that_the_title_names():
    limits = {"int64": 2**40, "float64": 2**30}

    def is_faulty(case, _):
        data = case.tensor(0)
        return data.dtype.name in limits and (np.abs(data) >= limits[data.dtype.name]).any()

    cause = diagnosed(Case("Pad", 19, (np.array([2**60]), np.array([0, 0]))), is_faulty)
    assert cause.where["type"] == ("float64", "int64")
    assert title([cause]).endswith("with a value beyond 2^30")


def test_one_sum_that_is_exact_by_luck_does_not_raise_the_power_of_two():
    def is_faulty(case, _):
        sums = case.tensor(0).astype(np.int64) + 99
        return (sums.astype(np.float32) != sums).any()

    cause = diagnosed(Case("BitwiseNot", 18, (np.array([2**40]),)), is_faulty)
    assert title([cause]).endswith("with a value beyond 2^24")


@pytest.mark.parametrize("needs_sign", [False, True])
def test_a_negative_value_is_a_condition_only_if_the_positive_one_passes(needs_sign):
    def is_faulty(case, _):
        data = case.tensor(0)
        return data.dtype == np.float32 and (
            ((data if needs_sign else -np.abs(data)) == np.float32(-9e-39)).any()
        )

    cause = diagnosed(Case("Pad", 19, (np.float32([-9e-39]), np.array([0, 0]))), is_faulty)
    assert "a subnormal value" in cause.needs
    assert ("a negative value" in cause.needs) == needs_sign


def test_a_type_that_fails_without_the_needed_value_is_not_this_fault():
    def is_faulty(case, _):
        data = case.tensor(0)
        return data.dtype == object or (data.dtype == np.int64 and beyond_int32(case))

    cause = diagnosed(Case("Pad", 19, (np.array([2**60]), np.array([0, 0]))), is_faulty)
    assert cause.where["type"] == ("int64",)


@pytest.mark.parametrize("shape", [(200,), (12, 20)], ids=str)
def test_a_value_that_counting_reaches_is_not_taken_for_a_size(shape):
    counted = np.arange(1, np.prod(shape) + 1, dtype=np.int32).reshape(shape)
    examiner = faulty(lambda case, _: (case.tensor(0) == 100).any())
    trial = trial_of(examiner, Case("BitwiseNot", 18, (counted,)))
    shrunk = shrink(trial, trial.start, 600)
    assert shrunk.case.tensor(0).ravel().tolist() == [100]
    assert "elements" not in title([diagnose(trial, shrunk, 600)])


def beyond_int32(case):
    return (case.tensor(0).astype(np.int32) != case.tensor(0)).any()


def clamps(case):
    lengths = np.array(case.tensor(0).shape[:1:-1])
    edge = 1 if case.attributes.get("align_corners") else 1 - 1 / lengths
    grid = np.clip(case.tensor(1), -edge, edge).astype(case.tensor(1).dtype)
    return evaluate(case.with_inputs({1: grid})).output


def flushes(case):
    output = evaluate(case).output
    return output * (np.abs(output) > 1e-20)


@pytest.mark.parametrize(
    ("function", "pixel", "symptom"),
    [(clamps, 1, CLAMPED_CENTRE), (flushes, 1e-30, WRONG_VALUES.id)],
)
def test_a_mistake_is_only_named_if_other_values_show_it_too(function, pixel, symptom):
    x, grid = np.array([[[[0, pixel]]]], np.float32), np.array([[[[-0.9, 0]]]], np.float32)
    case = Case("GridSample", 20, (x, grid), {"mode": "cubic", "padding_mode": "border"})
    examiner = examiner_of(lambda case, _: [function(case)])
    start = examiner.examine(case)
    assert start.verdict.symptom.id == CLAMPED_CENTRE
    assert diagnose(Trial(examiner, start), start, 0).symptom.id == symptom

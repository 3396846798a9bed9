import ml_dtypes
import numpy as np
import pytest

from gpu_impl.guarded import LEFT_UNWRITTEN, NOT_REPEATABLE
from harness.target.outcome import Outcome
from harness.verdict.judge import Policy
from harness.verdict.judge import judge as judge_case
from harness.verdict.result import Result
from harness.verdict.symptoms import gist
from reference import Case, evaluate
from reports.record import upgrade
from reports.record.cause import Cause
from reports.record.symptom import Symptom


def judge(answer, outcome, policy):
    return judge_case(Case("Pad", 19, ()), answer, outcome, policy)


def unchanged(data):
    """The answer for a Pad that adds nothing."""
    return evaluate(Case("Pad", 25, (data, np.zeros(2 * data.ndim, np.int64))))


def verdict(answer, actual, exact):
    return judge(answer, Outcome("output", (actual,)), Policy(exact)).name


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        (np.array([2**62 + 1]), np.array([2**62])),
        (np.array([-0.0], np.float32), np.array([0.0], np.float32)),
        (np.array([1e-45], np.float32), np.array([0.0], np.float32)),
        (np.array([complex(1, -0.0)]), np.array([complex(1, 0.0)])),
        (np.array([np.nan]), np.array([np.inf])),
        (np.array([1], np.int32), np.array([1], np.uint32)),
        (np.array([1], np.float32), np.array([1], np.float64)),
        (np.ones((2, 3)), np.ones((1, 3))),
        (np.ones(1), np.ones(())),
        (np.ones((0, 3)), np.ones((0, 2))),
        (np.array([-8], ml_dtypes.int4), np.array([0], ml_dtypes.int4)),
        (np.array([""], object), np.array(["0"], object)),
    ],
)
def test_the_least_difference_is_a_mismatch(right, wrong, exact):
    assert verdict(unchanged(right), right.copy(), exact) == "pass"
    assert verdict(unchanged(right), wrong, exact) == "mismatch"


def test_only_another_runtime_may_change_a_nan():
    ours, theirs = np.array([0x7FC00001, 0xFFC00000], np.uint32).view(np.float32).reshape(2, 1)
    assert verdict(unchanged(ours), theirs, exact=False) == "pass"
    assert verdict(unchanged(ours), theirs, exact=True) == "mismatch"


def test_only_another_runtime_may_differ_in_the_last_bit_of_an_interpolation():
    x, grid = np.array([[[1, 2]]], np.float32), np.array([[[0.1]]], np.float32)
    answer = evaluate(Case("GridSample", 20, (x, grid)))
    near = np.nextafter(answer.output, np.float32(9))
    assert (verdict(answer, near, False), verdict(answer, near, True)) == ("pass", "mismatch")


def test_an_open_corner_allows_each_reading_as_a_whole():
    data = np.arange(1, 6)
    answer = evaluate(Case("Pad", 19, (data, np.array([-3, 4])), {"mode": "reflect"}))
    for values, expected in {
        (4, 5, 4, 5, 4, 5): "unspecified",
        (4, 5, 4, 3, 2, 1): "unspecified",
        (4, 5, 4, 5, 2, 1): "mismatch",
    }.items():
        assert verdict(answer, np.array(values), exact=False) == expected
    refusal = Outcome("error", message="ValueError: no")
    assert judge(answer, refusal, Policy()).name == "unspecified"
    assert judge(answer, refusal, Policy(exact=True)).name == "refused"


@pytest.mark.parametrize(
    ("outcome", "expected"),
    [
        (Outcome("error"), "pass"),
        (Outcome("output", (np.ones(1),)), "accepted-invalid"),
        (Outcome("crash"), "crash"),
        (Outcome("timeout"), "timeout"),
    ],
)
def test_an_invalid_case(outcome, expected):
    answer = evaluate(Case("Pad", 19, (np.ones(1), np.array([-2, 0]))))
    assert judge(answer, outcome, Policy()).name == expected


def test_a_stray_write_fails_a_right_output():
    outcome = Outcome("output", (np.ones(1),), fault="wrote outside its output")
    assert judge(unchanged(np.ones(1)), outcome, Policy(exact=True)).name == "mismatch"


@pytest.mark.parametrize(("size", "text"), [(1, NOT_REPEATABLE), (2, "returns the wrong shape")])
def test_a_wrong_shape_is_no_race_even_if_its_values_vary(size, text):
    outcome = Outcome("output", (np.zeros(size),), fault=NOT_REPEATABLE)
    assert judge(unchanged(np.ones(1)), outcome, Policy(exact=True)).symptom.text == text


def test_one_error_has_one_gist():
    one = gist("Pad", "Fail: /src/pad.cc:12 Pad<float> got shape {2,3} on axis 1 for float16")
    assert one == gist("Pad", "Fail: /build/pad.cc:14 Pad<double> got shape {7} on axis 0 for int8")
    assert one != gist("Pad", "Fail: /src/pad.cc:12 Pad<float> unknown mode")
    built = [gist("Pad", f"Fail: pad_{each} hit a bad address") for each in ("u8_rows", "f32_any")]
    assert built[0] == built[1] != gist("Pad", "Fail: copy_u8_rows hit a bad address")


def test_an_unwritten_output_has_one_symptom_even_if_its_poison_is_the_right_value():
    poison = np.array([0xA5], np.uint8)
    outcome = Outcome("output", (poison,), fault=LEFT_UNWRITTEN)
    lucky, usual = (judge(unchanged(x), outcome, Policy(True)) for x in (poison, poison + 1))
    assert lucky == usual and lucky.fails


def test_a_format_1_entry_for_an_unwritten_output_is_still_met():
    case = Case("Pad", 25, (np.array([0xA5], np.uint8), np.zeros(2, np.int64)))
    answer, outcome = evaluate(case), Outcome("output", case.inputs[:1], fault=LEFT_UNWRITTEN)
    result = Result(case, answer, outcome, judge(answer, outcome, Policy(True)))
    stored = Cause("Pad", "mismatch", Symptom(LEFT_UNWRITTEN), {}, {})
    assert any(map(result.has_failure_of, upgrade.entry_causes(stored)))

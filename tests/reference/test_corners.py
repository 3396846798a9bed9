"""The class and the value of each corner in docs/semantics.md."""

import ml_dtypes
import numpy as np
import onnx
import pytest

from reference import Case, CaseError, evaluate, from_model, to_model
from reference.case import OPSETS, fingerprint
from reference.cells import cells, data_of
from reference.dtypes import bits
from reference.schema import schema
from tests.sampling import EVERY_OPERATOR, sample

ROW = np.array([1, 2, 3, 4], np.float32)


def pad(pads, mode="constant", data=ROW, constant=None, axes=None, opset=25):
    inputs = (data, np.array(pads, np.int64), constant, None if axes is None else np.array(axes))
    return evaluate(Case("Pad", opset, inputs, {"mode": mode}))


def sampled(x, coordinates, opset=22, grid_type=np.float32, **attributes):
    grid = np.array(coordinates, grid_type).reshape(1, -1, 1)
    return evaluate(Case("GridSample", opset, (x.reshape(1, 1, -1), grid), attributes))


def test_versions_and_types_come_out_as_documented():
    documented = {
        "Pad": [18, 19, 21, 23, 24, 25],
        "GridSample": [16, 20, 22],
        "BitwiseXor": [18],
        "Slice": [13],
        "GatherElements": [13],
        "TopK": [11, 24],
        "Transpose": [13, 21, 23, 24, 25],
        "ReduceMax": [18, 20],
    }
    assert {op: sorted({schema(op, n).version for n in OPSETS}) for op in documented} == documented
    counts = [len({c.type for c in cells("Pad") if c.opset == n}) for n in OPSETS]
    assert counts == [16, 16, 16, 22, 22, 23, 24, 26]


@pytest.mark.parametrize(
    ("answer", "kind", "output"),
    [
        (pad([-1, 2], "wrap"), "defined", [2, 3, 4, 2, 3]),
        (pad([-2, 5], "wrap"), "defined", [3, 4, 3, 4, 3, 4, 3]),
        (pad([2, -2], "edge"), "defined", [1, 1, 1, 2]),
        (pad([-4, 0], "reflect"), "defined", []),
        (pad([5, -7]), "defined", [0, 0]),
        (pad([-(2**62), 2**62 - 3]), "defined", [0]),
        (pad([], axes=np.zeros(0, np.int32)), "defined", [1, 2, 3, 4]),
        (pad([-2, 2], "reflect"), "unspecified", [3, 4, 3, 4]),
        (pad([1, 0], constant=np.ones(1, np.float32)), "unspecified", [1, 1, 2, 3, 4]),
        (pad([], data=np.array(7)), "unspecified", 7),
        (pad([-4, 1], "edge"), "unspecified", None),
        (pad([1, 1, 1, 1], axes=[0, -1]), "unspecified", None),
        (pad([1, 1], "wrap", opset=18), "invalid", None),
        (pad([2**63 - 1, 2**63 - 1]), "invalid", None),
        (pad([1]), "invalid", None),
        (pad([1, 1], axes=[1]), "invalid", None),
        (pad([1, 1], constant=np.array(1.0)), "invalid", None),
        (pad([1, 1], data=ROW.astype(ml_dtypes.int4), opset=20), "invalid", None),
        (pad([-5, 0], "edge", constant=np.ones(1, np.float32)), "invalid", None),
    ],
)
def test_pad(answer, kind, output):
    assert answer.kind == kind
    assert (None if answer.output is None else answer.output.tolist()) == output


def test_a_long_reflection_may_also_pad_first():
    assert [each.tolist() for (each,) in pad([-2, 2], "reflect").readings] == [[3, 4, 3, 2]]


def test_the_default_constant_of_a_type_without_zero():
    answer = pad([1, -4], data=ROW.astype(ml_dtypes.float8_e8m0fnu))
    assert answer.kind == "unspecified"
    assert [bits(each).tolist() for each in (answer.output, *answer.readings[0])] == [[0], [0xFF]]


@pytest.mark.parametrize("aligned", [0, 1])
@pytest.mark.parametrize("mode", ["linear", "nearest", "cubic"])
def test_every_reflection_on_one_pixel_is_that_pixel(mode, aligned):
    attributes = {"mode": mode, "padding_mode": "reflection", "align_corners": aligned}
    answer = sampled(ROW[2:3], [0, -1, 0.5, 7, 1e20], **attributes)
    assert (answer.kind, answer.output.ravel().tolist()) == ("defined", [3] * 5)


def test_float64_is_rounded_to_bfloat16_once():
    # Just above a tie: through float32 it would land on the tie, and then round down to even.
    x = np.array([1, 1 + 2**-7], ml_dtypes.bfloat16)
    answer = sampled(x, [2.0**-30], grid_type=np.float64, align_corners=1)
    assert float(answer.output.ravel()[0]) == 1 + 2**-7


def test_integers_round_and_saturate():
    top = np.iinfo(np.int64).max
    assert sampled(np.array([1, 2]), [0.2], align_corners=1).output.ravel().tolist() == [2]
    assert sampled(np.array([top, top]), [0]).output.ravel().tolist() == [top]


@pytest.mark.parametrize(
    "answer",
    [
        sampled(ROW, [np.nan, 0]),
        sampled(ROW, [3e38]),
        sampled(np.array([np.inf, 1], np.float32), [0]),
        sampled(np.array([0, 0, 0, 255], np.uint8), [0], mode="cubic"),
        sampled(np.array([True]), [0]),
        sampled(ROW[:0], [0]),
    ],
)
def test_open_corners_of_grid_sample(answer):
    assert answer.kind == "unspecified"


def test_a_nan_outside_every_window_leaves_the_case_defined():
    assert sampled(np.array([1, 2, 3, 4, 5, np.nan], np.float32), [-0.6]).kind == "defined"


def test_xor_before_opset_18_is_invalid():
    assert evaluate(Case("BitwiseXor", 17, (np.array(1), np.array(2)))).kind == "invalid"


@pytest.mark.parametrize(
    "case",
    [
        Case("Pad", 19, (ROW, np.array([2**40, 0]))),
        Case("Pad", 19, (np.zeros((0, 1)), np.array([0, 2**40, 0, 0]))),
        Case("Pad", 19, (np.zeros((1,) * 9), np.zeros(18, np.int64))),
        Case("BitwiseXor", 18, (np.zeros((2**20, 1), np.int8), np.zeros(2**20, np.int8))),
        Case("Pad", 10, (ROW, np.array([1, 0]))),
        Case("Cast", 19, (ROW,), {"to": 8}),
    ],
)
def test_what_cannot_be_judged_is_refused(case):
    with pytest.raises(CaseError):
        evaluate(case)


def trips_shape_inference(case):
    """These are faults of onnx itself, which the lists of faults name."""
    if case.op == "Pad" and (axes := case.optional(3)) is not None:
        return axes.dtype == np.int32
    if case.op == "ConvTranspose" and (shape := case.attributes.get("output_shape")):
        return any(np.less(shape, case.tensor(0).shape[2:]))
    return False


@pytest.mark.parametrize("op", EVERY_OPERATOR)
def test_a_case_survives_its_model(op):
    for case in sample(op, 400):
        model, feeds = to_model(case)
        again = from_model(onnx.load_model_from_string(model.SerializeToString()), feeds)
        has_axes = any(x.ndim and case.source(i) == "feed" for i, x in data_of(case).items())
        assert fingerprint(again) == fingerprint(case) or (case.symbolic and not has_axes)
        if evaluate(case).kind == "defined":
            onnx.checker.check_model(model, full_check=not trips_shape_inference(case))


def test_models_have_the_lowest_ir_version():
    case = Case("BitwiseXor", 18, (np.array(1), np.array(2)))
    assert to_model(case)[0].ir_version == 8

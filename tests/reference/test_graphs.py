"""What the reference says of graphs."""

from dataclasses import astuple

import numpy as np
import pytest

from harness.api import judge
from reference import CaseError, evaluate, from_model, to_model
from reference.case import fingerprint
from reference.cells import type_of
from tests.graphs import case_of, outputs_of

ROW = np.array([1, 2, 3], np.float32)
LINE = -np.arange(1, 6, dtype=np.float32).reshape(1, 1, 5)
HALF, MIDDLE = np.float32(0.5), np.uint8(128)


def test_a_crop_and_a_pad_do_not_cancel():
    assert outputs_of("t = Pad(x, p) y = Pad(t, q)", ROW, p=[0, -1], q=[0, 1]) == [[1, 2, 0]]


def test_the_subject_has_the_type_that_it_reads():
    body = "d = DequantizeLinear(x, s, z) t = Pad(d, p) y = QuantizeLinear(t, s, z)"
    case = case_of(body, np.array([126, 131], np.uint8), p=[1, 0], s=HALF, z=MIDDLE)
    assert (case.op, type_of(case), case.tensor(0).tolist()) == ("Pad", "float32", [-1, 1.5])
    assert evaluate(case).output.tolist() == [128, 126, 131]


def test_parameters_as_an_exporter_computes_them():
    body = """s = Shape(x) n = Gather(s, zero) less = Sub(five, n) u = Unsqueeze(less, first)
        zs = ConstantOfShape<value = int64[1] {0}>(one) c = Concat<axis = 0>(zs, u)
        r = Reshape(c, flat) p = Cast<to = 7>(r) y = Pad(x, p)"""
    case = case_of(body, ROW, zero=0, five=5, first=[0], one=[1], flat=[-1])
    assert (case.op, evaluate(case).output.tolist()) == ("Pad", [1, 2, 3, 0, 0])


def test_one_tensor_as_both_operands_stays_one():
    case = case_of("y = BitwiseXor(x, x)", np.array([5], np.uint8))
    model, feeds = to_model(case)
    assert case.is_graph and len(feeds) == len(set(model.graph.node[0].input)) == 1
    assert evaluate(case).output.tolist() == [0]


def test_several_outputs_keep_their_order_and_any_names():
    body = "result, data = Split<num_outputs = 2>(x) y = Pad(data, p)"
    case = case_of(body, ROW, "y result data", p=[1, 0])
    again = from_model(*to_model(case))
    assert [each.tolist() for each in evaluate(again).outputs] == [[0, 3], [1, 2], [3]]
    assert fingerprint(again) == fingerprint(case)


def pooled(node, opset=19, **constants):
    body = f"t = Pad(x, p) y = {node}"
    return outputs_of(body, LINE, "y", opset, p=[0] * 6, **constants)[0][0][0]


@pytest.mark.parametrize(
    ("node", "expected"),
    [
        ("MaxPool<kernel_shape = [2], strides = [2], ceil_mode = 1>(t)", [-1, -3, -5]),
        ("AveragePool<kernel_shape = [2], strides = [2], ceil_mode = 1>(t)", [-1.5, -3.5, -5]),
        ('MaxPool<kernel_shape = [2], auto_pad = "SAME_UPPER">(t)', [-1, -2, -3, -4, -5]),
        ('MaxPool<kernel_shape = [2], auto_pad = "SAME_LOWER">(t)', [-1, -1, -2, -3, -4]),
        ('Conv<auto_pad = "SAME_UPPER", dilations = [2]>(t, w)', [-20, -31, -42, -53, -4]),
        ('Conv<auto_pad = "VALID", strides = [2]>(t, w)', [-21, -43]),
    ],
)
def test_windows(node, expected):
    assert pooled(node, w=np.array([[[1, 10]]], np.float32)) == expected


@pytest.mark.parametrize(
    ("node", "opset"),
    [
        ("MaxPool<kernel_shape = [1], strides = [3], ceil_mode = 1>(t)", 19),
        ('MaxPool<kernel_shape = [2], strides = [2], ceil_mode = 1, auto_pad = "VALID">(t)', 19),
        ('AveragePool<kernel_shape = [2], strides = [2], auto_pad = "SAME_UPPER">(t)', 18),
    ],
)
def test_windows_that_the_text_leaves_open_are_unspecified(node, opset):
    case = case_of(f"t = Pad(x, p) y = {node}", LINE, "y", opset, p=[0] * 6)
    assert evaluate(case).kind == "unspecified"


def test_same_with_a_negative_padding_is_unspecified():
    body = 'y = MaxPool<kernel_shape = [1], strides = [3], auto_pad = "SAME_UPPER">(x)'
    assert evaluate(case_of(body, LINE)).kind == "unspecified"


def test_an_average_of_three_may_round_but_not_be_wrong():
    case = case_of("t = Pad(x, p) y = AveragePool<kernel_shape = [3]>(t)", LINE, p=[0] * 5 + [1])
    right = evaluate(case).output
    assert judge(case, np.nextafter(right, 0)) == "pass"
    assert judge(case, right * np.float32(1.00001)) == "mismatch"


@pytest.mark.parametrize(
    ("node", "value", "right", "wrong"),
    [
        ("Cast<to = 6>(t)", 1.75, np.int32(1), np.int32(2)),
        ("Cast<to = 10>(t)", 2049, np.float16(2048), np.float16(2050)),
        ("QuantizeLinear(t, s, z)", 0.25, np.uint8(128), np.uint8(129)),
        ("QuantizeLinear(t, s, z)", 64, np.uint8(255), np.uint8(0)),
    ],
)
def test_a_conversion_rounds_and_saturates_in_a_graph_too(node, value, right, wrong):
    x = np.array([value], np.float32)
    case = case_of(f"t = Pad(x, p) y = {node}", x, p=[0, 0], s=HALF, z=MIDDLE)
    assert [judge(case, np.array([each])) for each in (right, wrong)] == ["pass", "mismatch"]


IMAGE = {
    "x": np.arange(12, dtype=np.float32).reshape(1, 2, 3, 2) * 7,
    "g": np.array([[[[0.1, 0.3], [-0.4, 0.2], [0.6, -0.7]]]], np.float32),
}
SAMPLED = "a = Transpose<perm = [0, 3, 1, 2]>(x) t = GridSample(a, g)"


def test_a_tolerance_moves_with_its_element():
    body = f"{SAMPLED} u = Transpose<perm = [0, 2, 3, 1]>(t) v = Tile(u, twice) y = Pad(v, p)"
    case = case_of(body, IMAGE, twice=[2, 1, 1, 1], p=[0, 0, 0, 1, 0, 0, 0, 0])
    answer = evaluate(case)
    low, high = (each[..., 0] for each in astuple(answer.tolerance.interval(0))[:2])
    assert np.all((low <= answer.output) & (answer.output <= high) & (high - low < 1e-3))
    assert np.array_equal(low == high, answer.output == 0)
    for place in np.ndindex(answer.output.shape):
        near, far = answer.output.copy(), answer.output.copy()
        near[place], far[place] = np.nextafter(near[place], np.float32(99)), far[place] + 0.01
        assert judge(case, near) == ("pass" if place[3] else "mismatch")
        assert judge(case, far) == "mismatch"


def test_an_unsorted_top_k_may_have_any_order_behind_a_transpose():
    body = "v, i = TopK<sorted = 0>(x, k) y = Transpose(v)"
    case = case_of(body, ROW[None], "y i", k=[2])
    values = np.array([[2], [3]], np.float32)
    assert judge(case, [values, np.array([[1, 2]])]) == "pass"
    assert judge(case, [values, np.array([[2, 1]])]) == "mismatch"
    with pytest.raises(CaseError, match="together"):
        outputs_of(body, ROW[None], k=[2])


def test_several_right_results_are_not_followed_into_a_choice_of_index():
    with pytest.raises(CaseError, match="cannot follow"):
        outputs_of(f"{SAMPLED} y = ArgMax(t)", IMAGE)

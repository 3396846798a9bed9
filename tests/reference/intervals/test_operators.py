"""What the floating-point operators accept, alone and in graphs, and under which precision."""

import numpy as np
import pytest

from harness.api import judge
from harness.target.outcome import Outcome
from harness.verdict import judge as judging
from reference import Case, CaseError, evaluate, from_model, to_model
from reference.answer import TOO_WIDE
from reference.case import fingerprint
from reference.graph.evaluation import GRAPH
from reference.intervals.interval import Interval
from reference.intervals.precision import profile_of
from reference.kit.formulas import within
from tests.graphs import case_of

RNG = np.random.default_rng(0)


def normal(*shape, dtype=np.float32):
    return RNG.standard_normal(shape).astype(dtype)


def verdict(case, *outputs, precision=()):
    policy = judging.Policy(profile=profile_of(precision))
    return judging.judge(case, evaluate(case), Outcome("output", outputs), policy)


def in_tf32(x):
    return (x.view(np.uint32) & np.uint32(0xFFFFE000)).view(np.float32)


def summed_in(dtype, a, b):
    total = np.zeros((len(a), b.shape[1]), dtype)
    for column, row in zip(a.T, b, strict=True):
        total = (total + np.outer(column.astype(np.float64), row)).astype(dtype)
    return total


A, B = normal(8, 32), normal(32, 8)
HALVES, DOUBLES = (A.astype(np.float16), B.astype(np.float16)), normal(4, 16, dtype=np.float64)
FRACTIONS, WHOLE = np.linspace(-0.9, 0.9, 64, dtype="f"), np.arange(-40, 40, dtype="f")


def exp2(x):
    return np.exp2(x * x.dtype.type(np.log2(np.e)))


def cubic_acos(x):
    """Abramowitz and Stegun's formula 4.4.45."""
    terms = np.polyval([-0.0187293, 0.0742610, -0.2121144, 1.5707288], abs(x))
    angle = np.sqrt(1 - abs(x)) * terms
    return np.where(x < 0, np.pi - angle, angle).astype(x.dtype)


AS_IN_A_SHADER = [
    ("Exp", (WHOLE / 4).astype("e"), exp2),
    ("Cosh", WHOLE, lambda x: (exp2(x) + exp2(-x)) / 2),
    ("Sinh", FRACTIONS / 100, lambda x: (exp2(x) - exp2(-x)) / 2),
    ("Acos", FRACTIONS, cubic_acos),
    ("Asin", FRACTIONS, lambda x: np.float32(np.pi / 2) - cubic_acos(x)),
    ("Atanh", FRACTIONS / 100, lambda x: np.log((1 + x) / (1 - x)) / 2),
    ("Asinh", FRACTIONS / 100, lambda x: np.sign(x) * np.log(abs(x) + np.sqrt(x * x + 1))),
    ("Acosh", 1 + abs(FRACTIONS) / 1000, lambda x: np.log(x + np.sqrt(x * x - 1))),
]


@pytest.mark.parametrize(("op", "x", "formula"), AS_IN_A_SHADER)
def test_a_shader_is_still_held_to_its_function(op, x, formula):
    x = x * x.dtype.type(50) if abs(x).max() < 0.1 else x
    off = formula(x) * x.dtype.type(1.03 if x.itemsize == 2 else 1.002)
    assert verdict(Case(op, 21, (x,)), off, precision=["shader-functions"]).level == "wrong"


@pytest.mark.parametrize(
    ("case", "output", "precision"),
    [
        (Case("MatMul", 21, (A, B)), in_tf32(A) @ in_tf32(B), "tf32"),
        (Case("MatMul", 21, HALVES), summed_in(np.float16, *HALVES), "16-bit-sums"),
        (
            Case("Exp", 21, (DOUBLES,)),
            np.exp(DOUBLES.astype("f")).astype("d"),
            "float64-as-float32",
        ),
        *(
            (Case(op, 21, (x,)), formula(x), "shader-functions")
            for op, x, formula in AS_IN_A_SHADER
        ),
    ],
)
def test_narrower_arithmetic_is_imprecise_unless_it_is_declared(case, output, precision):
    assert (verdict(case, output).fails, verdict(case, output).level) == (True, "imprecise")
    declared = verdict(case, output, precision=[precision])
    assert (declared.name, declared.allowances) == ("pass", (precision,))
    assert judge(case, output, precision=precision) == "pass"
    assert verdict(case, output * 2, precision=[precision]).level == "wrong"


def test_the_largest_number_may_round_to_infinity_in_tf32():
    case = Case("MatMul", 21, (np.array([np.finfo("f").max]), np.array([0.5], "f")))
    infinite = np.array(np.inf, "f")
    assert judge(case, infinite, precision="tf32") != "mismatch"
    assert verdict(case, infinite).level == "imprecise"


@pytest.mark.parametrize(("size", "weight"), [(1e16, 6e-27), (1e-20, 1e-22), (3, 0.7)])
def test_a_normalization_may_multiply_its_factors_in_any_order(size, weight):
    x, scale = np.array([-size, size], "f"), np.full(2, weight, "f")
    case = Case("LayerNormalization", 21, (x, scale), {"epsilon": 1e-12})
    inverse = 1 / np.sqrt(np.mean(x * x) + np.float32(1e-12))
    for y in (x * inverse * scale, x * scale * inverse, scale * inverse * x):
        assert judge(case, y) != "mismatch"
        assert judge(case, y + 2 * np.abs(x * inverse * scale)[0] + np.float32(1e-20)) == "mismatch"


def one_pass(x):
    mean = x.mean(-1, keepdims=True)
    with np.errstate(invalid="ignore"):
        return (x - mean) / np.sqrt(
            (x * x).mean(-1, keepdims=True) - mean * mean + np.float32(1e-5)
        )


def test_an_allowance_holds_only_while_its_interval_tells_something():
    def judged(mean):
        x = normal(16, 8) + np.float32(mean)
        return verdict(Case("LayerNormalization", 21, (x, np.ones(8, "f"))), one_pass(x))

    assert (judged(40).name, judged(40).allowances) == ("pass", ("one-pass-variance",))
    assert (judged(3000).fails, judged(3000).level) == (True, "imprecise")


def test_a_variance_is_open_where_the_square_of_a_difference_overflows():
    def kind(size):
        x = np.array([-size, size], "f")
        return evaluate(Case("LayerNormalization", 21, (x, np.ones(2, "f")))).kind

    assert (kind(9e18), kind(1e19)) == ("defined", "unspecified")


def test_an_interval_too_wide_to_tell_is_no_pass_but_can_still_fail():
    x = normal(2, 64) + np.float32(1e5)
    case = Case("LayerNormalization", 21, (x, np.ones(64, "f")))
    right = evaluate(case).output
    assert (judge(case, right), judge(case, right + 1000)) == ("inconclusive", "mismatch")


def refusal(case):
    return judging.judge(case, evaluate(case), Outcome("error", message="no"), judging.Policy())


def test_intervals_too_wide_to_tell_do_not_excuse_a_refusal():
    x, scale = normal(2, 64) + np.float32(1e5), np.ones(64, "f")
    alone = Case("LayerNormalization", 21, (x, scale))
    in_a_graph = case_of("n = LayerNormalization(x, scale) y = Neg(n)", x, scale=scale)
    for case in (alone, in_a_graph):
        assert judge(case, evaluate(case).output) == "inconclusive"
        assert refusal(case).fails


def test_an_open_corner_may_be_refused_however_wide_its_intervals_are():
    x, scale = normal(2, 64) + np.float32(1e5), np.ones(64, "f")
    alone = Case("LayerNormalization", 21, (x, scale), {"stash_type": 11})
    text = "n = LayerNormalization<stash_type=11>(x, scale) y = LayerNormalization(n, scale)"
    for case in (alone, case_of(text, x, scale=scale)):
        assert evaluate(case).rule.is_too_wide
        assert not refusal(case).fails


def test_small_weights_do_not_make_a_wide_interval_look_narrow():
    x = normal(2, 64) + np.float32(1e5)
    case = Case("LayerNormalization", 21, (x, np.full(64, 1e-4, "f")))
    assert judge(case, evaluate(case).output) == "inconclusive"


def test_a_further_output_that_is_too_wide_to_tell_is_no_pass():
    outputs, narrow = (np.ones(2, "f"), np.ones(2, "f")), Interval.exactly(np.ones(2))
    assert within(GRAPH, outputs, [narrow, narrow]).rule is GRAPH
    assert within(GRAPH, outputs, [narrow, narrow.widened(0.5)]).rule is TOO_WIDE


def test_whole_numbers_leave_no_room_at_any_length():
    a, b = (RNG.integers(-3, 4, shape).astype("f") for shape in ((2, 8191), (8191, 2)))
    case, right = Case("MatMul", 21, (a, b)), a @ b
    assert judge(case, right) == "pass"
    assert judge(case, np.nextafter(right, np.float32(np.inf)), precision="tf32") == "mismatch"


@pytest.mark.parametrize("size", [1, 3])
def test_a_convolution_of_whole_numbers_must_round_to_the_right_one(size):
    x, w = (RNG.integers(1, 4, (1, 512, n, n)).astype("f") for n in (4, size))
    case = Case("Conv", 22, (x, w))
    right = evaluate(case).output
    assert verdict(case, right + np.float32(0.01)).allowances == ("transforms",)
    assert judge(case, right + 1) == "mismatch"


@pytest.mark.parametrize(("weight", "kind"), [(1e30, "defined"), (3e38, "unspecified")])
def test_a_weight_that_only_meets_padding_may_overflow_in_a_transform(weight, kind):
    case = Case("Conv", 22, (np.ones((1, 1, 1), "f"), np.array([[[1, weight]]], "f")))
    assert evaluate(case.with_attributes(pads=[0, 1])).kind == kind


def test_a_mask_is_defined_and_a_line_of_masks_is_open():
    masked = Case("Softmax", 21, (np.array([[0, -np.inf], [1e4, 1e4]], "f"),))
    assert evaluate(masked).output.tolist() == [[1, 0], [0.5, 0.5]]
    assert judge(masked, np.array([[1, 1e-20], [0.5, 0.5]], "f")) == "mismatch"
    lost = Case("Softmax", 21, (np.array([[-np.inf, -np.inf], [0, 0]], "f"),))
    assert judge(lost, np.array([[0, np.nan], [0.5, 0.5]], "f")) == "unspecified"
    assert judge(lost, np.array([[0, np.nan], [0.5, 0.4]], "f")) == "mismatch"


@pytest.mark.parametrize(
    ("case", "expected", "kind"),
    [
        (Case("Add", 21, (np.array([127, 1], "b"), np.array(1, "b"))), [-128, 2], "unspecified"),
        (Case("Add", 21, (np.array([2**63 - 2]), np.array(1))), [2**63 - 1], "defined"),
        (Case("Add", 21, (np.array([2**63 - 1]), np.array(1))), [-(2**63)], "unspecified"),
        (Case("MatMul", 21, (np.array([2**62, -1]), np.array([1, 1]))), 2**62 - 1, "defined"),
        (Case("MatMul", 21, ([2**62, 2**62, -1], [1, 1, 1])), 2**63 - 1, "unspecified"),
        (Case("MatMul", 21, (np.ones((2, 0)), np.ones(0))), [0, 0], "defined"),
    ],
)
def test_integers_and_empty_sums_are_exact(case, expected, kind):
    assert (evaluate(case).output.tolist(), evaluate(case).kind) == (expected, kind)


IMAGE, KERNEL = np.ones((1, 4, 5), "f"), np.ones((2, 2, 3), "f")


@pytest.mark.parametrize(
    "case",
    [
        Case("MatMul", 21, (np.ones((2, 3)), np.ones((2, 3)))),
        Case("MatMul", 21, (np.ones(()), np.ones(1))),
        Case("MatMul", 21, (np.ones((2, 1, 1)), np.ones((3, 1, 1)))),
        Case("Conv", 22, (IMAGE, KERNEL)),
        Case("Conv", 22, (IMAGE, KERNEL), {"group": 0}),
        Case("Conv", 22, (IMAGE, KERNEL, np.ones(3, "f")), {"group": 2}),
        Case("Conv", 22, (IMAGE, KERNEL[..., None]), {"group": 2}),
        Case("Conv", 22, (IMAGE, KERNEL), {"group": 2, "kernel_shape": [2]}),
        Case("Conv", 22, (IMAGE, KERNEL), {"group": 2, "pads": [1]}),
        Case("Conv", 22, (IMAGE, KERNEL), {"group": 2, "strides": [0]}),
        Case("Conv", 22, (IMAGE, KERNEL), {"group": 2, "strides": "2"}),
        Case("LayerNormalization", 21, (np.ones(3), np.ones(3)), {"epsilon": "text"}),
        Case("LayerNormalization", 21, (np.ones(3), np.ones((2, 3)))),
        Case("Softmax", 21, (np.ones(3),), optional_outputs=(1,)),
    ],
)
def test_what_the_declarations_rule_out_is_invalid(case):
    assert evaluate(case).kind == "invalid"


def test_too_much_work_is_refused_at_once():
    square = np.broadcast_to(np.float32(1), (4096, 4096))
    with pytest.raises(CaseError, match="products"):
        evaluate(Case("MatMul", 21, (square, square)))


def test_a_node_may_skip_an_optional_output():
    x = np.array([[1, 3]], np.float16)
    case = Case("LayerNormalization", 21, (x, x[0]), {"epsilon": 3.0}, optional_outputs=(2,))
    model, feeds = to_model(case)
    assert list(model.graph.node[0].output) == ["output", "", "output1"]
    assert fingerprint(from_model(model, feeds)) == fingerprint(case)
    y, inverse = evaluate(case).outputs
    assert (y.tolist(), inverse.tolist(), inverse.dtype) == ([[-0.5, 1.5]], [[0.5]], np.float32)


SAMPLED = {"x": normal(1, 2, 4, 4), "g": np.tanh(normal(1, 3, 5, 2))}
BOUNDS = {"low": np.float32(-0.5), "high": np.float32(0.8)}
CLIPPED = "s = GridSample{}(x, g) c = Clip(s, low, high) y = Softmax(c)"
GRAPHS = {
    "sampled": case_of(CLIPPED.format(""), SAMPLED, **BOUNDS),
    "nearest": case_of(CLIPPED.format('<mode = "nearest">'), SAMPLED, **BOUNDS),
    "dense": case_of(
        "m = MatMul(x, w) a = Add(m, b) y = Softmax(a)", normal(3, 16), w=normal(16, 5), b=normal(5)
    ),
    "moved": case_of("e = Exp(x) t = Transpose(e) s = Softmax(x) y = MatMul(s, t)", normal(3, 4)),
}


@pytest.mark.parametrize("name", GRAPHS)
def test_intervals_compose_and_stay_narrow(name):
    onnxruntime = pytest.importorskip("onnxruntime")
    case = GRAPHS[name]
    model, feeds = to_model(case)
    (theirs,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)
    assert judge(case, theirs) == "pass"
    for place in np.ndindex(theirs.shape):
        off = theirs.copy()
        off[place] *= 1.001
        assert judge(case, off) == "mismatch"


def test_a_computed_zero_keeps_either_sign_through_an_exact_node():
    text = "m = MatMul(x, w) y = ScatterND(m, at, update)"
    one = np.ones(1, "f")
    case = case_of(text, np.array([[0], [1]], "f"), w=-one, at=np.array([[1]]), update=one)
    verdicts = [judge(case, np.array([first, 1], "f")) for first in (0.0, -0.0, 1e-30)]
    assert verdicts == ["pass", "pass", "mismatch"]


@pytest.mark.parametrize(("last", "bias"), [(-65504, 65504), (65504, -65504), (2049, -2000)])
def test_a_sum_may_be_stored_in_16_bits_before_its_bias(last, bias):
    x, w = np.array([[[7, 1]]], "e"), np.array([[[17, last]]], "e")
    case = Case("Conv", 22, (x, w, np.array([bias], "e")))
    with np.errstate(over="ignore"):
        stored = (x.astype("f") * w).sum(-1, keepdims=True).astype("e")
    assert judge(case, stored + np.float16(bias)) != "mismatch"
    assert judge(case, evaluate(case).output - np.float16(100)) == "mismatch"


def test_steps_of_16_bits_are_allowed_though_the_sum_of_squares_is_beyond_them():
    x = np.arange(-100, 101, dtype="e")
    case = Case("LayerNormalization", 21, (x, np.full(201, 999, "e")))
    y = x * (1 / x.astype("f").std()).astype("e") * np.float16(999)
    assert verdict(case, y).allowances == ("16-bit-steps",)


@np.errstate(all="ignore")
@pytest.mark.parametrize("values", [(4e9, 5e-34, 5e-12), (1e-30, 1e25, 1e25)])
@pytest.mark.parametrize("order", [(0, 1, 2), (1, 2, 0), (0, 2, 1)])
def test_einsum_may_pair_its_operands_in_any_order(values, order):
    inputs = tuple(np.float32([each]) for each in values)
    case = Case("Einsum", 21, inputs, {"equation": "a,a,a->a"})
    first, second, third = (inputs[at] for at in order)
    assert not verdict(case, first * second * third).fails


@pytest.mark.parametrize(("first", "wrong"), [(3, 2.1001), (1e-20, 0)])
def test_a_product_of_three_operands_is_still_judged(first, wrong):
    inputs = tuple(np.float32([each]) for each in (first, 0.1, 7))
    assert verdict(Case("Einsum", 21, inputs, {"equation": "a,a,a->a"}), np.float32([wrong])).fails

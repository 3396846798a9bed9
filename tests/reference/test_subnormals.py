"""An operator that compares floats may take a subnormal for zero. One that moves data may not."""

from functools import partial

import numpy as np
import pytest
from onnx import parser

from harness.api import judge
from reference import Case, evaluate, from_model, to_model
from reference.dtypes import dtype_of, float_info
from tests.backends import independent

SHAPE = (40, 4)
PLACES = np.zeros(SHAPE, np.int64) + np.arange(SHAPE[0])[::-1, None]
# Each makes a case of the tensors that a function draws.
COMPARING = {
    "Min": lambda draw: Case("Min", 21, (draw(), draw())),
    "Max": lambda draw: Case("Max", 21, (draw(), draw(), draw())),
    "Clip": lambda draw: Case("Clip", 21, (draw(), draw().flat[0], draw().flat[0])),
    "ReduceMin": lambda draw: Case("ReduceMin", 21, (draw(), np.array([1]))),
    "ReduceMax": lambda draw: Case("ReduceMax", 21, (draw(), np.array([1]))),
    "ArgMin": lambda draw: Case("ArgMin", 21, (draw(),), {"axis": 1}),
    "ArgMax": lambda draw: Case("ArgMax", 21, (draw(),), {"axis": 1, "select_last_index": 1}),
    "TopK": lambda draw: Case("TopK", 24, (draw(), np.array([2]))),
    "Scatter": lambda draw: Case(
        "ScatterElements", 21, (draw(), PLACES, draw()), {"reduction": "max"}
    ),
}


def near_zero(dtype, rng):
    tiny, normal = (
        float(getattr(float_info(dtype), f"smallest_{name}")) for name in ("subnormal", "normal")
    )
    sizes = np.array([0, tiny, 2 * tiny, normal - tiny, normal, 1])
    return (rng.choice(sizes, SHAPE) * rng.choice((1, -1), SHAPE)).astype(dtype)


def flushed(array, share, rng, below=None):
    """With this share of the values below the smallest normal made a zero of the same sign."""
    if array.dtype.kind == "i":
        return array
    wide = array.astype(np.float64)
    is_small = np.abs(wide) < (below or float(float_info(array.dtype).smallest_normal))
    return np.where(is_small & (rng.random(array.shape) < share), wide * 0, wide).astype(
        array.dtype
    )


def on_other_values(case, change):
    return independent.run(*to_model(case.with_inputs({i: change(x) for i, x in case.given()})))


@pytest.mark.parametrize("name", ["float16", "bfloat16", "float32", "float64"])
@pytest.mark.parametrize("op", COMPARING)
def test_a_comparison_may_flush_all_or_some_subnormals_but_no_normal_number(op, name):
    rng, dtype = np.random.default_rng(1), dtype_of(name)
    cases = [COMPARING[op](partial(near_zero, dtype, rng)) for _ in range(4)]
    for case in cases:
        for share in (0, 0.5, 1):
            assert (
                judge(case, on_other_values(case, partial(flushed, share=share, rng=rng))) == "pass"
            )
    too_much = partial(flushed, share=1, rng=rng, below=0.5)
    assert "mismatch" in {judge(case, on_other_values(case, too_much)) for case in cases}


TINY = np.float32(1e-45)


def floats(*values):
    return np.array(values, np.float32)


@pytest.mark.parametrize(
    ("case", "outputs", "verdict"),
    [
        # A kernel that compares flushed values may still return the bits of the one it chose.
        (Case("Max", 21, (floats(TINY), floats(2 * TINY))), [floats(TINY)], "pass"),
        (Case("TopK", 21, (floats(TINY, 2 * TINY), [1])), [floats(TINY), np.array([0])], "pass"),
        (Case("Max", 21, (floats(TINY), floats(2 * TINY))), [floats(3 * TINY)], "mismatch"),
        (Case("Max", 21, (floats(TINY), floats(-1))), [floats(-1)], "mismatch"),
        (Case("Max", 21, (floats(TINY, 0), floats(0, -1))), [floats(0, TINY)], "mismatch"),
        (Case("ArgMax", 21, (floats(-1, 0, TINY),)), [np.array([0])], "mismatch"),
        (Case("TopK", 21, (floats(TINY, 0), [1])), [floats(TINY), np.array([1])], "mismatch"),
        (Case("NonZero", 21, (floats(TINY, 1),)), [np.array([[1]])], "pass"),
        (Case("NonZero", 21, (floats(TINY, 1) * np.complex64(1j),)), [np.array([[1]])], "pass"),
        (Case("NonZero", 21, (floats(TINY, 1),)), [np.array([[0]])], "mismatch"),
        (Case("Where", 21, ([True], floats(TINY), floats(1))), [floats(0)], "mismatch"),
        (Case("Gather", 21, (floats(TINY), [0])), [floats(0)], "mismatch"),
        (
            Case("ScatterND", 21, (floats(TINY, 1), [[1]], floats(2)), {"reduction": "max"}),
            [floats(0, 2)],
            "mismatch",
        ),
    ],
)
def test_how_far_the_freedom_goes(case, outputs, verdict):
    assert judge(case, outputs) == verdict


def graph(body, output, x):
    text = f'<ir_version: 10, opset_import: ["": 21]> g (float[2] x) => ({output} y) {{ {body} }}'
    return from_model(parser.parse_model(text), {"x": x})


def test_a_graph_carries_the_freedom_through_data_movement():
    case = graph("t = Max(x, x) y = Concat<axis = 0>(t, x)", "float[4]", floats(TINY, 1))
    assert judge(case, floats(0, 1, TINY, 1)) == "pass"
    assert judge(case, floats(0, 1, 0, 1)) == "mismatch"


def test_a_graph_carries_the_freedom_through_another_comparison():
    case = graph("t = Max(x, x) y = Clip(t)", "float[2]", floats(TINY, 1))
    assert judge(case, floats(0, 1)) == judge(case, floats(TINY, 1)) == "pass"
    assert judge(case, floats(1e-30, 1)) == "mismatch"


@pytest.mark.parametrize(
    ("body", "output"),
    [
        ("t = Max(x, x) y = ArgMax(t)", "int64[1]"),
        ("t = Transpose(x) y = NonZero(t)", "int64[1, n]"),
    ],
)
def test_a_graph_that_cannot_carry_it_is_unspecified(body, output):
    """It is still a case, since stored findings have such graphs."""
    assert evaluate(graph(body, output, floats(0, TINY))).kind == "unspecified"
    assert evaluate(graph(body, output, floats(0, 1))).kind == "defined"

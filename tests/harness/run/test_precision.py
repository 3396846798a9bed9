"""Floating-point results on the command line: graphs, severities and declared precision."""

import numpy as np
import pytest

from harness.target.targets import make_target
from reference import Case
from tests.graphs import case_of
from tests.reference.intervals.test_operators import GRAPHS
from tests.support import check, parity, save_case

BACKEND = """
import numpy as np
from tests.backends import independent

right = independent.run

def slightly_off(model, feeds):
    outputs = [each.copy() for each in independent.run(model, feeds)]
    if len(model.graph.node) > 1:
        outputs[0].flat[-1] *= 1.001
    return outputs

def tf32(model, feeds):
    def mat_mul(*factors):
        cut = (each.copy().view(np.uint32) & np.uint32(0xFFFFE000) for each in factors)
        return independent.OPS["MatMul"](*(each.view(np.float32) for each in cut))
    return independent.run(model, feeds, MatMul=mat_mul)

def fused(change):
    def run(model, feeds):
        outputs = [each.copy() for each in independent.run(model, feeds)]
        names = [each.name for each in model.graph.output]
        if {"Cast", "TopK"} <= {node.op_type for node in model.graph.node}:
            change(dict(zip(names, outputs)), *feeds.values())
        return outputs
    return run

@fused
def skips_rounding(outputs, x, *_):
    outputs.get("places", np.zeros(2))[:] = np.argsort(-x, kind="stable")[:2]

@fused
def wrong_places(outputs, *_):
    outputs.get("places", np.zeros(2))[:] = 2

@fused
def wrong_elsewhere(outputs, x, *_):
    outputs.get("other", np.zeros(3))[:] = -x.astype(np.float16)
"""
MAT_MUL = ("--op", "MatMul", "--type", "float32", "--opset", 21)


@pytest.fixture
def backend(tmp_path):
    (tmp_path / "floats.py").write_text(BACKEND)
    return lambda name: f"{tmp_path / 'floats.py'}:{name}"


@pytest.mark.parametrize("name", ["sampled", "dense"])
def test_replay_judges_a_graph_and_says_how_far_off_it_is(tmp_path, backend, name):
    save_case(tmp_path / "case", GRAPHS[name])
    assert parity(tmp_path / "out", "replay", "case", "--target", backend("right")).status == 0
    ran = parity(tmp_path / "out", "replay", "case", "--target", backend("slightly_off"))
    assert ran.status == 1 and "The worst element, at [" in ran.text, ran.text
    assert "that is allowed" in ran.text


def test_an_imprecise_result_fails_until_it_is_declared_or_let_by(tmp_path, backend):
    ran = check(tmp_path / "out", backend("tf32"), *MAT_MUL)
    assert (ran.status, {f.severity for f in ran.record.findings}) == (1, {"imprecise"}), ran.text
    assert parity(tmp_path / "gated", "report", "out", "--fail-on", "extreme").status == 0
    ran = check(tmp_path / "declared", backend("tf32"), *MAT_MUL, "--precision", "TF32", "-v")
    assert ran.status == 0 and "float32 factors cut to TF32" in ran.text, ran.text


def test_a_case_that_is_too_wide_to_tell_proves_nothing(tmp_path, backend):
    x = np.linspace(1e5, 1e5 + 2, 64, dtype=np.float32)
    save_case(tmp_path / "case", Case("LayerNormalization", 21, (x, np.ones_like(x))))
    ran = parity(tmp_path / "out", "replay", "case", "--target", backend("right"))
    assert ran.status == 2 and "too wide to tell" in ran.text, ran.text


@pytest.mark.parametrize(
    ("options", "declared", "expected"),
    [([], None, ("tf32",)), (["use_tf32=0"], None, ()), ([], ("full",), ())],
)
def test_cuda_declares_tf32_as_long_as_it_is_on(options, declared, expected):
    target = make_target("ort-cuda", options, precision=declared)
    assert target.info({"provider": "CUDAExecutionProvider"}).precision == expected


def test_a_declared_allowance_is_no_fault_where_the_next_node_needs_exact_values(tmp_path, backend):
    text, one = "m = MatMul(x, w) y = ScatterND(m, at, update)", np.ones(1, "f")
    case = case_of(text, np.array([[4097], [1]], "f"), w=one, at=np.array([[1]]), update=one)
    save_case(tmp_path / "case", case)
    replay = ("replay", "case", "--target", backend("tf32"))
    assert parity(tmp_path / "out", *replay).status == 1
    ran = parity(tmp_path / "declared", *replay, "--precision", "tf32")
    assert (ran.status, ran.summary["verdicts"]) == (2, {"inconclusive": 1}), ran.text
    # Where each node is right alone, the graph is still held to every bit.
    replay = ("replay", "case", "--target", backend("slightly_off"), "--precision", "tf32")
    assert parity(tmp_path / "off", *replay).status == 1


ROUNDED_THEN_SORTED = "a = Cast<to = 10>(x) y, places = TopK(a, k) other = Neg(x)"


@pytest.mark.parametrize(
    ("name", "status"), [("skips_rounding", 2), ("wrong_places", 1), ("wrong_elsewhere", 1)]
)
def test_a_rounding_that_may_be_skipped_excuses_no_other_fault(tmp_path, backend, name, status):
    x = np.float32([1.0001, 1.0002, 0.3])
    case = case_of(ROUNDED_THEN_SORTED, x, "y places other", k=np.array([2]))
    save_case(tmp_path / "case", case)
    ran = parity(tmp_path / "out", "replay", "case", "--target", backend(name))
    assert ran.status == status, ran.text

"""Branches and local functions, as users write them and as we do."""

from dataclasses import replace

import numpy as np
import onnx
import pytest
from onnx import parser

from reference import CaseError, evaluate, from_model, to_model
from reference.case import Branch, Call, fingerprint
from reference.graph import subject
from tests.backends import independent
from tests.graphs import case_of

X = np.array([-2, -1, 4], np.float32)
HEADER = '<ir_version: 10, opset_import: ["" : 21, "f" : 1]>'
FUNCTION = '<domain: "f", opset_import: ["" : 21, "f" : 1]>'


def result_of(graph, *functions, **feeds):
    text = " ".join([HEADER, "g", graph, *(f"{FUNCTION} {each}" for each in functions)])
    case = from_model(parser.parse_model(text), {"x": X, **feeds})
    return [each.tolist() for each in evaluate(case).outputs]


EITHER = """y, z = If(c) <
    then_branch = a () => (float[] u, float[] t) { t = Neg(x) u = Relu(t) },
    else_branch = b () => (float[] t, float[] k) <float[1] k = {7}> { t = Abs(x) }>"""


@pytest.mark.parametrize(
    ("condition", "expected"), [(True, [[2, 1, 0], [2, 1, -4]]), (False, [[2, 1, 4], [7]])]
)
def test_an_if_gives_the_results_of_its_branch_in_their_order(condition, expected):
    graph = f"(float[3] x, bool c) => (float[] y, float[] z) {{ {EITHER} }}"
    assert result_of(graph, c=np.array(condition)) == expected


def test_a_condition_may_be_computed_and_the_other_branch_may_be_invalid():
    graph = """(float[3] x) => (float[] y) <int64 one = {1}, int64[1] four = {4}> {
        n = Size(x) c = Greater(n, one)
        y = If(c) <
            then_branch = a () => (float[] t) { t = Neg(x) },
            else_branch = b () => (float[] t) { t = Reshape(x, four) }> }"""
    assert result_of(graph) == [[2, 1, -4]]


LEAKY = "Leaky <slope: float = 0.5> (y) => (x) { x = LeakyRelu<alpha: float = @slope>(y) }"


def test_a_function_has_its_own_names_and_its_defaults():
    graph = "(float[3] x) => (float[] y, float[] z) { y = f.Leaky(x) z = f.Leaky<slope = 2.0>(y) }"
    assert result_of(graph, LEAKY) == [[-1, -0.5, 4], [-2, -1, 4]]


def test_a_function_passes_on_what_it_was_not_given():
    outer = """Outer <slope> (a, low, high) => (c) {
        b = f.Leaky<slope: float = @slope>(a) c = Clip(b, low, high) }"""
    graph = "(float[3] x) => (float[] y) <float low = {-0.75}> { y = f.Outer(x, low) }"
    assert result_of(graph, LEAKY, outer) == [[-0.75, -0.5, 4]]


@pytest.mark.parametrize(
    ("function", "words"),
    [
        ("F (a) => (b) { b = f.F(a) }", "past the limit"),
        ("F (a) => (b) { b = Add(a, x) }", "'x' has no value"),
        ("F (a) => (b) { b = Det(a) }", "does not know"),
        ("F (a) => (b) { b = If(a) }", "one boolean"),
    ],
)
def test_a_bad_function_is_refused_with_its_cause(function, words):
    with pytest.raises(CaseError, match=words):
        result_of("(float[3] x) => (float[] y) { y = f.F(x) }", function)


BLOCKS = [Branch(0, value, is_fed) for value in (True, False) for is_fed in (True, False)]
BLOCKS += [Call(0, how) for how in ("inside", "passed", "default")]


@pytest.mark.parametrize("block", BLOCKS)
@pytest.mark.parametrize("are_apart", [False, True])
def test_a_block_survives_its_model_and_changes_no_result(block, are_apart):
    body = "a = LeakyRelu<alpha = 0.5>(x) b = LeakyRelu<alpha = 2.0>(a) y = Add(a, b)"
    flat = case_of(body, X, "y b")
    first, second, last = flat.graph.nodes
    other = replace(block, number=int(are_apart))
    nodes = (replace(first, block=block), replace(second, block=other), last)
    case = subject.case_of(replace(flat.graph, nodes=nodes))
    model, feeds = to_model(case)
    onnx.checker.check_model(model, full_check=True)
    expected = [[-3, -1.5, 8], [-2, -1, 4]]
    assert [each.tolist() for each in independent.run(model, feeds)] == expected
    again = from_model(model, feeds)
    assert [each.tolist() for each in evaluate(again).outputs] == expected
    assert again.graph.nodes[0].block == block and fingerprint(case) != fingerprint(flat)


def test_the_branch_that_is_not_taken_gives_another_result():
    flat = case_of("a = Neg(x) y = Abs(a)", X)
    nodes = tuple(replace(node, block=Branch(0, True, is_fed=True)) for node in flat.graph.nodes)
    model, feeds = to_model(subject.case_of(replace(flat.graph, nodes=nodes)))
    other = {name: array if name == "x" else ~array for name, array in feeds.items()}
    assert independent.run(model, other)[0].tolist() != independent.run(model, feeds)[0].tolist()

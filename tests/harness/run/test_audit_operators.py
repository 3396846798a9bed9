"""`audit --op`: every operator, with open shapes, large tensors and neighbours."""

from contextlib import closing

import numpy as np
import onnx
import pytest
from onnx import parser

from harness.cli.flags import Flags
from harness.cli.options import parse_options
from harness.run.audit.auditing import audit_nodes
from harness.run.audit.configuring import configure
from harness.run.audit.guessing import MOST_ELEMENTS, SHORTENED
from harness.run.audit.nodes import find_nodes
from harness.run.audit.surrounding import surround
from harness.run.recorder import Heading, Recorder
from harness.run.runner import Runner
from reference import CaseError, evaluate, to_model
from reference.case import contents
from reference.cells import usual_cell
from reference.kit.roles import Integers
from reference.registry import COVERED, OPERATORS
from strategies.ops import RECIPES
from tests.support import BACKENDS, faulty, parity


def nodes_in(tmp_path, model, opset=19):
    if isinstance(model, str):
        model = parser.parse_model(f'<ir_version: 10, opset_import: ["" : {opset}]> {model}')
    onnx.save(model, tmp_path / "m.onnx")
    return find_nodes(tmp_path / "m.onnx")[0]


def cases_of(node):
    batches, notes = configure(node)
    return [case for batch in batches for case in batch], notes


@pytest.mark.parametrize("op", COVERED)
def test_a_node_is_taken_as_it_is_and_what_is_open_is_guessed(tmp_path, op):
    case = RECIPES[op].plainest(usual_cell(op))
    for index, _, _ in OPERATORS[op].inputs(case, Integers):
        case = case.with_source(index, "initializer")
    model, _ = to_model(case)
    (first, *_), notes = cases_of(*nodes_in(tmp_path, model))
    assert not notes and first.attributes == case.attributes
    assert [x.shape for _, x in first.given()] == [x.shape for _, x in case.given()]
    for index, _, array in OPERATORS[op].inputs(case, Integers):
        assert contents(first.tensor(index)) == contents(array)

    for index, _ in case.given():
        case = case.with_source(index, "feed")
    model, _ = to_model(case)
    for value in model.graph.input:
        for dim in value.type.tensor_type.shape.dim:
            dim.dim_param = "N"
    if op in ("RotaryEmbedding", "Resize", "Range", "Reshape", "Unsqueeze", "ConstantOfShape"):
        with pytest.raises(CaseError, match="no guess"):
            cases_of(*nodes_in(tmp_path, model))
        return
    cases, notes = cases_of(*nodes_in(tmp_path, model))
    assert notes and evaluate(cases[0]).kind == "defined"


@pytest.mark.parametrize(
    ("inputs", "constants", "node"),
    [
        ("float[50000, 768] x, int64[N, S] i", "", "y = Gather(x, i)"),
        ("float[N, 3000, 900] x", "int64[2] s = {600, 300}", "y, z = Split<axis = 2>(x, s)"),
        ("int8[1, 1, 512] x", "int64[3] s = {4096, 4096, 512}", "y = Expand(x, s)"),
        ("int8[3000, 1000] x", "int64[1] i = {2999}", "y = Gather(x, i)"),
    ],
)
def test_large_tensors_are_shortened(tmp_path, inputs, constants, node):
    cases, notes = cases_of(*nodes_in(tmp_path, f"g ({inputs}) => () <{constants}> {{ {node} }}"))
    answer = evaluate(cases[0])
    assert SHORTENED in notes and answer.kind == "defined"
    assert max(cases[0].tensor(0).size, answer.output.size / 4) <= MOST_ELEMENTS


def test_a_guess_that_does_not_fit_is_not_blamed_on_the_node(tmp_path):
    text = "g (float[N, 3] x, float[N, 4] w) => (float[?, ?] y) { y = Concat<axis = 0>(x, w) }"
    with pytest.raises(CaseError, match="no guess"):
        configure(*nodes_in(tmp_path, text))
    cases, _ = cases_of(*nodes_in(tmp_path, text.replace("N", "2")))
    assert evaluate(cases[0]).kind == "invalid"


def test_a_weight_that_is_fed_instead_is_an_assumption(tmp_path):
    model = parser.parse_model(
        '<ir_version: 10, opset_import: ["" : 19]> g (int8[5000] x) => () { y = Max(x, w) }'
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(5000, np.int8), "w"))
    assert "is a constant" in cases_of(*nodes_in(tmp_path, model))[1][0]


def test_a_tensor_that_is_read_twice_is_an_assumption(tmp_path):
    (node,) = nodes_in(tmp_path, "g (int8[5] x) => () { y = Max(x, x) }")
    assert "one tensor twice" in cases_of(node)[1][0]


def test_quantising_is_one_neighbour(tmp_path):
    text = """g (float[1, 4] x) => (float[?, ?] y)
        <int64[4] p = {0, 1, 0, 1}, float s = {0.5}, uint8 z = {128}, float v = {500}> {
        q = QuantizeLinear(x, s, z)
        d = DequantizeLinear(q, s, z)
        y = Pad<mode = "edge">(d, p, v)
    }"""
    for scale in ("0.5", "0.013"):
        found = surround(nodes_in(tmp_path, text.replace("0.5", scale))[-1])
        assert [case.graph.subject for case in found.cases[:1]] == [2]
        assert found.changes == ()


MODEL = """g (float[1, 1, 4] x) => (float[?, ?, ?] a, float[?, ?, ?] b, float[?, ?, ?] shared)
    <int64[6] p = {0, 0, 1, 0, 0, 1}, int64[1] one = {1}> {
    [fused] t = Pad(x, p)
    a = MaxPool<kernel_shape = [2]>(t)
    [kept] shared = Pad(x, p)
    b = MaxPool<kernel_shape = [2]>(shared)
    [first] c = Transpose(x)
    [second] d = Transpose(x)
    [ratio] e = Div(x, x)
    [folded] f = Concat<axis = 0>(one, one)
}"""


def test_a_node_is_judged_beside_its_neighbours(tmp_path):
    target = f"{BACKENDS / 'partial.py'}:fusing_pad_and_pool"
    options = parse_options(Flags(target, ["all"], shrink_time=0.1), is_audit=True)
    recorder = Recorder(Heading("audit", None), options)
    with closing(Runner(options, lambda event: recorder.handle(0, event))) as runner:
        audit_nodes(runner, nodes_in(tmp_path, MODEL), [], graphs=True)
    record = recorder.finish(is_complete=True)
    assert [(names, node.status, node.detail[:21]) for node, names in record.nodes] == [
        (["fused"], "wrong", "beside MaxPool, it re"),
        (["MaxPool(a)"], "wrong", "beside Pad, it return"),
        (["kept"], "right on the device", "alone, and beside Max"),
        (["MaxPool(b)"], "right on the device", "alone, and beside Pad"),
        (["first", "second"], "right on the device", ""),
        (["ratio"], "right under assumptions", ""),
        (["folded"], "right under assumptions", ""),
    ]


@pytest.mark.slow
def test_by_default_it_counts_the_further_nodes(tmp_path):
    nodes_in(tmp_path, MODEL, opset=15)
    ran = parity(tmp_path / "out", "audit", "m.onnx", "--target", faulty("correct"))
    assert ran.status == 0 and "--op all would test 6 more nodes" in ran.text, ran.text
    assert "fused and 1 more (Pad): right under assumptions" in ran.text
    assert "Pad-opset15-float32-constant pass" in ran.record.tally.cells

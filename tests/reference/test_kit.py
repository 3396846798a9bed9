"""What the kit carries for every operator: inputs, outputs, types and modes."""

import numpy as np
import onnx
import pytest
from onnx import parser

from reference import Case, CaseError, evaluate, from_model, to_model
from reference.case import Graph, GraphNode, Leaf, fingerprint
from reference.cells import Cell, cell_of, cells, with_mode
from reference.graph.subject import case_of
from reference.kit.operator import Span
from reference.kit.roles import Table
from strategies.generic import edits, tables

ROW = np.array([1, 2, 3], np.uint8)


def round_trip(case):
    model, feeds = to_model(case)
    onnx.checker.check_model(model, full_check=True)
    again = from_model(model, feeds)
    assert fingerprint(again) == fingerprint(case)
    return model


def test_variadic_inputs():
    case = Case("Max", 18, (ROW, ROW[::-1], np.array([[0], [9]], np.uint8)))
    assert evaluate(case).output.tolist() == [[3, 2, 3], [9, 9, 9]]
    assert len(round_trip(case).graph.input) == 3
    assert evaluate(Case("Max", 18, (ROW, ROW, ROW[:2]))).kind == "invalid"
    assert [(1,), (1,), (2, 1)] in [[x.shape for x in c.inputs] for c in edits.smaller(case)]


def test_the_cell_takes_its_type_from_any_input():
    case = tables.plain_case(Cell("Where", 18, "float16", ""), Table((Span(3),), (0,)))
    assert [each.dtype for each in case.inputs] == [bool, np.float16, np.float16]
    assert cell_of(case).type == "float16" and cell_of(case) in cells("Where")
    assert round_trip(case).graph.output[0].type.tensor_type.elem_type == onnx.TensorProto.FLOAT16


def test_a_required_mode_under_another_name():
    case = Case("BitShift", 18, (ROW, ROW))
    assert evaluate(case).rule.name == "a missing attribute"
    assert evaluate(case.with_attributes(direction="UP")).rule.name == "an unknown mode"
    left = with_mode(case, "left")
    assert (cell_of(left).mode, evaluate(left).output.tolist()) == ("left", [2, 8, 24])


def test_each_output_has_its_own_type():
    case = Case("TopK", 18, (ROW, np.array([2])))
    assert [each.tolist() for each in evaluate(case).outputs] == [[3, 2], [2, 1]]
    types = [each.type.tensor_type.elem_type for each in round_trip(case).graph.output]
    assert types == [onnx.TensorProto.UINT8, onnx.TensorProto.INT64]


def test_the_subject_may_stand_between_nodes_of_its_own_operator():
    before = GraphNode("Pad", ("data", "one"), ("longer",), {"mode": "edge"})
    subject = GraphNode("Pad", ("longer", "pads"), ("result",), {"mode": "wrap"})
    after = GraphNode("Pad", ("result", "one"), ("output",))
    leaves = {
        "data": Leaf(ROW, "feed"),
        "one": Leaf(np.array([1, 0])),
        "pads": Leaf(np.array([0, 2])),
    }
    case = case_of(Graph(19, (before, subject, after), leaves, ("output",), subject=1))
    assert evaluate(case).output.tolist() == [0, 1, 1, 2, 3, 1, 1]
    parsed = from_model(*to_model(case))
    assert (parsed.attributes, parsed.tensor(0).tolist()) == ({"mode": "wrap"}, [1, 1, 2, 3])
    round_trip(parsed)


def model_of(body):
    header = '<ir_version: 8, opset_import: ["" : 18]> g (int32[2] x, int32 d) => (int32[2] y)'
    return parser.parse_model(f"{header} {{ {body} }}")


FEEDS = {"x": np.array([-7, 9], np.int32), "d": np.array(2, np.int32)}


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("q = Div(x, d) y = BitwiseXor(x, q)", [-7 ^ -3, 9 ^ 4]),
        ("q = Div(x, d) y = BitwiseXor(q, x)", [-7 ^ -3, 9 ^ 4]),
        ("q = Div(d, x) y = BitwiseXor(q, x)", [-7, 9]),
        ("A = Div(x, d) B = Div(A, d) y = BitwiseXor(B, A)", [-1 ^ -3, 2 ^ 4]),
    ],
)
def test_a_graph_keeps_its_operands_in_the_order_written(body, expected):
    case = from_model(model_of(body), FEEDS)
    model, feeds = to_model(case)
    assert evaluate(case).output.tolist() == expected
    assert evaluate(from_model(model, feeds)).output.tolist() == expected
    is_quotient = [name in model.graph.node[-2].output for name in model.graph.node[-1].input]
    assert is_quotient == [body.endswith(("(q, x)", "(B, A)")), body.endswith("(x, q)")]


def test_a_graph_out_of_order_is_refused():
    with pytest.raises(CaseError, match="'q' has no value"):
        from_model(model_of("r = BitwiseXor(x, q) q = Div(x, d) y = Div(r, d)"), FEEDS)

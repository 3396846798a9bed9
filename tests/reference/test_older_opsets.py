"""Opsets 11-17, whose nodes are spelled differently or mean something else."""

from itertools import islice

import numpy as np
import onnx
import pytest

from reference import Case, CaseError, evaluate, from_model, scope, to_model
from reference.cells import usual_cell
from reference.registry import COVERED
from reference.schema import exists
from strategies import matrix
from strategies.selection import select
from tests.graphs import case_of, outputs_of

X = np.arange(8, dtype=np.float32).reshape(2, 2, 2)
OLDER = [
    (op, max(version, 11))
    for op in COVERED
    for version in scope.versions(op)
    if exists(op, 18) and version < scope.version(op, 18)
]


@pytest.mark.parametrize(("op", "opset"), OLDER)
def test_drawn_cases_are_written_as_their_opset_spells_them(op, opset):
    selection = select([op], [opset])
    batches = islice(matrix.ordinary_batches(usual_cell(op, selection.cells)), 8)
    cases = [first for first, *_ in batches if selection.admits(first)]
    defined = [each for each in cases if evaluate(each).kind == "defined"]
    assert 2 * len(defined) >= len(cases) > 0
    for case in defined:
        model, feeds = to_model(case)
        onnx.checker.check_model(model)
        assert list(feeds) == [each.name for each in model.graph.input]
        read, drawn = (evaluate(each).outputs for each in (from_model(model, feeds), case))
        assert [each.tobytes() for each in read] == [each.tobytes() for each in drawn]


@pytest.mark.parametrize(
    ("body", "names", "expected"),
    [
        ("y = ReduceSum<axes = [0, -1], keepdims = 0>(x)", "y", [[10, 18]]),
        ("t = Unsqueeze<axes = [0]>(x) u = Squeeze<axes = [0]>(t) y = Shape(u)", "y", [[2, 2, 2]]),
        ("t = Flatten<axis = 0>(x) y, z = Split<axis = 1>(t)", "z", [[[4, 5, 6, 7]]]),
        ("t = Flatten<axis = 0>(x) y, z = Split<axis = 1, split = [7, 1]>(t)", "z", [[[7]]]),
        ("y = Hardmax(x)", "y", [[[[0, 0], [0, 1]]] * 2]),
    ],
)
def test_the_answer_at_opset_11(body, names, expected):
    assert outputs_of(body, X, names, opset=11) == expected


def test_softmax_flattened_its_input_until_opset_13():
    old, new = (evaluate(Case("Softmax", n, (0 * X,))).output for n in (12, 13))
    assert (set(old.flat), set(new.flat)) == ({0.25}, {0.5})


def test_a_case_may_have_the_attribute_of_its_opset():
    case = Case("ReduceMax", 13, (X,), {"axes": [1, 2], "keepdims": 0})
    assert evaluate(case).output.tolist() == [3, 7]
    assert [list(node.input) for node in to_model(case)[0].graph.node] == [["data"]]


def test_what_an_opset_cannot_spell_is_refused():
    with pytest.raises(CaseError, match="later opset"):
        case_of("y = ReduceSum(x, axes)", X, opset=11, axes=[0])
    assert evaluate(case_of("y, z, w = Split(x)", X, "y", opset=13)).kind == "invalid"


def test_resize_had_a_shifted_transformation_until_opset_13():
    inputs = (np.float32([0, 1, 2, 3]), None, np.float32([0.5]))
    attributes = {"coordinate_transformation_mode": "tf_half_pixel_for_nn"}
    old, new = (evaluate(Case("Resize", n, inputs, attributes)) for n in (11, 13))
    assert (old.output.tolist(), new.kind) == ([1, 3], "invalid")

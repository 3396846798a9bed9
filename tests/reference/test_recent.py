"""Remembering the answers of a graph's nodes changes none of them."""

from itertools import islice

import numpy as np
import pytest
from onnx import parser

from reference import evaluate, from_model
from reference.cells import usual_cell
from reference.graph import recent
from reference.intervals.precision import NARROWEST, STRICT
from strategies.graphs import vicinity
from strategies.patterns import drawing


def test_a_caller_may_change_its_arrays():
    text = """<ir_version: 8, opset_import: ["" : 18]>
        g (int32[2] x) => (int32[2] z) { y = Identity(x) z = Identity(y) }"""
    model, first = parser.parse_model(text), np.array([71, 72], np.int32)
    evaluate(from_model(model, {"x": first})).output[0] = 0
    first[1] = 0
    again = from_model(model, {"x": np.array([71, 72], np.int32)})
    assert evaluate(again).output.tolist() == [71, 72]


def described(answer):
    bounds = [answer.tolerance and answer.tolerance.hull(at) for at in range(len(answer.outputs))]
    arrays = [*answer.outputs, *(x for each in bounds if each for x in (each.low, each.high))]
    return answer.rule, answer.allowances, [each.tobytes() for each in arrays]


@pytest.mark.parametrize("op", ["Add", "Softmax"])
def test_near_graphs_get_their_own_answers(op, monkeypatch):
    firsts = [case for (case,) in islice(drawing.batches(usual_cell(op)), 0, 40, 10)]
    cases = [near for case in firsts for near in (case, *islice(vicinity.smaller(case), 12))]
    pairs = [(case, profile) for case in cases for profile in (STRICT, NARROWEST)]
    remembering = [described(evaluate(*each)) for each in pairs]
    monkeypatch.setattr(recent, "_MOST_ANSWERS", 0)
    recent._answers.clear()
    assert [described(evaluate(*each)) for each in pairs] == remembering

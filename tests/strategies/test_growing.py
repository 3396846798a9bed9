"""The graphs that are drawn."""

from collections import Counter
from functools import cache

import numpy as np
import onnx
import pytest
from hypothesis import find, given, settings

import strategies
from reference import evaluate, from_model, to_model
from reference.case import fingerprint
from reference.cells import Cell, cell_of, usual_cell
from reference.registry import COVERED
from reports.record.evidence import can_keep, parse_witness, periodic, witness_of
from strategies.choices import Seeded
from strategies.graphs import growing
from strategies.graphs.traits import of_graph


@cache
def drawn(op, count=12):
    choices = Seeded(1)
    return [growing.any_graph(usual_cell(op), choices) for _ in range(count)]


def every():
    return [case for op in COVERED for case in drawn(op) if case]


@pytest.mark.parametrize("op", COVERED)
def test_every_operator_gets_defined_graphs_that_survive_their_model(op):
    cases = list(filter(None, drawn(op)))
    kinds = [evaluate(case).kind for case in cases]
    # Now and then, a subnormal that may be flushed decides what a later node does.
    assert kinds.count("defined") >= max(10, len(cases) - 1) and "invalid" not in kinds
    for case in cases:
        assert case.is_graph and case.op == op
        model, feeds = to_model(case)
        onnx.checker.check_model(model)
        again = from_model(model, feeds)
        assert cell_of(again) == cell_of(case)
        assert to_model(again)[0].graph.node == model.graph.node


def test_every_class_is_drawn():
    seen = Counter(name for case in every() for name in of_graph(case.graph).present())
    wanted = ["Transpose", "Cast", "QuantizeLinear", "DequantizeLinear", "Shape", "MaxPool", "Conv"]
    assert all(seen[f"a neighbouring {op}"] >= 3 for op in wanted), seen
    assert min(seen["a tensor used twice"], seen["an inner tensor as an output"]) >= 20, seen
    assert sum(any(n.op == case.op for n in case.graph.neighbours) for case in every()) >= 30


def test_windows_get_every_attribute():
    cell, choices = Cell("Pad", 19, "float32", "constant"), Seeded(1)
    cases = [growing.any_graph(cell, choices, "windowed") for _ in range(80)]
    seen = {(n.op, name) for case in cases for n in case.graph.neighbours for name in n.attributes}
    assert seen >= {(op, name) for op in ("MaxPool", "Conv") for name in ("auto_pad", "dilations")}
    assert seen >= {("MaxPool", "ceil_mode"), ("AveragePool", "ceil_mode")}


def test_a_graph_survives_as_a_witness():
    for case in filter(can_keep, every()[::5]):
        assert fingerprint(parse_witness(witness_of(case))[0]) == fingerprint(periodic(case))


def test_the_graphs_of_check_are_the_same_each_time():
    cell = Cell("Slice", 18, "int32", "")
    first, second = ([fingerprint(c) for (c,) in growing.batches(cell)] for _ in range(2))
    assert first == second and len(set(first)) == 3


@settings(max_examples=40, deadline=None, derandomize=True)
@given(strategies.cases("BitwiseXor", small=True))
def test_a_user_gets_no_graph_unasked(case):
    assert not case.is_graph or [each.op for each in case.graph.nodes] == ["Div", "BitwiseXor"]


def test_a_user_gets_graphs_on_request():
    quick = settings(derandomize=True, database=None, phases=["generate"])
    case = find(
        strategies.cases("Pad", graphs=True),
        lambda each: each.graph and len(each.graph.nodes) > 3,
        settings=quick,
    )
    assert all(isinstance(each, np.ndarray) for each in to_model(case)[1].values())

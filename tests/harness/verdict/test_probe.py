"""Telling gaps from faults, against a scripted target."""

from types import SimpleNamespace

import numpy as np
import pytest
from onnx import TensorProto

from harness.target.outcome import Outcome
from harness.verdict.examiner import Examiner
from harness.verdict.judge import Policy
from harness.verdict.probe import Probe
from reference import Case
from tests.known_cases import BY_ID, case_of


def failing_to_load(is_broken):
    """A supervisor whose target cannot load the models with certain operators."""

    def run(op, runs, **_):
        ops = {node.op_type for node in runs[0].model.graph.node}
        status = "error" if is_broken(ops) else "output"
        return [Outcome(status, message="Fail: no", at_load=status == "error")]

    return SimpleNamespace(run=run, history=tuple, info=SimpleNamespace(optimization=""))


@pytest.mark.parametrize(
    ("is_broken", "verdict"),
    [
        (lambda ops: "Pad" in ops, "unsupported"),
        (lambda ops: "MaxPool" in ops, "unsupported"),
        (lambda ops: ops == {"Pad", "MaxPool"}, "refused"),
    ],
    ids=["the operator", "its neighbour", "only the two together"],
)
def test_a_graph_that_does_not_load(is_broken, verdict):
    case = case_of(BY_ID["pad-then-maxpool-negative-data"])
    supervisor = failing_to_load(is_broken)
    (result,) = Examiner(supervisor, Probe(supervisor, ()), Policy()).examine([case])
    assert result.verdict.name == verdict


def test_a_missing_combination_of_types_is_a_gap():
    def run(op, runs, **_):
        types = {each.type.tensor_type.elem_type for each in runs[0].model.graph.input}
        types |= {each.data_type for each in runs[0].model.graph.initializer}
        status = "error" if TensorProto.INT8 in types else "output"
        return [Outcome(status, message="Fail: no", at_load=status == "error")]

    supervisor = SimpleNamespace(run=run, history=tuple, info=SimpleNamespace(optimization=""))
    case = Case("OneHot", 18, (np.array([0]), np.array(2, np.int8), np.array([0.0, 1.0])))
    (result,) = Examiner(supervisor, Probe(supervisor, ()), Policy()).examine([case])
    assert result.verdict.name == "unsupported"

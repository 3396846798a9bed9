"""Telling gaps from faults, against a scripted target."""

from types import SimpleNamespace

import onnx
import pytest

from harness.run.options import Policy
from harness.target.outcome import Outcome
from harness.target.targets import Target
from harness.verdict.examiner import Examiner
from tests.known_cases import BY_ID, case_of


def failing_to_load(is_broken):
    """A supervisor whose target cannot load the models with certain operators."""

    def run(op, model, feeds, **_):
        ops = {node.op_type for node in onnx.load_model_from_string(model).graph.node}
        status = "error" if is_broken(ops) else "output"
        return [Outcome(status, message="Fail: no", at_load=status == "error")]

    return SimpleNamespace(run=run, target=Target("ort-cpu"), description={})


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
    (result,) = Examiner(failing_to_load(is_broken), Policy()).examine([case])
    assert result.verdict == verdict

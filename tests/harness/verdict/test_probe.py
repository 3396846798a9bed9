"""Telling gaps from faults, against a scripted target."""

import numpy as np
import pytest
from onnx import TensorProto

from reference import Case
from tests.backends import independent
from tests.known_cases import BY_ID, case_of
from tests.simulated import DoesNotLoad, runner_of


def verdict_of(case, is_broken):
    """On a target that cannot load certain models."""

    def backend(model, feeds, call):
        if is_broken(model.graph):
            raise DoesNotLoad
        return independent.run(model, feeds)

    return runner_of(backend).examiner.examine(case).verdict.name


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
    assert verdict_of(case, lambda graph: is_broken({n.op_type for n in graph.node})) == verdict


def test_a_missing_combination_of_types_is_a_gap():
    def has_int8(graph):
        types = {each.type.tensor_type.elem_type for each in graph.input}
        return TensorProto.INT8 in types | {each.data_type for each in graph.initializer}

    case = Case("OneHot", 18, (np.array([0]), np.array(2, np.int8), np.array([0.0, 1.0])))
    assert verdict_of(case, has_int8) == "unsupported"

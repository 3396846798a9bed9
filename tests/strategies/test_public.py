"""`strategies.cases`: what it can be asked for, and how it shrinks."""

from random import Random

import numpy as np
import pytest
from hypothesis import HealthCheck, find, given, seed, settings

import strategies
from reference import evaluate
from reference.case import fingerprint
from reference.cells import cell_of, data_elements
from strategies.node_vicinity import with_plain_data

SHRINKING = settings(
    database=None, deadline=None, max_examples=2000, suppress_health_check=list(HealthCheck)
)


def drawn(strategy):
    found = []

    @seed(0)
    @settings(max_examples=120, database=None, deadline=None)
    @given(strategy)
    def run(case):
        found.append(case)

    run()
    return found


def test_one_value_is_as_good_as_a_list():
    cases = drawn(strategies.cases("pad", opsets=19, types="int8", modes="wrap"))
    assert {cell_of(case) for case in cases} == {("Pad", 19, "int8", "wrap")}


def test_defined_small_single_nodes():
    cases = drawn(strategies.cases(["Pad", "TopK"], defined=True, single_node=True, small=True))
    assert {case.op for case in cases} == {"Pad", "TopK"}
    for case in cases:
        answer = evaluate(case)
        assert answer.kind == "defined" and not case.is_graph
        assert max(each.size for each in (case.tensor(0), *answer.outputs)) <= 256


@pytest.mark.parametrize(
    ("op", "least"),
    [("Pad", 67), ("BitwiseXor", 40), pytest.param("GridSample", 67, marks=pytest.mark.slow)],
)
def test_a_fault_past_a_size_shrinks_to_that_size_with_plain_values(op, least):
    strategy = strategies.cases(op)
    case = find(strategy, lambda c: c.tensor(0).size >= least, settings=SHRINKING, random=Random(1))
    assert case.tensor(0).size <= 1.25 * least and not case.is_graph
    assert fingerprint(with_plain_data(case)) == fingerprint(case)


@pytest.mark.slow
def test_a_fault_in_a_corner_shrinks_to_that_corner():
    def fails(case):
        pads = case.tensor(1)
        return cell_of(case).mode == "wrap" and np.any(pads < 0) and np.any(pads > 0)

    case = find(strategies.cases("Pad", defined=True), fails, settings=SHRINKING, random=Random(1))
    assert data_elements(case) <= 4 and np.abs(case.tensor(1)).sum() == 2

from collections import Counter

import pytest

from tests.backends import independent
from tests.planted.catalogue import FAULTS


def contents(outputs):
    return [(each.dtype, each.shape, each.tobytes()) for each in outputs]


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_wrong_on_its_witness(name):
    fault = FAULTS[name]
    model, feeds = fault.witness()
    expected = contents(independent.run(model, feeds))
    for earlier in fault.past:
        fault(model, earlier)
    try:
        actual = contents(fault(model, feeds))
    except ValueError as refusal:
        actual = refusal
    assert actual != expected


def test_each_of_35_operators_has_two_faults():
    counts = Counter(each.op for each in FAULTS.values() if not each.is_rewrite)
    assert len(counts) == 35
    assert min(counts.values()) >= 2

from collections import Counter
from contextlib import closing, suppress

import pytest

from benchmarks.planted.catalogue import FAULTS
from harness.api import judge
from harness.cli.flags import Flags
from harness.cli.options import parse_options
from harness.deadline import OutOfTime
from harness.events import Found, Pending
from harness.run.runner import Runner
from harness.run.search import Budget, Search
from reference import from_model
from reference.registry import COVERED, DEFAULT_OPERATORS
from tests.backends import independent


def names(*, is_rewrite):
    return sorted(name for name, fault in FAULTS.items() if fault.is_rewrite == is_rewrite)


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


@pytest.mark.parametrize("name", names(is_rewrite=True))
def test_no_allowance_excuses_a_wrong_rewrite(name):
    model, feeds = FAULTS[name].witness()
    case = from_model(model, feeds)
    assert judge(case, independent.run(model, feeds)) == "pass"
    with suppress(ValueError):
        assert judge(case, FAULTS[name](model, feeds)) == "mismatch"


def test_each_further_operator_has_a_fault():
    counts = Counter(each.op for each in FAULTS.values() if not each.is_rewrite)
    assert counts.keys() == set(COVERED) - set(DEFAULT_OPERATORS)


@pytest.mark.thorough
@pytest.mark.parametrize("name", [*names(is_rewrite=False)[::16], *names(is_rewrite=True)[4::6]])
def test_a_search_finds_a_sample_of_them(name):
    """The search ends at its first finding, so only a miss takes all of its cases."""
    fault, found = FAULTS[name], []

    def emit(event):
        if isinstance(event, Pending | Found) and event.finding:
            found.append(event.finding)
            raise OutOfTime

    options = parse_options(Flags(fault.target, [fault.op], graphs=fault.is_rewrite))
    with closing(Runner(options, emit)) as runner:
        Search(runner, [1]).run(Budget(cases=20_000))
    assert found[0].verdict in ("mismatch", "refused")
    assert found[0].case.is_graph if fault.is_rewrite else found[0].op == fault.op

import pytest

from harness.triage.reproduce import rules_out, runs_to_show


@pytest.mark.parametrize("failed", [1, 2, 10, 39])
def test_a_flaky_fault_hardly_passes_all_its_runs_by_luck(failed):
    assert (1 - failed / 40) ** runs_to_show(failed, 40) < 0.001


@pytest.mark.parametrize("rate", [(0, 2000), (1, 500), (1, 10**9)])
def test_a_rare_fault_gets_many_runs_but_not_endless_ones(rate):
    assert 3000 < runs_to_show(*rate) < 10_000


def test_passes_rule_a_failure_out_only_at_its_rate():
    assert rules_out(4, 12, 12) and rules_out(500, 8, 200)
    assert not (rules_out(1, 12, 12) or rules_out(20, 8, 200) or rules_out(10**6, 0, 40))

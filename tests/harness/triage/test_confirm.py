import pytest

from harness.triage.confirm import runs_to_show


@pytest.mark.parametrize("failed", [1, 2, 10, 39])
def test_a_flaky_fault_hardly_passes_all_its_runs_by_luck(failed):
    assert (1 - failed / 40) ** runs_to_show(failed, 40) < 0.001


@pytest.mark.parametrize("rate", [(0, 0), (0, 41), (1, 10**9)])
def test_a_fault_that_never_came_again_gets_the_runs_of_the_rarest(rate):
    assert runs_to_show(*rate) == runs_to_show(1, 40)

from harness.known import Known
from reports.cause import Cause


def runs_among(known, count, fails):
    ran = 0
    for _ in range(count):
        if not known.spares():
            ran += 1
            known.failed += fails
    return ran


def hang():
    return Known(Cause("Pad", "timeout", "hangs", {}, {}), failed=1)


def test_cases_that_keep_hanging_are_rarely_run():
    assert 1 <= runs_among(hang(), 1000, fails=True) <= 3


def test_a_cause_that_is_wider_than_its_hang_stops_hiding_cases():
    assert runs_among(hang(), 1000, fails=False) > 950

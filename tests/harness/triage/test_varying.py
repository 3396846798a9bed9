import pytest

from reports.render import titles
from tests.support import BACKENDS, check

pytestmark = pytest.mark.thorough

XOR = ("--op", "BitwiseXor", "--opset", 18, "--type", "int8,int32,uint64", "--shrink-time", 1)
RACE = "BitwiseXor's result varies from run to run"


def titles_of(tmp_path, name):
    ran = check(tmp_path / "out", f"{BACKENDS / 'racing.py'}:{name}", *XOR)
    assert ran.status == 1
    return {titles.title(each.causes): each for each in ran.record.findings}, ran.text


def test_a_race_is_one_finding_with_a_rate_and_hides_no_steady_fault(tmp_path):
    found, text = titles_of(tmp_path, "also_inverts_scalars")
    race = found.pop(f"{RACE} on int32, int8 and uint64")
    failures, runs = race.rate
    assert 0 < failures <= runs and f"failed {failures} of {runs} further runs" in text
    assert list(found) == ["BitwiseXor returns wrong values with a scalar"]


@pytest.mark.slow
def test_garbage_in_every_run_is_diagnosed_as_usual(tmp_path):
    assert list(titles_of(tmp_path, "leaves_garbage")[0]) == [
        "BitwiseXor returns wrong values with rank 3"
    ]

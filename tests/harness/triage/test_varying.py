import pytest

from benchmarks.mutants import Mutant
from benchmarks.planting import Copy
from reports import run_directory
from reports.record.symptom import VARIES
from reports.render import titles
from tests.support import BACKENDS, check

pytestmark = pytest.mark.thorough

XOR = ("--op", "BitwiseXor", "--opset", 18, "--type", "int8,int32,uint64", "--shrink-time", 1)
RACE = "BitwiseXor's result varies from run to run"


def titles_of(tmp_path, name):
    ran = check(tmp_path / "out", f"{BACKENDS / 'racing.py'}:{name}", *XOR)
    assert ran.status == 1
    # These targets race in the Div of the default graphs too.
    own = [each for each in ran.record.findings if each.op != "Div"]
    return {titles.title(each.causes): each for each in own}, ran.text


@pytest.mark.parametrize("name", ["also_inverts_scalars", "also_steadily"])
def test_a_race_is_one_finding_with_a_rate_and_hides_no_small_fault(tmp_path, name):
    found, text = titles_of(tmp_path, name)
    race = found.pop(f"{RACE} on int32, int8 and uint64")
    assert {each.symptom for each in race.causes} == {VARIES}
    failures, runs = race.rate
    assert 0 < failures <= runs and f"failed {failures} of {runs} further runs" in text
    (steady,) = found
    assert steady.removeprefix("BitwiseXor returns wrong values with ") in ("a scalar", "rank 0")


@pytest.mark.slow
def test_garbage_in_every_run_is_diagnosed_as_usual(tmp_path):
    assert list(titles_of(tmp_path, "leaves_garbage")[0]) == [
        "BitwiseXor returns wrong values with rank 3"
    ]


def test_a_race_that_is_never_right_is_known_by_its_launches(tmp_path):
    anchor = "    store_streaming(reinterpret_cast<Lanes<Lane>*>"
    noise = "static u32 chunks; left.lane[0] ^= Lane(1 + ++chunks % 101);\n"
    race = Mutant("xor-races", "include/elementwise.cuh", anchor, noise + anchor)
    copy = Copy.planted([race], tmp_path / "copy")
    assert copy.run("check", *XOR, "--out", "run").status == 1
    found, in_div = run_directory.read(copy.folder / "run").findings
    assert (in_div.op, in_div.causes[0].symptom) == ("Div", VARIES)
    assert titles.title(found.causes).startswith(RACE)
    assert found.rate[0] == found.rate[1] > 0


def test_a_race_takes_the_crashes_that_come_and_go_and_then_avoids_them(tmp_path):
    found, text = titles_of(tmp_path, "mostly_crashes")
    assert [title.startswith(RACE) for title in found] == [True], text
    assert "to avoid a known crash" in text


def test_a_hang_that_comes_and_goes_is_not_taken_for_slowness(tmp_path):
    target = f"{BACKENDS / 'racing.py'}:deadlocks"
    ran = check(tmp_path / "out", target, *XOR, "--type", "int32", "--timeout", 0.3)
    assert (ran.status, set(ran.verdicts)) == (1, {"timeout"}), ran.text


def test_a_race_takes_the_types_that_show_it_only_in_many_runs_and_no_others(tmp_path):
    found, text = titles_of(tmp_path, "rarely_in_int8")
    assert list(found) == [f"{RACE} on int32 and int8"], text

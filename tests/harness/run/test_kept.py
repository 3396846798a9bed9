"""A later run in the same folder loses nothing that an earlier one found, or that a user wrote."""

import shutil

import pytest

from tests.harness.run.test_search import SUITE
from tests.support import WRAP, XOR, check, execute, faulty, fuzz, parity, run_in

pytestmark = pytest.mark.thorough

BROKEN = faulty("wrap_before_crop")


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    return fuzz(tmp_path_factory.mktemp("first") / "out", BROKEN, *WRAP, cases=300)


@pytest.fixture
def out(tmp_path, first_run):
    return shutil.copytree(first_run.out, tmp_path / "out")


def cases_in(out):
    return sorted(each.parent.parent.name for each in out.glob("*/*/finding.json"))


def test_a_short_search_first_replays_what_is_open(out, first_run):
    again = fuzz(out, BROKEN, *WRAP, cases=1, seed=2)
    assert [each.id for each in again.record.new] == [first_run.record.new[0].id], again.text
    assert (again.status, cases_in(out)) == (1, ["findings"])


def test_so_does_pytest(out):
    words = [f"--parity-target={BROKEN}", "--parity-op=Pad", "--parity-cases=1"]
    assert execute([*SUITE, *words, f"--parity-out={out}"], out.parent).status == 1


@pytest.mark.parametrize(
    ("target", "selection"), [(BROKEN, XOR), (faulty("correct"), WRAP)], ids=["selection", "target"]
)
def test_another_run_keeps_a_finding_apart_for_a_later_one(out, target, selection):
    other = fuzz(out, target, *selection, cases=5)
    assert (other.status, cases_in(out)) == (0, ["kept"]) and str(out / "kept") in other.text
    assert parity(out.with_name("merged"), "report", out).status == 0
    assert "0 known findings" in run_in(out.parent, "accept", out, "--baseline", "k.json").text
    assert run_in(out.parent, "replay", out / "kept", "--target", BROKEN).status == 1
    assert (fuzz(out, BROKEN, *WRAP, cases=1).status, cases_in(out)) == (1, ["findings"])


def test_a_finding_goes_once_its_own_target_passes_it(tmp_path):
    out, source = tmp_path / "out", "from tests.backends import independent\nrun = {}\n"
    (tmp_path / "mine.py").write_text(source.format("lambda *a: [~independent.run(*a)[0]]"))
    assert check(out, "mine.py:run", *XOR, "--shrink-time", 0.5).status == 1
    (tmp_path / "mine.py").write_text(source.format("independent.run"))
    assert (check(out, "mine.py:run", *XOR).status, cases_in(out)) == (0, [])


@pytest.mark.parametrize(
    "name", ["findings/{}/repro.py", "findings/{}/notes.txt", "notes.txt", "summary.md"]
)
def test_what_a_user_wrote_is_kept(out, first_run, name):
    (out / name.format(first_run.record.new[0].id)).write_text("my own words")
    for _ in range(2):
        assert fuzz(out, BROKEN, *WRAP, cases=1).status == 1
    files = (each for each in out.rglob("*") if each.is_file())
    assert sum(each.read_bytes() == b"my own words" for each in files) == 1

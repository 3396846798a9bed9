import json

import pytest

from harness.cli.options import read_baseline
from reports.record import baseline_file
from reports.render import titles
from tests.support import WRAP, check, faulty, fuzz, run_in

pytestmark = pytest.mark.thorough

PAD = ("--op", "Pad", "--type", "float32")


@pytest.fixture(scope="module")
def accepted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("baseline")
    fuzz(folder / "run", faulty("wrap_before_crop"), *PAD)
    assert run_in(folder, "accept", "run", "--baseline", "known.json").status == 0
    return folder / "known.json"


def test_a_known_fault_is_quiet_under_another_seed_and_type(tmp_path, accepted):
    ran = fuzz(
        tmp_path / "out", faulty("wrap_before_crop"), "--op", "Pad", "--baseline", accepted, seed=9
    )
    assert (ran.status, [each["known"] for each in ran.summary["findings"]]) == (0, [True]), (
        ran.text
    )


def test_a_known_fault_hides_no_other_in_the_same_mode_and_type(tmp_path, accepted):
    ran = fuzz(tmp_path / "out", faulty("two_faults_in_wrap"), *WRAP, "--baseline", accepted)
    assert (ran.status, len(ran.record.new), len(ran.record.known)) == (1, 1, 1), ran.text


def test_a_known_mismatch_hides_no_crash(tmp_path, accepted):
    ran = check(tmp_path / "out", faulty("aborts"), *WRAP, "--baseline", accepted)
    assert (ran.status, ran.verdicts, ran.summary["fixed"]) == (1, ["crash"], [])


def test_a_fixed_entry_is_named_and_reasons_survive(tmp_path, accepted):
    edited = tmp_path / "known.json"
    edited.write_text(accepted.read_text().replace('"reason": ""', '"reason": "später"'), "utf-8")
    ran = check(
        tmp_path / "out",
        faulty("correct"),
        *PAD,
        "--opset",
        19,
        "--mode",
        "wrap",
        "--baseline",
        edited,
    )
    (entry,) = read_baseline(edited).entries
    assert ran.status == 0 and f"fixed: {entry.id}" in ran.text
    run_in(tmp_path, "accept", "out", "--baseline", edited)
    assert read_baseline(edited).entries == (entry,) and entry.reason == "später"
    run_in(tmp_path, "accept", "out", "--baseline", edited, "--drop-fixed")
    assert read_baseline(edited).entries == ()


def test_losing_support_is_a_finding(tmp_path):
    selection = ("--op", "BitwiseXor", "--opset", 18, "--type", "int8,int16")
    check(tmp_path / "before", faulty("correct"), *selection)
    run_in(tmp_path, "accept", "before", "--baseline", "known.json")
    ran = check(
        tmp_path / "after", faulty("int8_falls_back"), *selection, "--baseline", "known.json"
    )
    assert (ran.status, ran.verdicts) == (1, ["fallback"]) and "unlike in the baseline" in ran.text


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: ("\n" + text.replace("\n", "\n\n")).encode(),
    ],
    ids=["crlf", "byte-order mark", "utf-16", "blank lines"],
)
def test_a_baseline_as_editors_save_it(accepted, save):
    assert read_baseline(accepted, save(accepted.read_text())) == read_baseline(accepted)


def test_writing_is_stable(tmp_path, accepted):
    baseline_file.write(read_baseline(accepted), tmp_path / "again.json", titles.title)
    assert (tmp_path / "again.json").read_text() == accepted.read_text()
    assert json.loads(accepted.read_text())["format"] == 3

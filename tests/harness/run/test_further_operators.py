"""Slice, GatherElements and TopK, from the command line."""

import sys

import pytest

from reference.cells import data_elements
from tests.support import check, execute, faulty, fuzz, parity

pytestmark = pytest.mark.thorough

FURTHER = ("--op", "Slice,GatherElements,TopK")


def test_a_correct_backend_gets_no_finding(tmp_path):
    ran = fuzz(tmp_path / "out", faulty("correct"), *FURTHER, cases=3000)
    assert (ran.status, len(ran.record.tally.on_device)) == (0, 3), ran.text


@pytest.mark.parametrize(
    ("op", "need"),
    [
        pytest.param("Slice", "a bound or step of 2^31 - 1 or more", marks=pytest.mark.slow),
        ("GatherElements", "a negative index"),
        pytest.param("TopK", "equal values on the axis", marks=pytest.mark.slow),
    ],
)
def test_a_fault_is_found_shrunk_and_reproduced(tmp_path, op, need):
    ran = fuzz(
        tmp_path / "out", faulty("further_faults"), "--op", op, "--type", "int32", cases=1000
    )
    assert ran.status == 1 and len(ran.verdicts) <= 3, ran.text
    assert all(need in each.causes[0].needs for each in ran.record.findings), ran.text
    finding = min(ran.record.findings, key=lambda each: data_elements(each.case))
    assert data_elements(finding.case) <= 4
    script = execute([sys.executable, ran.out / finding.path / "repro.py"], tmp_path)
    assert script.status == 1 and "FAIL: expected" in script.text
    again = parity(tmp_path / "again", "replay", ran.out, "--target", faulty("correct"))
    assert again.status == 0 and ": fixed" in again.text


def test_our_kernels_name_a_target_that_has_the_operator(tmp_path):
    ran = check(tmp_path / "out", "host", "--op", "Pad,TopK")
    assert ran.status == 2 and "no kernel for TopK; use --target ort-cpu" in ran.text

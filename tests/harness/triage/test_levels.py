"""Severity, and the gate that --fail-on puts on it."""

import sys
from dataclasses import replace

import numpy as np
import pytest

from harness.triage.levels import least_level, shown_level
from reference import Case
from reports.record import identity
from reports.record.finding import from_files, to_files
from reports.record.run import in_order
from reports.record.status import conclude
from tests.harness.triage.made_up import faulty as wrong_where
from tests.reports.findings import finding, record, target
from tests.support import WRAP, check, execute, faulty, parity


def padded(value, dtype):
    return Case("Pad", 19, (np.array([1, value], dtype), np.array([0, 1])))


def level(case, fails):
    examiner = wrong_where(fails)
    result = examiner.examine(case)
    assert result.fails
    return least_level(result), shown_level(examiner, result)


def holds(value, dtype):
    wanted = np.array(value, dtype).tobytes()
    return lambda case, _: wanted in [each.tobytes() for each in case.tensor(0)]


@pytest.mark.parametrize(
    ("value", "dtype", "expected"),
    [
        *((each, "float32", "extreme") for each in (1e19, -0.0, 1e-40, np.nan, -np.inf)),
        *((each, "float32", "wrong") for each in (0.0, -3.5, 1e6, 1e-8)),
        (60000, "float16", "extreme"),
        (complex(1, np.nan), "complex64", "extreme"),
        (2**53 + 1, "int64", "extreme"),
        (-(2**31), "int32", "extreme"),
        (2**32 + 1, "int64", "wrong"),
        (255, "uint8", "wrong"),
        (0, "uint32", "wrong"),
    ],
)
def test_a_fault_that_needs_one_value(value, dtype, expected):
    assert level(padded(value, dtype), holds(value, dtype)) == (expected, expected)


def test_an_extreme_value_that_the_fault_does_not_need_is_no_excuse():
    assert level(padded(1e19, "float32"), lambda *_: True) == ("extreme", "wrong")


def test_a_detour_through_a_narrower_type_is_no_matter_of_extremes():
    def rounds(case, _):
        return (case.tensor(0).astype(np.float32) != case.tensor(0)).any()

    assert level(padded(2**24 + 1, "float64"), rounds) == ("extreme", "wrong")


def test_the_top_bit_of_a_hash_and_the_usual_end_of_a_slice_are_ordinary():
    top = np.array([2**63], np.uint64)
    assert level(Case("BitwiseXor", 18, (top, top)), holds(2**63, "uint64"))[1] == "wrong"
    to_the_end = Case("Slice", 18, (np.ones(2, np.float32), np.array([0]), np.array([2**63 - 1])))
    assert level(to_the_end, lambda case, _: case.tensor(2)[0] > 2**31)[1] == "wrong"


def made(name, verdict="mismatch", failing=1, **fields):
    one = finding(padded(2, "int8"), target(), name, verdict, **fields)
    return replace(one, cells=dict.fromkeys(one.cells, failing))


def test_findings_are_sorted_by_severity_and_then_by_failing_cases():
    wanted = [
        made("z", failing=9, level="wrong"),
        made("from-a-later-release", failing=5, level="apocalypse"),
        made("from-an-earlier-release", failing=2),
        made("crash", "crash", 90),
        made("hang", "timeout", 50),
        made("extreme", failing=900, level="extreme"),
        made("refused", "refused", 9000),
        made("hole", "opset-hole", 90_000),
        made("known", is_known=True),
    ]
    stored = [from_files(to_files(each), each.id) for each in reversed(wanted)]
    assert [each.id for each in in_order(stored)] == [each.id for each in wanted]


def test_a_merged_finding_is_as_grave_as_its_worst_part():
    parts = [made("a", level="extreme"), made("a", level="wrong")]
    assert {identity.merged(each).severity for each in (parts, parts[::-1])} == {"wrong"}


@pytest.mark.parametrize(
    ("gate", "status"), [("wrong", 0), ("crash", 0), ("extreme", 1), ("refusal", 1), ("gap", 1)]
)
def test_the_gate(gate, status):
    assert conclude(replace(record(made("a", level="extreme")), fail_on=gate)).status == status
    assert conclude(replace(record(made("a", level="unheard-of")), fail_on=gate)).status == 1


@pytest.mark.thorough
def test_a_run_with_a_gate(tmp_path):
    ran = check(tmp_path / "out", faulty("loses_the_sign_of_zero"), *WRAP, "--fail-on", "crash")
    assert (ran.status, [each["severity"] for each in ran.summary["findings"]]) == (0, ["extreme"])
    assert "severity: extreme" in ran.text and "1 milder than --fail-on crash" in ran.text
    assert "| extreme |" in (ran.out / "summary.md").read_text()
    assert parity(tmp_path / "all", "report", ran.out).status == 1
    assert parity(tmp_path / "grave", "report", ran.out, "--fail-on", "wrong").status == 0
    assert check(ran.out, faulty("wrap_before_crop"), *WRAP, "--fail-on", "wrong").status == 1
    typo = check(ran.out, faulty("correct"), "--fail-on", "bad")
    assert typo.status == 2 and "wrong, crash, extreme, imprecise, refusal, gap" in typo.text


@pytest.mark.thorough
def test_a_gate_does_not_pass_an_operator_that_never_ran(tmp_path):
    selection = ("--op", "Pad", "--op", "BitwiseXor", "--opset", 18, "--type", "int32")
    ran = check(tmp_path / "out", faulty("pad_falls_back"), *selection, "--fail-on", "crash")
    assert ran.status == 2 and "no case of Pad passed" in ran.text


@pytest.mark.slow
def test_the_gate_under_pytest(tmp_path):
    words = [sys.executable, "-m", "pytest", "-p", "harness.pytest_plugin", "-k", "not fuzz"]
    words += [each.replace("--", "--parity-") for each in WRAP]
    words += ["--pyargs", "harness.conformance", "--parity-fail-on=crash"]
    mild = execute([*words, f"--parity-target={faulty('loses_the_sign_of_zero')}"], tmp_path)
    assert mild.status == 0 and "1 xfailed" in mild.text
    assert execute([*words, f"--parity-target={faulty('wrap_before_crop')}"], tmp_path).status == 1

"""A baseline must hide no fault but its own, and distinct faults must stay distinct."""

import json
import re

import pytest

from tests.support import BACKENDS, XOR, check, faulty, fuzz, run_in

pytestmark = pytest.mark.thorough

INTEGERS = ("--op", "BitwiseXor", "--opset", 18, "--type", "int8,int32")
VOLUMES = ("--op", "GridSample", "--opset", 20, "--type", "float32", "--mode", "nearest")
KNOWN = ("--baseline", "known.json")


def hiding(name):
    return f"{BACKENDS / 'hiding.py'}:{name}"


def accept(ran):
    accepted = run_in(ran.out.parent, "accept", ran.out, *KNOWN)
    assert accepted.status == 0, accepted.text
    return accepted.text


@pytest.mark.parametrize(
    ("first", "second", "selection"),
    [
        (hiding("two_results"), hiding("computes_or"), XOR),
        (hiding("aborts_rarely"), hiding("segfaults_there"), XOR),
        (hiding("error_9"), hiding("error_700"), XOR),
        (hiding("wrong_last"), hiding("all_zero"), XOR),
        (hiding("flaky_int8"), hiding("flaky_int8_and_int32"), INTEGERS),
        (faulty("correct"), hiding("no_broadcast"), XOR),
        (faulty("correct"), hiding("no_volumes"), VOLUMES),
    ],
    ids=lambda each: each.rpartition(":")[2] if isinstance(each, str) else "",
)
def test_a_second_fault_is_new_and_the_first_stays_known(tmp_path, first, second, selection):
    quick = (*selection, "--shrink-time", 2)
    accept(fuzz(tmp_path / "first", first, *quick, cases=600))
    quiet = fuzz(tmp_path / "quiet", first, *quick, *KNOWN, cases=300, seed=2)
    assert quiet.status == 0, quiet.text
    loud = fuzz(tmp_path / "loud", second, *quick, *KNOWN, cases=300, seed=2)
    assert loud.status == 1, loud.text


def test_accept_warns_only_where_loose_conditions_lack_the_cases_of_check(tmp_path):
    ran = check(tmp_path / "run", hiding("two_results"), *XOR)
    assert ran.record.findings[0].is_loose and "warning" not in accept(ran)
    (tmp_path / "known.json").unlink()
    evidence = json.loads((ran.out / "evidence.json").read_text())
    evidence["runs"][0]["checked"] = {}
    (ran.out / "evidence.json").write_text(json.dumps(evidence))
    assert "do not separate failing from passing cases" in accept(ran)


def test_what_passed_in_check_must_pass_and_can_be_given_up(tmp_path):
    accept(check(tmp_path / "run", hiding("two_results"), *XOR))
    document = json.loads((tmp_path / "known.json").read_text())
    document["known"][0]["reproducer"] = ""
    (tmp_path / "known.json").write_text(json.dumps({**document, "witnesses": []}))
    ran = check(tmp_path / "run", hiding("computes_or"), *XOR, *KNOWN)
    assert ran.status == 1 and "unlike in the baseline" in ran.text, ran.text
    accept(ran)
    assert check(tmp_path / "run", hiding("computes_or"), *XOR, *KNOWN).status == 0


def test_stale_evidence_is_named_and_the_witnesses_still_guard(tmp_path):
    accept(check(tmp_path / "run", hiding("two_results"), *XOR))
    path = tmp_path / "known.json"
    path.write_text(re.sub(r'"[\da-f]{8}:', '"00000000:', path.read_text()))
    ran = check(tmp_path / "run", hiding("computes_or"), *XOR, *KNOWN)
    assert ran.status == 1 and "stale evidence" in ran.text, ran.text


@pytest.mark.parametrize(
    ("first", "second", "verdict", "symptom"),
    [
        ("two_results", "computes_or", "mismatch", "returns wrong values"),
        ("aborts_rarely", "aborts_and_segfaults", "crash", "crashes"),
    ],
)
def test_format_1_takes_evidence_from_its_reproducer(tmp_path, first, second, verdict, symptom):
    accept(check(tmp_path / "run", hiding(first), *XOR))
    entry = json.loads((tmp_path / "known.json").read_text())["known"][0]
    entry["when"] = [{"symptom": symptom, "needs": {}, "where": {}}]
    (tmp_path / "known.json").write_text(json.dumps({"format": 1, "known": [entry]}))
    assert entry["verdict"] == verdict
    assert check(tmp_path / "run", hiding(first), *XOR, *KNOWN).status == 0
    assert check(tmp_path / "run", hiding(second), *XOR, *KNOWN).status == 1


ENTRY = """{"format": 1, "known": [
  {"id": "x", "op": "Pad", "verdict": "mismatch", "when": [
    {"symptom": "returns wrong values",
     "needs": {"a negative pad": "structural"},
     "where": {"type": ["float32"]}}]}]}
"""


@pytest.mark.parametrize(
    ("right", "wrong", "line"),
    [
        ("type", "types", 5),
        ("float32", "flaot32", 5),
        ("a negative pad", "a negative pads", 4),
        ("needs", "need", 4),
        ("Pad", "pad", 2),
        ("mismatch", "missmatch", 2),
    ],
)
def test_a_misspelt_name_is_an_error(tmp_path, right, wrong, line):
    (tmp_path / "known.json").write_text(ENTRY.replace(f'"{right}"', f'"{wrong}"'))
    ran = check(tmp_path / "run", faulty("correct"), *XOR, *KNOWN)
    assert ran.status == 2 and re.search(f"line {line}: .*'{wrong}'.*'{right}'", ran.text), ran.text


def test_three_errors_are_three_findings(tmp_path):
    ran = check(tmp_path / "run", hiding("three_errors"), *XOR, "--shrink-time", 2)
    assert ran.verdicts == ["refused"] * 3, ran.text


def test_three_faults_in_sampling_are_three_findings(tmp_path):
    selection = ("--op", "GridSample", "--opset", 20, "--type", "float32")
    ran = fuzz(tmp_path / "run", hiding("three_sampling_faults"), *selection, cases=1000)
    places = [
        (cause.where.get("mode"), cause.where.get("padding_mode"))
        for cause in (each.causes[0] for each in ran.record.findings)
    ]
    assert len(places) == 3, ran.text
    assert {mode for mode, padding in places if not padding} == {("nearest",), ("cubic",)}, ran.text
    assert ("reflection",) in [padding for _, padding in places], ran.text


def test_a_fault_with_many_ways_to_it_stays_known(tmp_path):
    selection = ("--op", "GridSample", "--type", "float32,float64", "--mode", "linear")
    accept(fuzz(tmp_path / "run", hiding("many_ways"), *selection, cases=600))
    for seed in (2, 3):
        ran = fuzz(tmp_path / "out", hiding("many_ways"), *selection, *KNOWN, cases=1000, seed=seed)
        assert ran.status == 0, ran.text

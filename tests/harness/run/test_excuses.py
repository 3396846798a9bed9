"""A wrong result is never green, whatever else it looks like."""

import faulthandler
import json
import os
import signal
from collections import Counter
from random import Random
from xml.etree import ElementTree

import numpy as np
import pytest

from harness.errors import UsageError
from harness.run.jobs import run_jobs
from harness.triage.diagnose import needs_optimiser
from harness.triage.reproduce import repeat
from harness.triage.witnesses import cover
from reference import Case
from reports import run_directory
from reports.render import support, titles
from tests.backends import independent
from tests.simulated import runner_of
from tests.support import BACKENDS, WRAP, XOR, check, faulty, fuzz, parity, run_in, save_case

pytestmark = pytest.mark.thorough

PAD = ("--op", "Pad", "--opset", 21, "--type", "float32")
INTEGERS = ("--op", "BitwiseXor", "--opset", 18, "--type", "int8,int32")
QUICK = ("--shrink-time", 0.5)


def excused(name):
    return f"{BACKENDS / 'excused.py'}:{name}"


def compare(out, old, new, *arguments):
    return parity(out, "compare", "--target", old, "--target", new, "-j", 1, *QUICK, *arguments)


def changes(ran):
    return {each["change"] for each in ran.summary["faults"]}


def junit_tags(ran):
    return {each.tag for each in ElementTree.parse(ran.out / "junit.xml").iter()}


def test_a_wrong_result_that_only_a_timing_run_gave(tmp_path):
    ran = check(tmp_path / "out", excused("slow_and_then_wrong"), *XOR, *QUICK, "--timeout", 0.25)
    assert (ran.status, set(ran.verdicts)) == (1, {"mismatch"}), ran.text


def test_cases_that_were_too_slow_leave_a_check_incomplete(tmp_path):
    ran = check(tmp_path / "out", excused("slow"), *XOR, "--timeout", 0.25)
    assert (ran.status, ran.verdicts) == (2, []) and "raise --timeout" in ran.text, ran.text
    assert "error" in junit_tags(ran)


def test_one_call_that_never_returns_is_no_slowness(tmp_path):
    ran = check(tmp_path / "out", excused("hangs_once"), *XOR, *QUICK, "--timeout", 1)
    assert (ran.status, ran.verdicts) == (1, ["timeout"]) and "too slow" not in ran.text, ran.text


@pytest.mark.parametrize(
    ("old", "new", "status"),
    [
        ("int8_falls_back", "int8_is_wrong", 1),
        ("int8_is_refused", "int8_is_wrong", 1),
        ("int8_falls_back", "int8_is_refused", 1),
        ("int8_is_wrong", "int8_is_refused", 0),
    ],
)
def test_a_case_that_got_worse_is_a_regression(tmp_path, old, new, status):
    ran = compare(tmp_path / "out", excused(old), excused(new), *INTEGERS)
    assert (ran.status, "introduced" in changes(ran)) == (status, bool(status)), ran.text
    assert parity(tmp_path / "again", "report", ran.out).status == status


def test_a_new_race_that_is_rarely_wrong_is_a_regression(tmp_path):
    selection = ("--op", "BitwiseNot", "--opset", 18, "--cases", 6000, "--seed", 1)
    ran = compare(tmp_path / "out", faulty("correct"), excused("rare_race"), *selection)
    assert (ran.status, changes(ran)) == (1, {"introduced"}), ran.text


def test_a_fault_is_unchanged_at_an_opset_that_the_old_build_lacks(tmp_path):
    builds = excused("wraps_wrongly_up_to_23"), faulty("wrap_before_crop")
    selection = ("--op", "Pad", "--type", "float32", "--mode", "wrap", "--opset", "23-24")
    # The seed is one that meets the fault at opset 24 first.
    ran = compare(tmp_path / "out", *builds, *selection, "--cases", 600, "--seed", 2)
    assert 24 in {each.case.opset for each in ran.record.findings}
    assert ran.status == 0, ran.text
    assert all(each["fates"] == ["fails"] * 2 for each in ran.summary["faults"]), ran.text


@pytest.mark.parametrize(("op", "subject"), [("Add", "Slice"), ("Cast", "Slice"), ("Conv", "Pad")])
def test_a_wrong_neighbour_is_reported_under_its_own_operator(tmp_path, op, subject):
    target, selection = excused(f"wrong_{op.lower()}"), ("--op", subject, "--graphs", *PAD[2:])
    ran = fuzz(tmp_path / "out", target, *selection, cases=1000)
    assert (ran.status, {each.op for each in ran.record.findings}) == (1, {op}), ran.text
    assert [node.op_type for node in ran.record.findings[0].stored.model.graph.node] == [op]
    assert run_in(tmp_path, "replay", ran.out, "--target", target).status == 1
    assert run_in(tmp_path, "accept", ran.out, "--baseline", "known.json").status == 0
    again = fuzz(tmp_path / "again", target, *selection, "--baseline", "known.json", cases=600)
    assert again.status == 0, again.text


@pytest.mark.parametrize(
    ("name", "flag"), [("xor_of_anything", "--strict"), ("int8_falls_back", "--require-device")]
)
def test_a_finding_is_replayed_under_the_flag_that_made_it_one(tmp_path, name, flag):
    ran = check(tmp_path / "out", faulty(name), *XOR[:4], "--type", "int8,int32,bool", flag)
    again = run_in(tmp_path, "replay", ran.out, "--target", faulty(name))
    assert (ran.status, again.status, ": fixed" in again.text) == (1, 1, False), again.text


def test_every_report_says_that_a_stored_output_is_wrong(tmp_path):
    case = Case("Pad", 19, (np.arange(3), np.array([1, 0])))
    save_case(tmp_path / "case", case, np.ones(4, np.int64))
    ran = parity(tmp_path / "out", "replay", "case", "--target", faulty("correct"))
    assert ran.status == 1 and "failure" in junit_tags(ran)
    for text in (ran.text, *((ran.out / n).read_text() for n in ("summary.md", "index.html"))):
        assert "1 stored output disagrees with the reference" in text
        assert "No new finding" not in text
    assert parity(tmp_path / "again", "report", ran.out).status == 1


def test_a_fault_that_reaches_into_ordinary_values_is_wrong_everywhere(tmp_path):
    target = excused("zeroes_small_values")
    ran = check(tmp_path / "out", target, *PAD, "--fail-on", "crash")
    assert (ran.status, ran.record.findings[0].severity) == (1, "wrong"), ran.text
    again = parity(tmp_path / "again", "replay", ran.out, "--target", target)
    levels = {each.id: each.severity for each in ran.record.findings}
    assert {each.id: each.severity for each in again.record.findings} == levels


def test_a_findings_case_and_files_have_the_level_of_its_worst_case(tmp_path):
    target = excused("zeroes_small_values")
    ran = fuzz(tmp_path / "out", target, *PAD, *QUICK, seed=3)
    again = parity(tmp_path / "again", "replay", ran.out, "--target", target)
    assert ran.record.findings[0].severity == "wrong"
    for finding in ran.record.findings:
        issue = (ran.out / finding.path / "issue.md").read_text()
        assert f"**Severity:** {finding.severity} " in issue
        assert [f.severity for f in again.record.findings if f.id == finding.id] == [
            finding.severity
        ]


def test_a_finding_below_the_gate_is_no_failure_in_junit(tmp_path):
    ran = check(tmp_path / "out", faulty("loses_the_sign_of_zero"), *WRAP, "--fail-on", "crash")
    assert (ran.status, "failure" in junit_tags(ran)) == (0, False), ran.text


@pytest.mark.parametrize("rank", [3, 6])
def test_packs_leave_each_rank_a_lone_node(tmp_path, rank):
    target = excused(f"wrong_alone_at_rank_{rank}")
    ran = check(tmp_path / "out", target, *PAD, *QUICK, "--pack", 48)
    assert ran.status == 1 and ran.record.tally.counts["packed"], ran.text


def statuses(ran, op):
    found = support.standings(ran.record).items()
    return {cell[1:3]: standing.status for cell, standing in found if cell.op == op}


def test_the_matrix_is_not_green_where_a_finding_reproduces(tmp_path):
    pytest.importorskip("onnxruntime")
    ran = check(tmp_path / "out", "ort-cpu", "--op", "Div", "--type", "int32,int16")
    found = statuses(ran, "Div")
    assert ran.verdicts == ["crash"] and found[21, "int16"] == "pass", ran.text
    assert "pass" not in [found[opset, "int32"] for opset in range(18, 26)]


def test_a_type_that_runs_with_other_index_types_is_implemented(tmp_path):
    pytest.importorskip("onnxruntime")
    ran = check(tmp_path / "out", "ort-cpu", "--op", "OneHot", "--type", "int32,int16,float32")
    found = statuses(ran, "OneHot")
    assert {found[opset, "int32"] for opset in range(18, 26)} == {"partial"}, ran.text
    assert found[21, "int16"] == "unsupported"


def test_a_skipped_case_is_not_counted_as_a_crash(tmp_path):
    selection = ("--op", "Pad", "--opset", 19, "--mode", "wrap", "--type", "float32,int32")
    ran = check(tmp_path / "out", faulty("segfaults"), *selection)
    assert ran.record.tally.counts["skipped"]
    assert sum(each.failing for each in ran.record.findings) == ran.summary["verdicts"]["crash"]


def test_an_output_that_is_left_unwritten_is_no_race(tmp_path):
    selection = ("--op", "Transpose", "--opset", 21)
    ran = check(tmp_path / "out", excused("leaves_a_tile_unwritten"), *selection)
    assert ran.status == 1 and not any(each.is_flaky for each in ran.record.findings), ran.text
    assert "elements" in titles.title(ran.record.findings[0].causes)


def accepted(ran):
    assert run_in(ran.out.parent, "accept", ran.out, "--baseline", "known.json").status == 0
    return "--baseline", "known.json"


def test_a_search_that_time_ends_keeps_witnesses_of_every_operator(tmp_path):
    groups = [f"--op={each}" for each in ("movement", "indexing", "integer", "order")]
    words = ("fuzz", "--target", faulty("correct"), *groups, "--time", 25, "-j", 1)
    ran = parity(tmp_path / "out", *words)
    kept = {json.loads(each)[0] for each in ran.record.evidence.witnesses}
    # However slow the machine is, a search starts with the plainest case of each operator.
    selected = set(ran.record.runs[0].selection.operators)
    assert kept >= selected >= set(ran.record.tally.on_device), ran.text
    assert len(ran.record.evidence.witnesses) > len(selected)


def test_an_entry_that_separates_nothing_gets_the_evidence_that_it_needs(tmp_path):
    selection = ("--op", "BitwiseXor", "--opset", 18, *QUICK)
    known = accepted(fuzz(tmp_path / "first", excused("three_is_wrong"), *selection, cases=600))
    for command in (check, fuzz):
        both = command(
            tmp_path / command.__name__, excused("also_one_element_uint64"), *selection, *known
        )
        assert both.status == 1, both.text
    same = fuzz(tmp_path / "same", excused("three_is_wrong"), *selection, *known, seed=2)
    assert same.status == 0, same.text


@pytest.mark.parametrize("how", ["replayed", "killed"])
def test_a_run_without_witnesses_is_accepted_for_its_own_cases_only(tmp_path, how):
    first, second = (f"{BACKENDS / 'hiding.py'}:{n}" for n in ("two_results", "computes_or"))
    ran = fuzz(tmp_path / "first", first, *XOR, *QUICK, cases=600)
    if how == "replayed":
        ran = parity(tmp_path / "again", "replay", ran.out, "--target", first)
    else:
        (ran.out / "evidence.json").unlink()
    known = accepted(ran)
    same = parity(tmp_path / "same", "replay", tmp_path / "first", "--target", first, *known)
    assert len(same.record.known) == len(run_directory.read(tmp_path / "first").findings)
    both = check(tmp_path / "both", second, *XOR, *QUICK, *known)
    assert both.status == 1, both.text


def test_the_cover_of_many_witnesses_looks_at_each_only_a_few_times():
    looks = Counter()

    class Keys(frozenset):
        def __sub__(self, other):
            looks[self] += 1
            return Keys(super().__sub__(other))

    candidates = {str(number): Keys({number, "shared"}) for number in range(300)}
    assert sorted(cover(candidates)) == sorted(candidates) and max(looks.values()) <= 3


def test_a_fault_in_reflection_stays_known_in_every_mode(tmp_path):
    target, selection = excused("reflects_once"), ("--op", "GridSample", "--type", "float32")
    known = accepted(fuzz(tmp_path / "first", target, *selection, cases=200))
    again = fuzz(tmp_path / "again", target, *selection, *known, cases=1500, seed=2)
    assert again.status == 0, again.text


@pytest.mark.parametrize("graphs", [(), ("--graphs",)])
def test_a_target_with_a_race_passes_its_own_baseline(tmp_path, graphs):
    target, selection = excused("frequent_race"), (*PAD, *QUICK, *graphs)
    known = accepted(check(tmp_path / "first", target, *selection))
    again = check(tmp_path / "again", target, *selection, *known)
    assert again.status == 0, again.text


@pytest.mark.parametrize(("needs_it", "claim"), [(False, False), (True, True)])
def test_a_rare_race_goes_away_with_optimisation_off_only_if_it_does(needs_it, claim):
    luck = Random(0)

    def backend(model, feeds, call):
        (output,) = independent.run(model, feeds)
        is_unlucky = luck.random() < 0.04 and (call.request.optimise or not needs_it)
        return [~output if is_unlucky else output]

    runner = runner_of(backend, description={"optimization": "all"}, op=["BitwiseNot"])
    for _ in range(10):
        runs = repeat(runner.examiner, Case("BitwiseNot", 18, (np.arange(3),)), times=300)
        assert needs_optimiser(runner.examiner, runs.shown, runs.rate) is claim


def test_a_job_that_dies_names_its_signal():
    def start(options, emit):
        faulthandler.disable()
        os.kill(os.getpid(), signal.SIGSEGV)

    with pytest.raises(UsageError, match="SIGSEGV") as death:
        run_jobs(None, None, 1, None, start)
    assert "memory" not in str(death.value)

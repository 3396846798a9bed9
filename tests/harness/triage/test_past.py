"""Faults that show only after earlier runs, and others that no output shows."""

import sys

import numpy as np
import pytest

from harness.api import assert_conforms
from reference import Case
from reference.cells import data_elements
from tests.backends import independent
from tests.support import BACKENDS, XOR, check, execute, fuzz, run_in, save_case

pytestmark = pytest.mark.thorough

PAD = ("--op", "Pad", "--opset", 19, "--type", "float32")


def stateful(name):
    return f"{BACKENDS / 'stateful.py'}:{name}"


@pytest.mark.parametrize(
    ("name", "earlier"),
    [
        pytest.param("KeepsFirstShape", "test_data_set_1", marks=pytest.mark.slow),
        pytest.param("KeepsFirstPads", "test_data_set_1", marks=pytest.mark.slow),
        pytest.param("RepeatsFirstOutput", "test_data_set_1", marks=pytest.mark.slow),
        ("cache_ignores_mode", "earlier_0/model.onnx"),
    ],
)
def test_the_finding_holds_the_sequence_and_every_export_runs_it(tmp_path, name, earlier):
    ran = check(tmp_path / "out", stateful(name), *PAD, "--mode", "edge,wrap", "--shrink-time", 2)
    assert ran.status == 1 and not any(each["flaky"] for each in ran.summary["findings"]), ran.text
    # A fault of every loaded model also gives Pad's neighbours a finding each.
    (finding,) = (each for each in ran.record.findings if each.op == "Pad")
    assert not finding.case.is_graph
    folder = ran.out / finding.path
    assert (folder / earlier).exists() and len(finding.past) == 1, ran.text
    assert (
        data_elements(finding.case) <= 16 and "Ort::Session" in (folder / "optester.cc").read_text()
    )

    for target, status, words in [(name, 1, "still failing"), ("Mended", 0, "fixed")]:
        again = run_in(tmp_path, "replay", folder, "--target", stateful(target))
        assert (again.status, f": {words}" in again.text) == (status, True), again.text
        script = (folder / "repro.py").read_text().replace(f".py:{name}", f".py:{target}")
        assert execute([sys.executable, "-c", script], tmp_path).status == status


def test_a_hang_that_needs_a_past_is_not_taken_for_slowness(tmp_path):
    target = stateful("HangsOnAnotherShape")
    ran = check(tmp_path / "out", target, *XOR, "--timeout", 0.3, "--shrink-time", 1)
    assert (ran.status, ran.verdicts) == (1, ["timeout"]), ran.text
    (finding,) = ran.record.findings
    assert len(finding.past) == 1 and "no answer within 0.3 s" in finding.message
    assert ran.summary["verdicts"]["timeout"] == 1


@pytest.mark.slow
def test_a_search_finds_it_and_a_baseline_knows_it(tmp_path):
    quick = (*PAD, "--mode", "edge", "--shrink-time", 1)
    assert fuzz(tmp_path / "out", stateful("KeepsFirstPads"), *quick, cases=200).status == 1
    run_in(tmp_path, "accept", "out", "--baseline", "known.json")
    for name, known, fixed in [("KeepsFirstPads", 1, 0), ("Mended", 0, 1)]:
        ran = fuzz(
            tmp_path / "out", stateful(name), *quick, "--baseline", "known.json", cases=60, seed=2
        )
        assert (ran.status, len(ran.record.known), len(ran.record.fixed)) == (0, known, fixed), (
            ran.text
        )


def test_a_folders_data_sets_run_on_one_loaded_model(tmp_path):
    for number, pads in enumerate([[1, 0], [0, 1]]):
        one = save_case(tmp_path / f"{number}", Case("Pad", 19, (np.ones(2), np.array(pads))))
        if number:
            (one / "test_data_set_0").rename(tmp_path / "0" / "test_data_set_1")
    ran = run_in(tmp_path, "replay", "0", "--target", stateful("KeepsFirstPads"))
    assert ran.status == 1 and "test_data_set_1: mismatch" in ran.text, ran.text


def test_audit_runs_a_loaded_model_with_other_shapes(tmp_path):
    case = Case("Pad", 19, (np.ones(2), np.array([1, 0])), {}, ("feed", "initializer"), True)
    model = save_case(tmp_path / "case", case) / "model.onnx"
    ran = run_in(tmp_path, "audit", model, "--target", stateful("KeepsFirstShape"))
    assert ran.status == 1 and "(Pad): wrong" in ran.text, ran.text


def test_a_target_that_overwrites_its_input_fails(tmp_path):
    ran = check(tmp_path / "out", stateful("overwrites_input"), *XOR)
    assert ran.status == 1 and "changed its input" in ran.text, ran.text
    script = ran.out / ran.record.findings[0].path / "repro.py"
    assert "changed its input" in execute([sys.executable, script], tmp_path).text

    def backend(model, feeds):
        outputs = independent.run(model, feeds)
        feeds["A"][...] = 0
        return outputs

    with pytest.raises(AssertionError, match="changed its input"):
        assert_conforms(Case("BitwiseXor", 18, (np.arange(3), np.arange(3))), backend)


def test_a_wrong_answer_to_a_probe_is_judged(tmp_path):
    selection = ("--op", "BitwiseXor", "--opset", 25, "--type", "int32")
    assert "mismatch" in check(tmp_path / "out", stateful("wrong_below_25"), *selection).verdicts

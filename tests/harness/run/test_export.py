"""`export`, a runner, and `judge`."""

import os
import shutil

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from tests.support import ROOT, XOR, execute, parity, run_in

pytestmark = pytest.mark.thorough


def loaded(path):
    return numpy_helper.to_array(onnx.load_tensor(path))


def answer(folder, spoil=lambda right: right):
    """As a runner that is right, but for what `spoil` does to each output."""
    for each in folder.glob("**/test_data_set_*"):
        if (each / "output_0.pb").exists():
            output = numpy_helper.from_array(np.asarray(spoil(loaded(each / "output_0.pb"))))
            onnx.save_tensor(output, each / "actual_0.pb")
        else:
            (each / "error.txt").write_text("invalid shapes")


def wrong_from_rank_3(right):
    return ~right if right.ndim >= 3 else right


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    home = tmp_path_factory.mktemp("exported")
    assert run_in(home, "export", *XOR, "--out", "cases").status == 0
    answer(home / "cases")
    return home / "cases"


@pytest.fixture
def cases(exported, tmp_path):
    return shutil.copytree(exported, tmp_path / "cases")


def judged(cases, *flags):
    return parity(cases.parent / "out", "judge", cases, *flags)


def an_output(cases):
    return next(each for each in sorted(cases.glob("*/*/actual_0.pb")) if loaded(each).size > 1)


def test_right_answers_pass(cases):
    ran = judged(cases)
    assert ran.status == 0 and ran.summary["verdicts"]["pass"] > 100, ran.text


def as_error(text):
    return lambda path: path.rename(path.with_name("error.txt")).write_bytes(text)


def saving(change):
    return lambda path: onnx.save_tensor(numpy_helper.from_array(change(loaded(path))), path)


DAMAGE = {
    "missing": (os.remove, 2, "1 case had no answer"),
    "truncated": (lambda p: p.write_bytes(p.read_bytes()[:-3]), 2, "a whole TensorProto"),
    "empty": (lambda p: p.write_bytes(b""), 2, "is damaged"),
    "text": (lambda p: p.write_text("[1, 2, 3]"), 2, "a whole TensorProto"),
    "misnumbered": (lambda p: p.rename(p.with_name("actual_1.pb")), 2, "actual_0.pb"),
    "both": (lambda p: p.with_name("error.txt").write_text("old"), 2, "has both"),
    "no data set": (lambda p: shutil.rmtree(p.parent), 2, "bring back the whole folder"),
    "no model": (lambda p: shutil.rmtree(p.parent.parent), 2, "bring back the whole folder"),
    "no manifest": (lambda p: os.remove(p.parents[2] / "export.json"), 2, "no export.json"),
    "another type": (saving(lambda x: x.astype(np.int64)), 1, "the wrong type"),
    "another shape": (saving(lambda x: x[None]), 1, "the wrong shape"),
    "one too many": (lambda p: shutil.copy(p, p.with_name("actual_1.pb")), 1, "mismatch"),
    "refused": (as_error(b"bad \xff input"), 1, "refuses a valid case"),
    "crash": (as_error(b"\xef\xbb\xbfCrash: signal 11\r\n"), 1, "crash: "),
    "gap": (as_error(b"NOT_IMPLEMENTED"), 0, "1 unsupported"),
}


@pytest.mark.parametrize(("damage", "status", "said"), DAMAGE.values(), ids=DAMAGE)
def test_a_bad_answer_gives_a_verdict_or_a_message(cases, damage, status, said):
    damage(an_output(cases))
    ran = judged(cases)
    assert ran.status == status and said in ran.text and "Traceback" not in ran.text, ran.text


def test_the_expected_files_are_not_trusted(cases):
    path = an_output(cases)
    saving(np.invert)(path)
    shutil.copy(path, path.with_name("output_0.pb"))
    assert judged(cases).status == 1


def test_a_runner_that_implements_nothing_does_not_pass(cases):
    for path in list(cases.glob("*/*/actual_0.pb")):
        as_error(b"not implemented")(path)
    assert judged(cases).status == 2


def test_one_fault_is_one_finding_that_can_be_tried_alone(cases):
    answer(cases, wrong_from_rank_3)
    (finding,) = (ran := judged(cases)).record.findings
    assert finding.failing > 10 and finding.answer.output.size <= 2, ran.text
    assert {1, 2}.isdisjoint(finding.causes[0].where["rank"])
    folder = ran.out / finding.path
    answer(folder)
    assert run_in(cases.parent, "judge", folder, "--out", "alone").status == 0


def test_a_baseline_covers_no_case_that_passed(cases):
    answer(cases, wrong_from_rank_3)
    assert judged(cases).status == 1
    assert run_in(cases.parent, "accept", "out", "--baseline", "known.json").status == 0
    assert judged(cases, "--baseline", "known.json").status == 0
    answer(cases, np.invert)
    assert judged(cases, "--baseline", "known.json").status == 1


def test_a_baseline_of_other_cases_lets_no_failure_pass(cases):
    answer(cases, wrong_from_rank_3)
    assert judged(cases).status == 1
    assert run_in(cases.parent, "accept", "out", "--baseline", "known.json").status == 0
    assert run_in(cases.parent, "export", *XOR, "--cases", 100, "--out", "other").status == 0
    answer(other := cases.parent / "other", wrong_from_rank_3)
    ran = judged(other, "--baseline", "known.json")
    assert ran.status == 2 and "accepted from other cases" in ran.text, ran.text
    assert run_in(cases.parent, "accept", "out", "--baseline", "known.json").status == 0
    assert judged(other, "--baseline", "known.json").status == 0


def test_a_baseline_knows_a_cell_in_which_every_case_failed(cases):
    answer(cases)
    for each in cases.glob("*/*/actual_0.pb"):
        each.rename(each.with_name("error.txt")).write_text("no")
    assert judged(cases).status == 1
    assert run_in(cases.parent, "accept", "out", "--baseline", "known.json").status == 0
    ran = judged(cases, "--baseline", "known.json")
    assert "accepted from other cases" not in ran.text and not ran.record.new, ran.text


def test_export_overwrites_nothing(cases):
    ran = run_in(cases.parent, "export", *XOR, "--out", "cases")
    assert ran.status == 2 and "is not empty" in ran.text


def test_the_runner_for_node(tmp_path):
    runner = ROOT / "examples" / "onnxruntime_web"
    if not (runner / "node_modules").exists():
        pytest.skip("run `npm install` in examples/onnxruntime_web")
    selection = ("--op", "BitwiseXor", "--cases", 200, "--seed", 1)
    assert run_in(tmp_path, "export", *selection, "--out", "cases").status == 0
    assert execute(["node", runner / "run.mjs", "cases"], tmp_path).status == 0
    ran = judged(tmp_path / "cases")
    assert ran.status == 0 and ran.summary["verdicts"]["pass"] > 100, ran.text

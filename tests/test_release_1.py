"""What commit 9cdb36b wrote still opens, and what it documented still works.

data/format-1.zip holds that commit's output: `run`, `corpus` and `known.json` from a search of
`faulty:wrap_and_div`, `ort-run` from ONNX Runtime 1.32, and the `ort-cpu.json` that it shipped.
"""

import json
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings

import gpu_impl
import strategies
from harness.api import assert_conforms, judge
from harness.cli.options import read_baseline
from reference import Answer, Case, CaseError, evaluate, from_model, to_model
from reports import run_directory
from tests.backends import independent
from tests.support import ROOT, faulty, fuzz, parity, run_in

SELECTION = ("--op", "Pad,BitwiseXor", "--type", "int32", "--opset", 19)


@pytest.fixture
def old(tmp_path):
    zipfile.ZipFile(ROOT / "tests" / "data" / "format-1.zip").extractall(tmp_path)
    return tmp_path


def has_all_of(later, stored):
    """A later release may add keys to the document, and to what it says of the target."""
    target = {key: later["target"][key] for key in stored["target"]}
    return stored.items() <= {**later, "target": target}.items()


def test_runs_open_whole(old):
    ran = parity(old / "merged", "report", "run", "ort-run")
    before = [json.loads((old / name / "summary.json").read_text()) for name in ("run", "ort-run")]
    assert ran.status == 1 and ran.summary["cases"] == sum(each["cases"] for each in before)
    for stored, again in zip(before, ran.summary["runs"], strict=True):
        assert has_all_of(again, stored["runs"][0])
    paths = sorted(old.glob("*run/findings/*"))
    assert len(paths) == len(ran.verdicts) == 12
    for path in paths:
        copy = ran.out / "findings" / path.name
        stored, again = (json.loads((each / "finding.json").read_text()) for each in (path, copy))
        for line in (each for each in stored["when"] if each["symptom"].startswith("raises ")):
            message = line["symptom"].removeprefix("raises ").replace(":", "", 1)
            line |= {"symptom": "refuses a valid case", "message": message}
        assert has_all_of(again, {**stored, "format": 4})
        for file in [path / "model.onnx", *path.rglob("*.pb")]:
            assert (copy / file.relative_to(path)).read_bytes() == file.read_bytes()


def test_a_corpus_replays(old):
    for name, status, word in [("wrap_and_div", 1, ": still failing"), ("correct", 0, ": fixed")]:
        ran = run_in(old, "replay", "corpus", "--target", faulty(name))
        assert (ran.status, ran.text.count(word)) == (status, 2), ran.text
    ran = fuzz(old / "out", faulty("wrap_and_div"), "--corpus", "corpus", cases=2)
    assert ran.verdicts == ["mismatch", "mismatch"]


def test_a_baseline_still_knows_its_faults_and_no_others(old):
    known = ("--baseline", "known.json")
    ran = fuzz(old / "out", faulty("wrap_before_crop"), *SELECTION, *known, cases=800, seed=4)
    assert (ran.status, len(ran.record.known), len(ran.record.fixed)) == (0, 1, 1), ran.text
    assert fuzz(old / "out", faulty("two_faults"), *SELECTION, *known, cases=300).status == 1
    shipped = read_baseline(old / "ort-cpu.json")
    assert len(shipped.entries) == 10 and all(each.case() for each in shipped.entries)


def test_an_operator_of_a_later_release_is_kept(old):
    for path in [*old.glob("run/**/*.json"), *old.glob("corpus/*/*.json"), old / "known.json"]:
        path.write_text(path.read_text().replace("BitwiseXor", "Frobnicate"))
    ran = parity(old / "merged", "report", "run")
    assert ran.status == 1 and "does not know Frobnicate" in ran.text, ran.text
    (later,) = (each for each in run_directory.read(ran.out).findings if each.op == "Frobnicate")
    assert (ran.out / later.path / "repro.py").exists()
    assert "not run" in run_in(old, "replay", "run", "--target", faulty("correct")).text

    arguments = ("--op", "Pad", "--baseline", "known.json", "--corpus", "corpus")
    assert fuzz(old / "out", faulty("correct"), *arguments, cases=20).status == 0
    assert run_in(old, "accept", "out", "--baseline", "known.json").status == 0
    kept = read_baseline(old / "known.json")
    assert "Frobnicate" in {each.causes[0].op for each in kept.entries}
    assert "Frobnicate" in {cell.op for cell in kept.supported}


def test_the_reference_and_the_judge():
    case = Case("Pad", 19, (np.array([1, 2, 3, 4]), np.array([-1, 2])), {"mode": "wrap"})
    answer = evaluate(case)
    assert isinstance(answer, Answer) and "crop first" in answer.reason and not case.is_graph
    assert (answer.kind, answer.output.tolist()) == ("defined", [2, 3, 4, 2, 3])
    assert judge(case, np.array([2, 3, 4, 1, 2])) == "mismatch"
    assert judge(case, answer.output, exact=True) == "pass"
    assert from_model(*to_model(case)).attributes == {"mode": "wrap"}
    omitted = Case(op="Pad", opset=18, inputs=(np.ones(1), np.array([-2, 0]), None, np.array([0])))
    assert evaluate(omitted).output is None
    with pytest.raises(CaseError):
        evaluate(Case("Det", 19, (np.ones((1, 1)),)))
    with pytest.raises(AssertionError, match="mismatch"):
        assert_conforms(case, lambda model, feeds: [feeds["data"]], exact=True)


def test_the_strategy():
    seen = set()

    @settings(deadline=None, derandomize=True, database=None, max_examples=60)
    @given(strategies.cases(), strategies.cases("Pad", opsets=[19], types=["int8"], modes=["wrap"]))
    def run(case, pad):
        seen.add(case.op)
        assert len(to_model(case)[0].graph.output) == 1
        assert assert_conforms(pad, independent.run) in ("pass", "unspecified", "accepted-invalid")

    run()
    assert seen == {"Pad", "GridSample", "BitwiseXor"}


def test_the_kernels_are_there():
    """tests/kernels/test_cupy_api.py calls them, where there is a GPU."""
    assert gpu_impl.MAX_RANK == 8
    assert all(map(callable, (gpu_impl.pad, gpu_impl.grid_sample, gpu_impl.bitwise_xor)))

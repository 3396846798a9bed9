"""Many cases in one model: the same verdicts, and no fault lost."""

from contextlib import closing

import numpy as np
import onnx
import pytest

from harness.target.supervisor import Supervisor
from harness.target.targets import make_target
from harness.verdict.examiner import runs_of
from harness.verdict.result import Batch
from reference import Case
from reference.cells import Cell
from reference.dtypes import dtype_of, identical
from strategies import matrix
from tests.backends import independent
from tests.simulated import Dies, runner_of
from tests.support import BACKENDS, WRAP, XOR, check, faulty, run_in

PACKED = ("--pack", 16)


def test_each_member_keeps_its_own_inputs_and_results():
    batches = map(Batch, matrix.batches(Cell("Pad", 19, "int32", "edge")))
    pack = [each for each in batches if all(a.kind == "defined" for a in each.answers)]
    runs = runs_of(pack)
    assert len(pack) > 20 and len(runs) == 3
    onnx.checker.check_model(runs[0].model)
    for number, run in enumerate(runs):
        answers = [each.answers[min(number, len(each.answers) - 1)] for each in pack]
        outputs = independent.run(run.model, run.feeds)
        assert len(outputs) == len(pack)
        assert all(map(identical, outputs, (each.output for each in answers)))


def test_a_pack_passes_only_if_each_of_its_nodes_is_on_the_device():
    pytest.importorskip("onnxruntime")
    ones = np.ones(2, np.int32)
    fed = Batch([Case("BitwiseXor", 18, (ones, ones))])
    folded = Batch([Case("BitwiseXor", 18, (ones, ones), sources=("initializer",) * 2)])
    subjects = [(f"member{at}_BitwiseXor_result", "BitwiseXor") for at in range(2)]
    with closing(Supervisor(make_target("ort-cpu"))) as supervisor:
        (whole,) = supervisor.run_pack(runs_of([fed, fed]), subjects, [], 10)
        (part,) = supervisor.run_pack(runs_of([fed, folded]), subjects, [], 10)
    assert (whole.status, len(whole.outputs)) == ("output", 2)
    assert part.status == "fallback" and "member1_" in part.message
    assert "member0_" not in part.message


def test_what_python_cannot_feed_to_one_model_is_no_refusal():
    pytest.importorskip("onnxruntime")
    data = np.array(["a"], object), np.ones(1, dtype_of("bfloat16"))
    pack = [Batch([Case("Transpose", 18, (each,))]) for each in data]
    with closing(Supervisor(make_target("ort-cpu"))) as supervisor:
        (outcome,) = supervisor.run("Transpose", runs_of(pack))
    assert outcome.status == "unsupported"


def assert_alike(packed, alone):
    assert packed.record.tally.counts["packed"] and not alone.record.tally.counts["packed"]
    for name in ("verdicts", "cells", "supported", "on_device"):
        assert getattr(packed.record.tally, name) == getattr(alone.record.tally, name), name
    assert packed.record.evidence.checked == alone.record.evidence.checked
    assert (packed.status, packed.verdicts) == (alone.status, alone.verdicts)


@pytest.mark.slow
def test_a_function_is_packed_only_on_request_and_then_fares_the_same(tmp_path):
    target, selection = faulty("wrap_before_crop"), (*WRAP, "--type", "int8,int16,int32")
    packed = check(tmp_path / "a", target, *selection, *PACKED)
    alone = check(tmp_path / "b", target, *selection)
    assert_alike(packed, alone)
    assert [each.id for each in packed.record.findings] == [alone.record.findings[0].id]


@pytest.mark.thorough
def test_gaps_refusals_and_passes_of_a_real_runtime_are_the_same(tmp_path):
    pytest.importorskip("onnxruntime")
    selection = ("--op", "Pad", "--opset", 19, "--type", "int16,int32", "--shrink-time", 1)
    packed = check(tmp_path / "a", "ort-cpu", *selection)
    assert_alike(packed, check(tmp_path / "b", "ort-cpu", *selection, "--pack", 1))
    assert {"pass", "refused", "unsupported"} <= packed.record.tally.verdicts.keys()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["segfaults", "complains", "poisons_later"])
def test_a_member_that_ends_the_run_is_blamed_alone(tmp_path, name):
    (finding,) = check(tmp_path / "out", faulty(name), *WRAP, *PACKED).record.findings
    assert not finding.case.is_graph and "a negative pad" in finding.causes[0].needs


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("name", "verdict"),
    [
        ("shares_a_buffer", "mismatch"),
        pytest.param("dies_in_a_crowd", "crash", marks=pytest.mark.slow),
    ],
)
def test_a_fault_that_needs_a_pack_is_shrunk_as_one(tmp_path, name, verdict):
    target = f"{BACKENDS / 'crowded.py'}:{name}"
    ran = check(tmp_path / "out", target, *XOR, *PACKED)
    assert (ran.status, ran.verdicts) == (1, [verdict]), ran.text
    (finding,) = ran.record.findings
    assert [node.op_type for node in finding.stored.model.graph.node].count("BitwiseXor") == 3
    assert run_in(tmp_path, "replay", ran.out, "--target", target).status == 1


@pytest.mark.parametrize(
    ("error", "verdicts"),
    [
        (ValueError("member0_X"), ["refused"]),
        (ValueError("member3_X"), []),
        (ValueError("no"), ["refused"]),
        (Dies(), ["crash"]),
    ],
)
def test_a_pack_that_fails_as_a_whole_is_one_failure_unless_that_is_allowed(error, verdicts):
    def backend(model, feeds, call):
        raise error

    x, grid = np.ones((1, 1, 2, 2), np.float32), np.zeros((1, 1, 1, 2), np.float32)
    grids = (grid, grid, grid + np.nan, grid + np.inf)
    examiner = runner_of(backend).examiner
    examiner.examine_pack([Batch([Case("GridSample", 20, (x, each))]) for each in grids], 10)
    assert [each.verdict.name for each in examiner.failures.values()] == verdicts

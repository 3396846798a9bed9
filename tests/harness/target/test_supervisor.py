"""What the supervisor blames on the target, and what it does not."""

import itertools
import os
import signal
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from onnx import helper

from harness.errors import UsageError
from harness.target.supervisor import Supervisor
from harness.target.targets import make_target
from reference import Case, to_model
from reference.graph.model import StoredModel

BACKEND = """
import os, time
import numpy as np

is_poisoned = False

def run(model, feeds):
    global is_poisoned
    a, b = feeds.values()
    time.sleep(60 * (a.size == 4))
    is_poisoned |= a.size == 3
    if is_poisoned and a.size:
        raise RuntimeError("an illegal memory access")
    return [np.full_like(a, os.getpid())]
"""


def xor_of(length):
    operand = np.zeros(length, np.int32)
    return [StoredModel(*to_model(Case("BitwiseXor", 18, (operand, operand))))]


@pytest.fixture
def supervisor(tmp_path):
    (tmp_path / "backend.py").write_text(BACKEND)
    with closing(Supervisor(make_target(f"{tmp_path / 'backend.py'}:run"))) as started:
        yield started


def test_a_worker_that_dies_before_the_next_operator_has_crashed(supervisor):
    (first,) = supervisor.run("BitwiseXor", xor_of(1))
    os.kill(first.outputs[0].item(), signal.SIGKILL)
    (outcome,) = supervisor.run("Pad", xor_of(1))
    assert (outcome.status, outcome.message) == ("crash", "killed by SIGKILL")
    assert supervisor.run("Pad", xor_of(1))[0].status == "output"


def test_kernels_that_no_worker_can_build_are_no_crash(monkeypatch):
    monkeypatch.setenv("ONNX_PARITY_HOST_FLAGS", "--no-such-flag")
    refusal = pytest.raises(UsageError, match=r"(?s)cannot start.*no-such-flag")
    with closing(Supervisor(make_target("host"))) as supervisor, refusal:
        supervisor.run("BitwiseXor", xor_of(1))


def test_an_empty_case_does_not_vouch_for_a_poisoned_device(supervisor):
    statuses = [supervisor.run("BitwiseXor", xor_of(n))[0].status for n in (0, 1, 3, 1)]
    assert statuses == ["output", "output", "crash", "output"]


@pytest.mark.thorough
def test_building_a_neighbours_kernel_is_no_hang(tmp_path, monkeypatch):
    (tmp_path / "slow.sh").write_text('sleep 1.5; exec c++ "$@" -O0')
    monkeypatch.setenv("CXX", f"sh {tmp_path / 'slow.sh'}")
    monkeypatch.setenv("ONNX_PARITY_CACHE", str(tmp_path))
    (run,) = xor_of(1)
    (xor,) = run.model.graph.node
    run.model.graph.node.insert(0, helper.make_node("Div", xor.input, ["quotient"]))
    with closing(Supervisor(replace(make_target("host"), timeout=1))) as supervisor:
        assert supervisor.run("BitwiseXor", [run])[0].status == "output"


def test_steps_are_taken_while_the_target_works_and_hide_no_hang(supervisor):
    steps = itertools.count()
    with supervisor.meanwhile(steps):
        assert supervisor.run("BitwiseXor", xor_of(1))[0].status == "output"
        before = next(steps)
        assert supervisor.run("BitwiseXor", xor_of(4), seconds=0.2)[0].status == "timeout"
    during = next(steps)
    supervisor.run("BitwiseXor", xor_of(1))
    assert before + 1 < during == next(steps) - 1


def test_an_error_in_a_step_is_no_crash(supervisor, tmp_path):
    steps = map(open, [tmp_path / "absent"])
    with supervisor.meanwhile(steps), pytest.raises(UsageError, match="absent"):
        supervisor.run("BitwiseXor", xor_of(1))

"""A worker that a case has damaged is a crash, wherever that shows."""

import os
import signal
from contextlib import closing

import numpy as np
import pytest

from harness.errors import UsageError
from harness.target.supervisor import Supervisor
from harness.target.targets import make_target
from reference import Case, to_model
from reference.model import StoredModel

BACKEND = """
import os
import numpy as np

is_poisoned = False

def run(model, feeds):
    global is_poisoned
    a, b = feeds.values()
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

"""`--time` on a slow target."""

import itertools
import os
from contextlib import closing
from functools import partial

import numpy as np
import pytest

from harness import deadline
from harness.cli.flags import Flags
from harness.cli.options import parse_options
from harness.run.recorder import Heading, Recorder
from harness.run.runner import Runner
from harness.target.supervisor import Supervisor
from reference import Case
from reports import corpus, run_directory
from reports.record.status import conclude
from tests.simulated import runner_of
from tests.support import ENVIRONMENT, WRAP, command, execute, faulty

SLOW_BACKEND = """
import os, time
from tests.backends import independent
def run(model, feeds):
    time.sleep(float(os.environ["DELAY"]))
    return [each + 1 for each in independent.run(model, feeds)]
"""


def test_only_a_slow_target_keeps_time_back_for_shrinking():
    end = deadline.Deadline(lambda: 100)
    end.set(40)
    assert (end.left_to_search(0.001), end.left_to_search(2)) == (40, 30)
    assert 40 < end.left <= 45


def test_no_case_starts_after_the_deadline():
    case = Case("BitwiseXor", 18, (np.ones(1, np.int8),) * 2)
    runner = runner_of(lambda model, feeds, call: [np.zeros(1, np.int8)])
    assert runner.run([case])[0].passes
    runner.deadline.set(-10)
    with pytest.raises(deadline.OutOfTime):
        runner.run([case])


@pytest.mark.parametrize("runs", [1, 2, 3, 5, 9, 20, 40])
def test_a_failure_fails_the_run_wherever_time_runs_out(tmp_path, monkeypatch, runs):
    options = parse_options(Flags(target=faulty("wrap_before_crop"), op=["Pad"]))
    recorder = Recorder(Heading("fuzz", tmp_path / "out", corpus=tmp_path), options)
    exchange, left = Supervisor._exchange, itertools.count(runs - 1, -1)

    def counted(supervisor, *arguments):
        outcomes = exchange(supervisor, *arguments)
        if next(left) == 0:
            supervisor.deadline.set(-10)
        return outcomes

    monkeypatch.setattr(Supervisor, "_exchange", counted)
    with closing(Runner(options, partial(recorder.handle, 0))) as runner:
        runner.run([Case("Pad", 19, (np.arange(1.0, 5), np.array([2, -1])), {"mode": "wrap"})])
        runner.finish()
    assert conclude(recorder.finish(is_complete=True)).status == 1
    assert len(run_directory.read(tmp_path / "out").findings) == len(corpus.read(tmp_path)) == 1


@pytest.mark.slow
def test_the_corpus_carries_an_unshrunk_failure_to_the_next_run(tmp_path):
    (tmp_path / "slow.py").write_text(SLOW_BACKEND)

    def search(delay, *budget):
        words = command("fuzz", "--target", "slow.py:run", *WRAP, "-j", 1, "--corpus", "corpus")
        environment = {**ENVIRONMENT, "DELAY": str(delay)}
        return execute([*words, *budget], tmp_path, tmp_path / "parity-out", environment)

    hurried = search(3, "--time", "3")
    assert hurried.status == 1 and not any(each.is_shrunk for each in hurried.record.findings)
    assert os.listdir(tmp_path / "corpus")
    assert all(each.is_shrunk for each in search(0, "--cases", "1").record.findings)
    kept = [each.read_text() for each in tmp_path.glob("corpus/*/finding.json")]
    assert kept and not any("-unshrunk" in each for each in kept)

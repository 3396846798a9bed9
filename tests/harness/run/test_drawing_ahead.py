"""A search draws while the target works. How far it gets must not change what it draws."""

from contextlib import closing

import pytest

from harness.cli.flags import Flags
from harness.cli.options import parse_options
from harness.run.counting import Counting
from harness.run.runner import Runner
from harness.run.search import Budget, Search
from harness.target.process import Process
from reference.case import fingerprint


def judged(monkeypatch, work_until_reply):
    results, add = [], Counting.add

    def counted(counting, new, is_own):
        results.extend(new if is_own else ())
        add(counting, new, is_own=is_own)

    options = parse_options(Flags(target="ort-cpu", op=["Pad"], shrink_time=0))
    with monkeypatch.context() as patch, closing(Runner(options, lambda event: None)) as runner:
        patch.setattr(Process, "work_until_reply", work_until_reply)
        patch.setattr(Counting, "add", counted)
        Search(runner, [1]).run(Budget(cases=1500))
    return [fingerprint(each.case) for each in results]


@pytest.mark.thorough
def test_a_seed_gives_the_same_cases_however_quick_the_target(monkeypatch):
    pytest.importorskip("onnxruntime")
    instant = judged(monkeypatch, lambda process, steps, seconds: None)
    slow = judged(monkeypatch, lambda process, steps, seconds: list(steps))
    assert len(instant) == 1500 and instant == slow

"""Jobs that share what they learn."""

from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import groupby

import numpy as np
import pytest

from harness.board import Board
from harness.cli.flags import Flags
from harness.cli.options import parse_options
from harness.deadline import Deadline, OutOfTime
from harness.events import Found, Progress
from harness.run.jobs import Turns, share_out
from harness.run.runner import Runner
from harness.verdict.result import Batch
from reference import Case
from reports.record.symptom import WRONG_VALUES
from strategies.selection import select
from tests.support import faulty

FAILURE = ("Pad", "mismatch", WRONG_VALUES)
CROPPED = Case("Pad", 19, (np.arange(1, 5, dtype=np.float32), np.array([2, -1])), {"mode": "wrap"})


@pytest.fixture
def start(tmp_path):
    with ExitStack() as stack:

        def started(**flags):
            target = faulty("wrap_before_crop")
            options = parse_options(Flags(target=target, shrink_time=2, **flags))
            events = []
            runner = Runner(replace(options, board=tmp_path), events.append)
            return stack.enter_context(closing(runner)), events

        yield started


def found(events):
    return [each.finding for each in events if isinstance(each, Found)]


def test_a_fault_that_another_job_worked_out_is_only_counted(start):
    (first, its_events), (second, events) = start(), start()
    for runner in (first, second):
        runner.run([CROPPED])
        runner.flush()
    (finding,) = found(its_events)
    hits = [key for each in events if isinstance(each, Progress) for key in each.hits]
    assert not found(events) and hits == [(finding.causes[0].key, "Pad-opset19-float32-wrap")]


def test_a_deferred_failure_is_reported_if_the_other_job_found_nothing(start, tmp_path):
    runner, events = start()
    with Board(tmp_path, Deadline()).turn(FAILURE, wait=False) as is_ours:
        assert is_ours and runner.run([CROPPED])[0].failure == FAILURE
        assert not found(events)
    runner.finish()
    assert [each.verdict for each in found(events)] == ["mismatch"]


def test_waiting_for_a_turn_ends_with_the_run(tmp_path):
    over = Deadline()
    over.set(-10)
    with Board(tmp_path, Deadline()).turn(FAILURE, wait=True):
        with Board(tmp_path, over).turn(("Pad", "crash", ""), wait=True) as is_ours:
            assert is_ours
        with pytest.raises(OutOfTime), Board(tmp_path, over).turn(FAILURE, wait=True):
            pass


@pytest.mark.parametrize("jobs", [1, 3, 16, 5000])
def test_each_cell_goes_to_one_job(jobs):
    cells = select([]).cells
    shares = share_out(cells, jobs)
    assert all(shares) and len(shares) == min(jobs, len(cells))
    assert sorted(cell for share in shares for cell in share) == sorted(cells)


def test_a_free_job_begins_another_operator_and_then_helps_one_that_is_held_up():
    cells = select(["Pad", "Abs", "Neg"]).cells
    turns = Turns(cells)
    slow, quick = iter(turns), iter(turns)
    parts = [next(slow), *quick]
    ops = [op for op, _ in groupby(part[0].op for part in parts)]
    assert (len(ops), ops[0], list(slow)) == (4, ops[-1], [])
    assert len(parts) == len(turns)
    assert sorted(cell for part in parts for cell in part) == sorted(cells)


def test_notes_reach_the_other_jobs_once_and_in_order(tmp_path):
    boards, taken = [Board(tmp_path, Deadline()) for _ in range(2)], ([], [])
    first, second = (x.topic("words", own.append) for x, own in zip(boards, taken, strict=True))
    for words in (["a", "b" * 2**20], ["c"]):
        for word in words:
            first(word)
        second("d")
        for board in boards * 2:
            board.read()
    assert taken == (["d", "d"], ["a", "b" * 2**20, "c"])


def xors(*values):
    return [Batch([Case("BitwiseXor", 18, (np.full(3, x, np.int32),) * 2)]) for x in values]


def packed_by(runner, events, models):
    """A slow runner has already sent some of its counts, so they are read from its events."""
    for _ in runner.run_many(models):
        pass
    runner.flush()
    return sum(each.tally.counts["packed"] for each in events if isinstance(each, Progress))


@pytest.mark.parametrize("has_canary", [True, False])
def test_a_job_packs_what_another_saw_pass_alone_once_it_can_check_its_worker(start, has_canary):
    (first, its_events), (second, events) = start(pack=8), start(pack=8)
    assert packed_by(first, its_events, xors(2, 3, 4)) == 2
    if has_canary:
        second.warm_up("Pad")
    second.board.read()
    assert packed_by(second, events, xors(5, 6, 7)) == 2 + has_canary


def test_a_witness_that_another_job_has_is_not_kept_again(start):
    counts = []
    for runner, events in (start(), start()):
        runner.board.read()
        runner.run(xors(2)[0].cases)
        runner.flush()
        counts.append(sum(len(x.evidence.witnesses) for x in events if isinstance(x, Progress)))
    assert counts == [1, 0]


def test_the_operator_with_most_knobs_is_begun_first():
    first = next(iter(Turns(select(["Abs", "Resize", "Pad"]).cells)))
    assert first[0].op == "Resize"

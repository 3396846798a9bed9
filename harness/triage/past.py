"""Faults that need a past: finding the earlier runs, and shrinking and diagnosing them together."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest

from harness.triage.shrink import size_of
from harness.verdict.examiner import Examiner, Past, Result
from reference.case import Case, CaseError, fingerprint
from reference.graph import evaluate
from reference.model import StoredModel, to_model
from reference.parsing import from_model
from reports.record.cause import Cause
from strategies import profile
from strategies.chains import vicinity

# Each try starts a fresh worker and runs the whole past, so the list gets no more than this many.
_MOST_TRIES = 60


def shortest_past(examiner: Examiner, result: Result) -> Past:
    """The fewest of the worker's earlier runs after which the case fails. Empty if none do."""

    def fails_after(past: Past) -> bool:
        return examiner.examine([result.case], replace(result.setup, past=past))[0].fails

    earlier, own = result.earlier, StoredModel(*to_model(result.case))
    same_model = tuple(each for each in earlier if each.model == own.model)
    same_op = tuple(each for each in earlier if each.model.graph.name == result.case.op)
    # The likeliest and cheapest come first.
    options = [same_model, same_op[-16:], same_op, earlier, (own,)]
    distinct = {tuple(map(id, each)): each for each in options if each}
    past = next(filter(fails_after, distinct.values()), ())
    size, tries = len(past) // 2, 0
    while size and tries < _MOST_TRIES:
        rests = (past[:at] + past[at + size :] for at in range(0, len(past), size))
        shorter = next(
            ((n, rest) for n, rest in enumerate(rests) if rest and fails_after(rest)), None
        )
        tries += len(past) // size if shorter is None else shorter[0] + 1
        past = past if shorter is None else shorter[1]
        size = size // 2 if shorter is None else min(size, len(past) // 2)
    return past


def _cases(result: Result) -> list[Case]:
    """The past and then the case itself. Raises CaseError if a probe is among them."""
    return [*(from_model(each.model, each.feeds) for each in result.setup.past), result.case]


def _run(examiner: Examiner, like: Result, cases: Sequence[Case]) -> Result:
    past = tuple(StoredModel(*to_model(case)) for case in cases[:-1])
    return examiner.examine(cases[-1:], replace(like.setup, past=past))[0]


def _smaller(cases: Sequence[Case]) -> Iterator[list[Case]]:
    """The same edit to every case, which keeps what they have in common; or to just one."""
    for edits in zip_longest(*map(vicinity.smaller, cases)):
        together = [edit or case for edit, case in zip(edits, cases, strict=True)]
        yield together
        yield from ([*cases[:at], edit, *cases[at + 1 :]] for at, edit in enumerate(together))


def _is_plain_sequence(cases: Sequence[Case], like: Result, is_one_model: bool) -> bool:
    try:
        kinds = {evaluate(case).kind for case in cases}
    except CaseError:
        return False
    models = {to_model(case)[0].SerializeToString() for case in cases}
    return kinds <= {"defined", like.answer.kind} and (len(models) == 1) == is_one_model


def shrink_sequence(examiner: Examiner, start: Result, seconds: float) -> Result:
    deadline, best = time.monotonic() + seconds, start
    is_one_model = start.is_rerun
    try:
        cases = _cases(start)
    except CaseError:
        return start
    seen, has_improved = {tuple(map(fingerprint, cases))}, True
    while has_improved:
        has_improved = False
        for edited in _smaller(cases):
            if time.monotonic() > deadline:
                return best
            mark, is_larger = (
                tuple(map(fingerprint, edited)),
                sum(map(size_of, edited)) > sum(map(size_of, cases)),
            )
            if mark in seen or is_larger or not _is_plain_sequence(edited, start, is_one_model):
                continue
            seen.add(mark)
            if (result := _run(examiner, start, edited)).failure == start.failure:
                best, cases, has_improved = result, edited, True
                break
    return best


def diagnose_sequence(examiner: Examiner, result: Result, seconds: float) -> Cause:
    """The modes and types in which it fails, as far as all of its cases share theirs."""
    deadline, where = time.monotonic() + seconds, {}
    try:
        cases = _cases(result)
    except CaseError:
        cases = []
    for name in ("mode", "type"):
        if len({profile.settings(case).get(name) for case in cases} - {None}) != 1:
            continue
        varied = [
            {
                profile.settings(each)[name]: each
                for n, each in vicinity.variations(case)
                if n == name
            }
            for case in cases
        ]
        passing = set()
        for value in set(varied[0]).intersection(*varied) - {result.settings[name]}:
            sequence = [each[value] for each in varied]
            if time.monotonic() < deadline and _is_plain_sequence(
                sequence, result, result.is_rerun
            ):
                passing |= (
                    {value} if _run(examiner, result, sequence).verdict.name == "pass" else set()
                )
        if passing:
            where[name] = tuple(sorted(varied[-1].keys() - passing))
    return Cause(*result.failure, {}, where)

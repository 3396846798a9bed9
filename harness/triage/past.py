"""Faults that need a past: shrinking and diagnosing the earlier runs and the case together."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest

from harness.triage.reduce import reduce
from harness.triage.shrink import Trial, size_of
from harness.verdict.result import Batch, Result
from reference.case import Case, CaseError, fingerprint
from reference.graph.evaluation import evaluate
from reference.graph.model import to_model
from reference.graph.parsing import from_model
from reference.traits import Setting
from reports.record.cause import Cause
from reports.record.symptom import AFTER_RERUN
from strategies import profile
from strategies.graphs import cutting, vicinity

Cases = Sequence[Case]


def _cases(result: Result) -> Cases:
    """The past and then the case itself. Empty if the reference does not know one of them."""
    try:
        return [*(from_model(each.model, each.feeds) for each in result.setup.past), result.case]
    except CaseError:
        return []


def _run(trial: Trial, cases: Cases) -> Result | None:
    """None for a sequence of another kind than the trial's own."""
    try:
        kinds = {evaluate(case).kind for case in cases}
    except CaseError:
        return None
    is_one_model = len({to_model(case)[0].SerializeToString() for case in cases}) == 1
    was_one_model = trial.start.verdict.symptom == AFTER_RERUN
    if not kinds <= {"defined", trial.start.answer.kind} or is_one_model != was_one_model:
        return None
    return trial.run(cases[-1], tuple(Batch([case]).runs[0] for case in cases[:-1]))


def _smaller(cases: Cases) -> Iterator[Cases]:
    """The same edit to every case, which keeps what they have in common; or to just one."""
    size = sum(map(size_of, cases))
    # Other values give a case other edits, so only at the start do the graphs' parts line up.
    yield from zip(*map(cutting.parts, cases), strict=False)
    for edits in zip_longest(*map(vicinity.smaller, cases)):
        together = [edit or case for edit, case in zip(edits, cases, strict=True)]
        single = ([*cases[:at], edit, *cases[at + 1 :]] for at, edit in enumerate(together))
        yield from (each for each in (together, *single) if sum(map(size_of, each)) <= size)


def shrink_sequence(trial: Trial, seconds: float) -> Result:
    deadline, path = trial.now() + seconds, [trial.start]

    def still_fails(cases: Cases) -> bool:
        if (result := _run(trial, cases)) and trial.is_alike(result):
            path.append(result)
        return path[-1] is result

    def key(cases: Cases) -> tuple[str, ...]:
        return tuple(map(fingerprint, cases))

    reduce(_cases(trial.start), _smaller, still_fails, key, lambda: trial.now() > deadline)
    return path[-1]


def diagnose_sequence(trial: Trial, result: Result, seconds: float) -> Cause:
    """The modes and types in which it fails, as far as all of its cases share theirs."""
    deadline, cases = trial.now() + seconds, _cases(result)
    where: dict[str, tuple[Setting, ...]] = {}
    for name in (each for each in ("mode", "type") if each in result.settings):
        if len({profile.settings(case).get(name) for case in cases} - {None}) != 1:
            continue
        variations = (vicinity.variations(case) for case in cases)
        varied = [{profile.settings(c)[n]: c for n, c in own if n == name} for own in variations]
        passing = set()
        for value in sorted(set(varied[0]).intersection(*varied) - {result.settings[name]}):
            other = _run(trial, [c[value] for c in varied]) if trial.now() < deadline else None
            if other and other.verdict.name == "pass":
                passing.add(value)
        if passing:
            where[name] = tuple(sorted({result.settings[name], *varied[-1]} - passing))
    return Cause(*result.failure, {}, where)

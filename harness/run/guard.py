"""What a run does first: it holds the target to the baseline's evidence, where what passed must
still pass, and tries again what earlier runs have found."""

import numpy as np

from harness.deadline import OutOfTime
from harness.events import Unproven
from harness.run.runner import Runner
from harness.triage.reproduce import repeat, runs_to_show
from harness.triage.shrink import size_of
from harness.verdict.result import Result, Setup
from reference.answer import Outputs
from reference.case import Case, fingerprint
from reference.cells import Cell, cell_of
from reference.compare import fits
from reference.dtypes import Array, components, same_elements
from reports.record.baseline import Entry
from reports.record.evidence import Evidence, op_of, parse_witness
from reports.record.finding import Finding
from reports.record.symptom import Symptom
from strategies.graphs import vicinity
from strategies.selection import Selection

_PASSED_BEFORE = Setup(passed_before=True)
# A computed result that is wrong may still differ this much between machines.
_SAME_WRONG_RESULT = 1e-2


def recheck(runner: Runner, job: int = 0, jobs: int = 1) -> None:
    """Each job runs the selected entries' reproducers, and its share of the rest."""
    baseline, selection, share = runner.options.baseline, runner.selection, slice(job, None, jobs)
    selected = (each for each in baseline.witnesses if op_of(each) in selection.operators)
    witnesses = [(text, *parse_witness(text)) for text in selected]
    # The smallest come first, since a regression is reported as it is.
    witnesses.sort(key=lambda each: size_of(each[1]))
    # What an earlier run had no time to shrink comes first, or a slow target never would.
    earlier = [each for each in runner.options.earlier if _is_covered(selection, each)]
    earlier.sort(key=lambda each: (each.is_shrunk, each.size))
    try:
        if baseline.entries or witnesses or earlier:
            runner.warm_up(selection.operators[0])
        for entry in baseline.entries:
            if any(map(entry.covers, selection.cells)) and (case := entry.case()):
                _recheck_entry(runner, entry, case)
        for finding in earlier[share]:
            _try_again(runner, finding)
        for text, case, returned in [w for w in witnesses if selection.has(cell_of(w[1]))][share]:
            if not _holds(runner, case, returned):
                runner.evidence += Evidence(broken=(text,))
    except OutOfTime:
        runner.emit(Unproven("time ran out before the baseline and earlier findings were tried"))


def _is_covered(selection: Selection, finding: Finding) -> bool:
    """A finding's own case may be in a more familiar type than those in which it was found."""
    if finding.foreign or finding.huge:
        return False
    if any(c.op in finding.beside and c.opset == finding.case.opset for c in selection.cells):
        return True
    return any(map(selection.has, [cell_of(finding.case), *map(Cell.parse, finding.cells)]))


def _try_again(runner: Runner, finding: Finding) -> None:
    """Run a finding's case as the run's own. A flaky one gets the runs that its rate needs."""
    has_rate = finding.is_flaky and finding.rate[0]
    for _ in range(runs_to_show(*finding.rate) if has_rate else 1):
        (result,) = runner.run([finding.case], Setup(past=finding.past), count=False)
        if not result.passes or result.verdict.name == finding.verdict:
            return
    # A failure that was never reproduced cannot be shown to be gone.
    if finding.target.arguments == runner.supervisor.info.arguments and finding.is_shrunk:
        runner.passing.append(fingerprint(finding.case))


def _recheck_entry(runner: Runner, entry: Entry, case: Case) -> None:
    examiner, known = runner.examiner, runner.triage.known
    has_witnesses = case.op in known.has_witnesses
    may_narrow = not has_witnesses or any(cause.is_broad for cause in entry.causes)
    if may_narrow and not entry.runs()[1:] and all(c.verdict != "timeout" for c in entry.causes):
        known.narrow(entry, examiner.examine(case))
    (result,) = runner.run([case], Setup(past=entry.runs()[:-1]), count=False)
    # One pass of a flaky fault says nothing.
    if result.passes and not entry.is_flaky:
        runner.passing.append(entry.id)
    # Without witnesses one thing is still known: a case keeps odd values only if plain ones pass.
    plain = vicinity.with_plain_data(case) if entry.is_shrunk and not has_witnesses else case
    if fingerprint(plain) != fingerprint(case):
        result = examiner.examine(plain, _PASSED_BEFORE)
        if result.fails and {each.entry.id for each in known.met_by(result) if each.entry} == {
            entry.id
        }:
            runner.triage.handle(result)


def _holds(runner: Runner, case: Case, returned: Outputs) -> bool:
    """A witness that `returned` wrong outputs is broken only by others, in every worker."""
    if not returned:
        return not runner.run([case], _PASSED_BEFORE, count=False)[0].fails
    if not _differs(runner.examiner.examine(case), returned):
        return True
    first = repeat(runner.examiner, case, times=1).shown
    if not _differs(first, returned):
        return True
    # What a stray read returns can depend on where the process lies in memory.
    runner.supervisor.relaunch()
    second = repeat(runner.examiner, case, times=1).shown
    if not second.fails or _differs(second, first.outcome.outputs):
        return True
    cause = runner.triage.report_contradiction(second, Symptom("returns other wrong values"))
    runner.triage.ledger.note(cause, case)
    return False


def _differs(result: Result, returned: Outputs) -> bool:
    actual = result.outcome.outputs
    if not (result.fails and actual) or not fits(actual, returned):
        return result.fails and bool(actual)
    return not all(_is_as_before(result, at, each) for at, each in enumerate(returned))


@np.errstate(invalid="ignore")
def _is_as_before(result: Result, output: int, before: Array) -> bool:
    now, tolerance = result.outcome.outputs[output], result.answer.tolerance
    if not (tolerance and tolerance.interval(output)):
        return bool(same_elements(now, before, any_nan=True).all())
    old, new = (components(each).astype(np.float64) for each in (before, now))
    scale = _SAME_WRONG_RESULT * np.abs(old[np.isfinite(old)]).max(initial=0)
    return np.allclose(new, old, _SAME_WRONG_RESULT, scale, equal_nan=True)

"""Running stored cases again: findings, or any folder in ONNX's test-data layout."""

import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import inf
from pathlib import Path

import numpy as np

from harness.errors import UsageError
from harness.events import Objected, Said, Unproven
from harness.run.huge_check import HugeCheck
from harness.run.runner import Runner
from harness.triage.diagnose import needs_optimiser, undiagnosed
from harness.triage.levels import shown_level
from harness.triage.reproduce import FEW, MOST, Runs, repeat, runs_to_show
from harness.verdict.result import Result, Setup
from reference.answer import Answer, Outputs
from reference.case import Case
from reference.compare import wrong_elements
from reference.dtypes import Array, components
from reference.graph.evaluation import evaluate
from reference.graph.parsing import from_model
from reference.intervals.precision import USUAL
from reports import run_directory
from reports.record import onnx_folder
from reports.record.cause import GAP_VERDICTS
from reports.record.files import read_within, reading
from reports.record.finding import Finding, TargetInfo, from_files
from reports.record.status import SLOWNESS
from reports.render import titles
from reports.render.tensors import show_outcome

# The tolerance of ONNX's own test runner.
_RTOL, _ATOL = 1e-3, 1e-7


@dataclass(frozen=True, eq=False)
class Item:
    """`objection` says how the folder's own output disagrees with the reference.

    A huge finding has no case, and nor has one of an operator that this release does not know.
    """

    name: str
    setup: Setup
    case: Case | None
    finding: Finding | None
    objection: str


def load(paths: Sequence[Path]) -> list[Item]:
    return [item for path in paths for folder in _folders(path) for item in _items(folder, path)]


def _folders(path: Path) -> list[Path]:
    """A case's folder, or those of a run, a corpus or a suite."""
    if path.name == onnx_folder.MODEL and path.is_file():
        return [path.parent]
    if (path / onnx_folder.MODEL).exists():
        return [path]
    is_run = (path / run_directory.SUMMARY).exists()
    if is_run:
        run_directory.read(path)
    inside = run_directory.finding_folders(path / "findings" if is_run else path)
    found = [each for each in inside if [*each.glob("*.onnx"), *each.glob("finding.json")]]
    if not found:
        problem = "holds no finding and no model.onnx" if path.exists() else "does not exist"
        remedy = "give a finding, a run, a corpus or a folder of ONNX test data"
        raise UsageError(f"{path} {problem}; {remedy}")
    return found


def _items(folder: Path, given: Path) -> list[Item]:
    with reading(folder, "give a whole finding, or a folder in ONNX's test-data layout"):
        read_within(given if given.is_dir() else folder, folder / onnx_folder.MODEL)
        files = onnx_folder.read_folder(folder)
        finding = from_files(files, folder) if "finding.json" in files else None
        if finding and (finding.foreign or finding.huge):
            return [Item(str(folder), Setup(finding.stored), None, finding, "")]
        sets, runs, items = onnx_folder.data_sets(files), onnx_folder.runs(files), []
        # Data sets run in order on one loaded model. A finding's earlier ones are only its past.
        for number, each in enumerate(sets, len(runs) - len(sets)):
            case = from_model(each.stored.model, each.stored.feeds)
            name = str(folder / each.name if len(sets) > 1 and not finding else folder)
            setup = Setup(each.stored, tuple(runs[:number]))
            items.append(
                Item(name, setup, case, finding, _objection(evaluate(case, USUAL), each.outputs))
            )
        return items[-1:] if finding else items


def _objection(answer: Answer, stored: Outputs) -> str:
    if not stored or (not answer.outputs and answer.kind == "unspecified"):
        return ""
    if not answer.outputs:
        return f"the case is invalid and has no output. {answer.reason}"
    wrong = wrong_elements(answer, stored, exact=False)

    def is_near(at: int, mask: Array) -> bool:
        if not (answer.tolerance and answer.tolerance.interval(at)):
            return not mask.any()
        theirs, ours = (
            components(x[at][mask]).astype(np.float64) for x in (stored, answer.outputs)
        )
        return np.allclose(ours, theirs, _RTOL, _ATOL)

    if wrong and all(is_near(*each) for each in enumerate(wrong)):
        return ""
    lines = "\n  ".join(show_outcome(answer, stored, exact=False))
    return f"here it is the actual value.\n  {lines}"


def replay(runner: Runner, items: Sequence[Item]) -> None:
    """Run each item, report it if it fails, and say how it fared."""
    shown: list[Result] = []
    for item in items:
        if item.objection:
            what = "the stored output disagrees with the reference"
            runner.emit(Objected(f"{item.name}: {what}: {item.objection}"))
        if item.finding and item.finding.foreign:
            fate = "not run, since this release does not know its operator"
            runner.emit(Unproven(f"this release does not know {item.finding.op}"))
        else:
            runs = _replayed(runner, item)
            fate = _fate(item, runs, runner.supervisor.info)
            shown.append(runs.shown)
            if printed := runs.shown.outcome.stderr.rstrip():
                runner.emit(Said(textwrap.indent(printed, "target | ", lambda _: True)))
        title = f"\n  {titles.title(item.finding.causes)}" if item.finding else ""
        runner.emit(Said(f"{item.name}: {fate}{title}"))
    if not any(each.fails or each.passes for each in shown):
        runner.emit(Unproven("the target ran none of the cases"))


def _replayed(runner: Runner, item: Item) -> Runs:
    """A case runs several times, alone and then after its past."""
    earlier, examiner, case = item.finding, runner.examiner, item.case
    if case is None:
        assert earlier is not None
        runner.warm_up(earlier.op)
        return Runs([HugeCheck(runner).replay(earlier.huge_case, earlier)])
    runner.warm_up(case.op)
    # Whatever made it a finding still does, without the flag that asked for that.
    verdict, policy = earlier.verdict if earlier else "", examiner.policy
    policy = replace(policy, strict=policy.strict or verdict == "accepted-invalid")
    policy = replace(policy, require_device=policy.require_device or verdict in GAP_VERDICTS)
    setup = replace(item.setup, policy=policy)
    times = max(runs_to_show(*earlier.rate), MOST) if earlier and earlier.is_flaky else FEW
    runs = repeat(examiner, case, replace(setup, past=()), 1 if setup.past else times, seconds=inf)
    if setup.past and not runs.failed:
        runs = repeat(examiner, case, setup, times, seconds=inf)
    if runs.shown.hangs and not (settled := runner.triage.slowness.settled(runs.shown)).is_judged:
        runs = Runs([settled])
    runner.counting.add([runs.shown])
    if runs.failed:
        runner.triage.ledger.report_replayed(runs.shown, _finding(runner, runs), earlier)
        examiner.withdraw(runs.shown)
    runner.triage.settle()
    return runs


def _finding(runner: Runner, runs: Runs) -> Finding:
    shown = runs.shown
    finding = replace(runner.triage.ledger.draft(shown, undiagnosed(shown)), is_shrunk=False)
    if runs.is_steady:  # Otherwise a pass with ordinary values may be luck.
        finding = replace(finding, level=shown_level(runner.examiner, shown))
    claim = needs_optimiser(runner.examiner, shown, runs.rate)
    return replace(finding, is_flaky=not runs.is_steady, rate=runs.rate, needs_optimiser=claim)


def _fate(item: Item, runs: Runs, target: TargetInfo) -> str:
    shown = runs.shown
    verdict = shown.verdict.name
    if not shown.is_judged:
        return f"not run, as {shown.verdict.symptom.id or SLOWNESS}"
    if not runs.failed:
        fate = verdict
        if item.finding and not shown.is_gap:
            fate = _passing(item.finding.target, target, verdict)
        return f"{fate}, but the node was folded or fused away" if shown.outcome.rewritten else fate
    if not runs.is_steady:
        return f"flaky ({verdict} in {len(runs.failed)} of {len(runs.results)} runs)"
    return f"still failing ({verdict})" if item.finding else verdict


def _passing(found_on: TargetInfo, target: TargetInfo, verdict: str) -> str:
    """Only the same runtime can have fixed a fault, and only in a release that is no older."""
    if "user" not in (found_on.kind, target.kind) and _runtime(found_on) != _runtime(target):
        return f"does not fail here ({verdict}); it was found on {found_on.label}"
    if _release(target) < _release(found_on):
        return f"does not fail on this older release ({verdict}); it was found on {found_on.label}"
    return f"fixed ({verdict})"


def _runtime(target: TargetInfo) -> str:
    return target.provider or target.name


def _release(target: TargetInfo) -> list[list[int]]:
    """A plugin's version comes first, since the kernels are its own."""
    versions = (target.provider_version, target.version)
    return [[int(number) for number in re.findall(r"\d+", each)[:3]] for each in versions]

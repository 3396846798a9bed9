"""Running stored cases again: findings, or any folder in ONNX's test-data layout."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from harness.errors import UsageError
from harness.events import Said, Unproven
from harness.run.runner import Runner
from harness.triage.confirm import Repeats
from harness.verdict.examiner import Setup
from reference.answer import Answer, Outputs
from reference.case import Case
from reference.compare import wrong_elements
from reference.dtypes import components
from reference.graph import evaluate
from reference.parsing import from_model
from reports import run_directory
from reports.record import onnx_folder
from reports.record.files import read_within, reading
from reports.record.finding import Finding, TargetInfo, from_files
from reports.record.run import NOT_RUN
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
    found = [
        each for each in inside if any(each.glob("*.onnx")) or (each / "finding.json").exists()
    ]
    if not found:
        problem = "holds no finding and no model.onnx" if path.exists() else "does not exist"
        raise UsageError(
            f"{path} {problem}; give a finding, a run, a corpus or a folder of ONNX test data"
        )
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
            items.append(Item(name, setup, case, finding, _objection(evaluate(case), each.outputs)))
        return items[-1:] if finding else items


def _objection(answer: Answer, stored: Outputs) -> str:
    if not stored or (not answer.outputs and answer.kind == "unspecified"):
        return ""
    if not answer.outputs:
        return f"the case is invalid and has no output. {answer.reason}"
    wrong = wrong_elements(answer, stored, exact=False)
    if wrong and answer.tolerance and answer.tolerance.interval(0):
        theirs, ours = (components(each[0]).astype(np.float64) for each in (stored, answer.outputs))
        wrong = (wrong[0] & ~np.isclose(ours, theirs, _RTOL, _ATOL).all(axis=-1), *wrong[1:])
    if wrong and not any(mask.any() for mask in wrong):
        return ""
    lines = "\n  ".join(show_outcome(answer, stored, exact=False))
    return f"here it is the actual value.\n  {lines}"


def replay(runner: Runner, items: Sequence[Item]) -> None:
    """Run each item, report it if it fails, and say how it fared."""
    has_run = False
    for item in items:
        fate = "not run, since this release does not know its operator"
        if item.case is not None:
            again = runner.replay(item.case, item.setup, item.finding)
            fate, has_run = _fate(item, again, runner.target), has_run or not again.shown.is_gap
        elif item.finding and not item.finding.foreign:
            runner.warm_up(item.finding.op)
            result = runner.huge.replay(item.finding.huge_case, item.finding)
            if result.verdict.name == NOT_RUN:
                fate = f"not run, as {result.verdict.symptom}"
            else:
                fate = _fate(item, Repeats([result]), runner.target)
                has_run = has_run or not result.is_gap
        title = f"\n  {titles.title(item.finding.causes)}" if item.finding else ""
        runner.emit(Said(f"{item.name}: {fate}{title}"))
    if not has_run:
        runner.emit(Unproven("the target ran none of the cases"))


def _fate(item: Item, again: Repeats, target: TargetInfo) -> str:
    shown = again.shown
    verdict = shown.verdict.name
    if not again.failed:
        fate = verdict
        if item.finding and not shown.is_gap:
            fate = _passing(item.finding.target, target, verdict)
        return f"{fate}, but the node was folded or fused away" if shown.outcome.rewritten else fate
    if not again.is_steady:
        return f"flaky ({verdict} in {len(again.failed)} of {len(again.results)} runs)"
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

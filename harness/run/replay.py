"""Running stored cases again: findings, or any folder in ONNX's test-data layout."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from harness.errors import UsageError
from harness.run.events import Found
from harness.run.runner import Runner
from harness.triage.diagnose import undiagnosed
from harness.triage.triage import as_known, finding_of
from harness.verdict.examiner import Result
from harness.verdict.judge import GAPS
from reference.answer import Answer
from reference.case import Case
from reference.compare import wrong_elements
from reference.dtypes import Array, components
from reference.model import StoredModel, from_model
from reference.operators import evaluate
from reports import run_directory
from reports.record import finding as findings
from reports.record import onnx_folder
from reports.record.files import read_within, reading
from reports.record.finding import Finding
from reports.render.text import show_outcome

_REPEATS, _FLAKY_REPEATS = 3, 20
# The tolerance of ONNX's own test runner.
_RTOL, _ATOL = 1e-3, 1e-7


@dataclass(frozen=True, eq=False)
class Item:
    """`objection` says how the folder's own output disagrees with the reference."""

    name: str
    stored: StoredModel
    case: Case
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
        finding = findings.from_files(files, folder) if "finding.json" in files else None
        sets, items = onnx_folder.data_sets(files), []
        for each in sets:
            case = from_model(each.stored.model, each.stored.feeds)
            objection = _objection(evaluate(case), each.output)
            name = str(folder / each.name if len(sets) > 1 else folder)
            items.append(Item(name, each.stored, case, finding, objection))
        return items


def _objection(answer: Answer, stored: Array | None) -> str:
    if stored is None or (answer.output is None and answer.kind == "unspecified"):
        return ""
    if answer.output is None:
        return f"the case is invalid and has no output. {answer.reason}"
    if (stored.shape, stored.dtype) == (answer.output.shape, answer.output.dtype):
        wrong = wrong_elements(answer, stored, exact=False)
        if wrong.any() and answer.leeway and answer.leeway.interval():
            theirs, ours = (components(each).astype(np.float64) for each in (stored, answer.output))
            wrong &= ~np.isclose(ours, theirs, _RTOL, _ATOL).all(axis=-1)
        if not wrong.any():
            return ""
    lines = "\n  ".join(show_outcome(answer, stored, exact=False))
    return f"here it is the actual value.\n  {lines}"


def replay(runner: Runner, item: Item) -> str:
    """Run one item, report it if it fails, and say how it fared."""
    runner.warm_up(item.case.op)
    results = _attempts(runner, item)
    failed = [each for each in results if each.fails]
    shown = failed[0] if failed else results[0]
    runner.count([shown])
    if not failed:
        is_fixed = item.finding is not None and shown.verdict not in GAPS
        folded = ", but the node was folded or fused away" * shown.outcome.rewritten
        return f"fixed ({shown.verdict}){folded}" if is_fixed else shown.verdict + folded

    is_flaky = len(failed) < len(results)
    finding = replace(
        finding_of(shown, undiagnosed(shown), runner.target),
        stored=item.stored,
        is_flaky=is_flaky,
        is_reduced=False,
        needs_optimiser=runner.triage.needs_optimiser(shown),
    )
    if item.finding is not None and shown.failure in [c.failure for c in item.finding.causes]:
        earlier = item.finding
        finding = replace(
            finding, id=earlier.id, causes=earlier.causes, is_reduced=earlier.is_reduced
        )
    causes = runner.triage.known
    known = causes.match(shown) or causes.match(shown, is_flaky=is_flaky)
    if known and known.entry:
        finding = as_known(finding, known.entry)
    runner.emit(Found(finding))
    runner.triage.count_hit(finding.causes[0], item.case)
    if is_flaky:
        return f"flaky ({shown.verdict} in {len(failed)} of {len(results)} runs)"
    return f"still failing ({shown.verdict})" if item.finding else shown.verdict


def _attempts(runner: Runner, item: Item) -> list[Result]:
    runner.examiner.supervisor.is_wary = True
    results: list[Result] = []
    for _ in range(_FLAKY_REPEATS if item.finding and item.finding.is_flaky else _REPEATS):
        results += runner.examiner.examine([item.case], stored=item.stored)
        if all(each.verdict == "timeout" for each in results):
            break
    runner.examiner.supervisor.restart()
    return results

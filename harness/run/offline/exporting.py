"""What `export` does: each model and its data sets go to a folder of their own."""

import itertools
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np

from harness.errors import UsageError
from harness.run.check import fixed_batches
from harness.verdict.result import Batch
from reference.case import Case
from reference.cells import Cell, cell_of, usual_cell
from reports.record import onnx_folder
from reports.record.files import writing
from reports.record.manifest import MANIFEST, Manifest
from reports.record.run import Selected
from strategies.choices import Seeded
from strategies.forms import draw_form
from strategies.graphs.growing import any_graph
from strategies.ops import RECIPES
from strategies.selection import Selection
from strategies.steering import Steering

_PLANS_AT_ONCE, _CASES_PER_FORM, _FORMS_PER_GRAPH = 16, 3, 3


def of_check(selection: Selection) -> Iterator[Sequence[Case]]:
    return (batch for cell in selection.cells for batch in fixed_batches(selection, cell))


def of_a_search(selection: Selection, count: int, seed: int) -> Iterator[Sequence[Case]]:
    """So many cases, of which the first are each operator's plainest."""
    for batch in _endless(selection, seed):
        if count <= 0:
            return
        if selection.admits(batch[0]):
            yield batch[:count]
            count -= len(batch)


def _endless(selection: Selection, seed: int) -> Iterator[Sequence[Case]]:
    rng, choices = np.random.default_rng(seed), Seeded(seed)
    cells = {op: [x for x in selection.cells if x.op == op] for op in selection.operators}
    yield from ([RECIPES[op].plainest(usual_cell(op, some))] for op, some in cells.items())
    for steering in itertools.cycle([Steering(some) for some in cells.values()]):
        for plan in steering.plans(_PLANS_AT_ONCE, rng):
            steering.observe(plan, useful=True)
            is_graph = plan.cell.op in selection.around and choices.one_in(_FORMS_PER_GRAPH)
            graph = any_graph(plan.cell, choices) if is_graph else None
            number = _CASES_PER_FORM if plan.knobs["size"] in ("tiny", "small") else 1
            yield [graph] if graph else draw_form(plan, choices).cases(number, seed)


def export(batches: Iterable[Sequence[Case]], selected: Selected, folder: Path) -> Manifest:
    """The manifest comes last, so that an export which was cut short cannot pass."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError(f"{folder} is not empty; name a new or empty directory with --out")
    numbers, counts = Counter[Cell](), {}
    for batch in map(Batch, batches):
        cell = cell_of(batch.cases[0])
        name = f"{cell}-{numbers[cell]}"
        numbers[cell] += 1
        counts[name] = len(batch.cases)
        outputs = [each.outputs for each in batch.answers]
        for path, data in onnx_folder.of_one_model(batch.runs, outputs).items():
            with writing(file := folder / name / path):
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(data)
    manifest = Manifest(selection=selected, data_sets=counts)
    with writing(folder / MANIFEST):
        (folder / MANIFEST).write_text(json.dumps(asdict(manifest), indent=0) + "\n")
    return manifest

"""Choosing what to try next: what has been tried least, and little of what cannot run."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from reference.cells import Cell
from reference.dtypes import Array
from strategies.graphs import growing, nodes
from strategies.lacking import Lacking
from strategies.ops import RECIPES
from strategies.plans import Plan

# Runtimes have their most, and most tuned, kernels for these types.
_TYPE_WEIGHTS = {"float32": 6, "float16": 2, "int64": 2, "uint8": 1.5}
# Most of an optimiser's rewrites are for float32, and the rest for any type.
_GRAPH_TYPE_WEIGHTS = {**_TYPE_WEIGHTS, "float32": 20}
_CANDIDATES = 3
# Even an option that never passes is tried now and then: part of it may.
_LEAST_YIELD = 0.02
# An operator keeps its whole share while this much of its cells may run.
_ENOUGH_RUNNING = 0.08


class Steering:
    """Plans for one operator. Every option of every knob has a number, to keep this in NumPy."""

    def __init__(
        self, cells: Sequence[Cell], supported: Collection[Cell] = (), *, graphs: bool = False
    ) -> None:
        """`supported` is as in Lacking. With `graphs`, the plans are for graphs."""
        self.lacking = Lacking(cells, supported)
        self._cells, op = cells, cells[0].op
        self._knobs = growing.knobs(op) if graphs else RECIPES[op].all_knobs
        type_weights = _GRAPH_TYPE_WEIGHTS if graphs else _TYPE_WEIGHTS
        priors: dict[tuple[str, Any], float] = {}
        for cell in cells:
            priors["opset", cell.opset] = priors["mode", cell.mode] = 1
            if graphs:
                priors["mode", cell.mode] = nodes.mode_weights(op, cell.opset)[cell.mode]
            priors["type", cell.type] = type_weights.get(cell.type, 1)
        for knob, weights in self._knobs.items():
            priors |= {(knob, option): weight for option, weight in weights.items()}
        self._options = list(priors)
        self._number = {option: number for number, option in enumerate(priors)}
        self._prior = np.array(list(priors.values()))
        self._of_cells = np.array([self._cell_numbers(cell) for cell in cells])
        self._of_knobs = [
            np.array([self._number[knob, option] for option in weights])
            for knob, weights in self._knobs.items()
        ]
        self._pairs = np.zeros((len(priors), len(priors)))
        self._tried, self._useful = np.zeros((2, len(priors)))
        self._pending: list[tuple[list[int], bool]] = []

    def _cell_numbers(self, cell: Cell) -> list[int]:
        return [self._number[name, getattr(cell, name)] for name in ("opset", "type", "mode")]

    def observe(self, plan: Plan, *, useful: bool, is_gap: bool = False) -> None:
        """A plan was useful unless the target could not run it or it only showed a known fault."""
        self.lacking.observe(plan.cell, is_gap=is_gap)
        # That a kernel is missing says nothing against its other settings.
        if not is_gap or self.lacking.is_likely_to_run(plan.cell):
            knobs = [self._number[each] for each in plan.knobs.items()]
            self._pending.append((self._cell_numbers(plan.cell) + knobs, useful))

    def reach(self) -> float:
        """How much of its usual share of a search the operator should get."""
        priors = self._prior[self._of_cells].prod(axis=1)
        running = float(np.average(self.lacking.chances(), weights=priors))
        return min(running / _ENOUGH_RUNNING, 1)

    def plans(self, count: int, rng: np.random.Generator) -> list[Plan]:
        """Each is the best of a few candidates, by how often its pairs of options were tried."""
        self._absorb()
        overall = (self._useful.sum() + 1) / (self._tried.sum() + 1)
        yields = (self._useful + 2 * overall) / (self._tried + 2) / overall
        weights = self._prior * np.clip(yields, _LEAST_YIELD, 1)
        total = count * _CANDIDATES
        cells = _sample(weights[self._of_cells].prod(axis=1) * self.lacking.chances(), total, rng)
        columns = [each[_sample(weights[each], total, rng)] for each in self._of_knobs]
        candidates = np.column_stack([self._of_cells[cells], *columns])

        share = np.bincount(candidates.ravel(), minlength=len(weights)) / total + 1 / total
        saturation = self._pairs / np.outer(share, share)
        score = saturation[candidates[:, :, None], candidates[:, None, :]].sum(axis=(1, 2))
        best = score.reshape(count, _CANDIDATES).argmin(axis=1) + np.arange(count) * _CANDIDATES
        return [
            Plan(self._cells[cell], dict(self._options[number] for number in numbers))
            for cell, numbers in zip(cells[best], candidates[best, 3:].tolist(), strict=True)
        ]

    def _absorb(self) -> None:
        if self._pending:
            used = np.zeros((len(self._pending), len(self._options)))
            np.put_along_axis(used, np.array([numbers for numbers, _ in self._pending]), 1, axis=1)
            self._pairs += np.einsum("pi,pj->ij", used, used)
            self._tried += used.sum(axis=0)
            self._useful += used[[useful for _, useful in self._pending]].sum(axis=0)
            self._pending.clear()


def _sample(weights: Array, count: int, rng: np.random.Generator) -> Array:
    return rng.choice(len(weights), count, p=weights / weights.sum())

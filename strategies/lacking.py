"""Learning, during one search, which cells of an operator the target does not run."""

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from reference.cells import Cell
from reference.dtypes import Array

# Each gap makes a cell this much rarer, as long as nothing like it has run.
_PER_GAP = 0.2
# It is still drawn now and then, since a target may run only some ranks or attributes.
_RAREST = 0.005
# Gaps are likelier to lie in a case's rank or settings than in its mode, if other modes run.
_GAPS_FOR_A_MODE = 4


class Lacking:
    """Runtimes have a kernel for an opset and a type. Nothing is learnt against a `supported` cell,
    which a baseline says has run."""

    def __init__(self, cells: Sequence[Cell], supported: Collection[Cell]) -> None:
        self._cells = cells
        self._placed = {each for each in cells if each in supported}
        self._kernels = {_kernel(each) for each in self._placed}
        self._gaps: Counter[Cell] = Counter()
        self._kernel_gaps: Counter[tuple[int, str]] = Counter()

    def observe(self, cell: Cell, *, is_gap: bool) -> None:
        if is_gap:
            self._gaps[cell] += 1
            self._kernel_gaps[_kernel(cell)] += 1
        else:
            self._placed.add(cell)
            self._kernels.add(_kernel(cell))

    def is_likely_to_run(self, cell: Cell) -> bool:
        """A kernel that was not tried yet is taken to fare as most others did."""
        if self._gaps[cell] or self._kernel_gaps[_kernel(cell)] or _kernel(cell) in self._kernels:
            return cell in self._placed or (_kernel(cell) in self._kernels and not self._gaps[cell])
        return len(self._kernel_gaps.keys() - self._kernels) <= len(self._kernels)

    def chances(self) -> Array:
        """For each cell, how much of its usual share it should get."""
        opsets, types = {each for each, _ in self._kernels}, {each for _, each in self._kernels}
        # A gap speaks against a whole type only at an opset that works, and the other way round.
        against: Counter[int | str] = Counter()
        for opset, type_ in self._kernel_gaps:
            if (opset in opsets) != (type_ in types):
                against[type_ if opset in opsets else opset] += 1

        def doubt(cell: Cell) -> float:
            if cell in self._placed:
                return 0
            if _kernel(cell) in self._kernels:
                return self._gaps[cell] / _GAPS_FOR_A_MODE
            return self._kernel_gaps[_kernel(cell)] + (against[cell.opset] + against[cell.type]) / 2

        return np.array([max(_PER_GAP ** doubt(each), _RAREST) for each in self._cells])


def _kernel(cell: Cell) -> tuple[int, str]:
    return cell.opset, cell.type

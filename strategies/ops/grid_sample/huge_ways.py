"""GridSample: huge cases."""

from collections.abc import Sequence

import numpy as np

from reference.case import Case
from reference.cells import Cell
from reference.dtypes import Array, dtype_of, hollow
from reference.ops.grid_sample.rule import modes
from reference.schema import schema
from strategies.generic import growth
from strategies.generic.growth import FEW, INPUT, LONG, MANY, OUTPUT, Growths


def _blank(cell: Cell, image: Sequence[int], points: Sequence[int]) -> Case:
    """Many runtimes need a grid of X's type. With aligned corners, 1 is the very last pixel."""
    grid_types = schema("GridSample", cell.opset).inputs[1].types
    grid_type = cell.type if cell.type in grid_types else "float32"
    x, grid = (
        hollow(dtype_of(cell.type), image),
        hollow(dtype_of(grid_type), [image[0], *points, 2]),
    )
    attributes = {"mode": modes(cell.opset)[cell.mode], "align_corners": 1}
    return Case("GridSample", cell.opset, (x, grid), attributes)


GROWTHS: Growths = {
    OUTPUT: lambda cell, channels, n: _blank(cell, [1, channels, 3, FEW], [n, 4 * FEW]),
    INPUT: lambda cell, rows, n: _blank(cell, [1, 1, rows, n], [FEW, 5 * FEW]),
    # With two channels, the grid is as large as the output.
    MANY: lambda cell, a, b, c, d, e, f: _blank(cell, [a * b, 2, 3, FEW], [c * d, e * f]),
    # No float32 coordinate tells the pixels of such an axis apart, so it is that of the channels.
    LONG: lambda cell, channels: _blank(cell, [1, channels, 1, 1], [1, 1]),
}


def pattern(case: Case, index: int) -> Array:
    if index == 0:
        return growth.pattern(case, index)
    grid = case.tensor(index)
    points = np.random.default_rng(index).uniform(-1, 1, (growth.period(index), grid.shape[-1]))
    return growth.ending_with([1], points, grid.size).astype(grid.dtype)

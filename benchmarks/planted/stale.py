"""Faults that show only after a run with the same shapes and other parameters."""

from benchmarks.planted.fault import kernel, ramp
from tests.backends.independent import OPS

_plans = {}


def _planned(op, data, parameter):
    """The parameter of the last plan, which is kept for as long as the shapes and types stay."""
    key = (data.shape, data.dtype, parameter.shape, parameter.dtype)
    if op not in _plans or _plans[op][0] != key:
        _plans[op] = key, parameter.copy()
    return _plans[op][1]


@kernel("Tile", ramp(2), [2], past=(ramp(2), [1]))
def tile_keeps_stale_repeats(data, repeats):
    return OPS["Tile"](data, _planned("Tile", data, repeats))


@kernel("CumSum", ramp(2, 2), 1, past=(ramp(2, 2), 0))
def cum_sum_keeps_a_stale_axis(x, axis, **attributes):
    return OPS["CumSum"](x, _planned("CumSum", x, axis), **attributes)

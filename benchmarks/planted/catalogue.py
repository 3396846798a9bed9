"""Every planted fault, by name."""

from benchmarks.planted import (
    floats,
    indexing,
    integer,
    movement,
    order,
    remainders,
    rewrites,
    stale,
)
from benchmarks.planted.fault import Fault

FAULTS = {
    each.name: each
    for module in (movement, indexing, integer, order, floats, remainders, stale, rewrites)
    for each in vars(module).values()
    if isinstance(each, Fault)
}

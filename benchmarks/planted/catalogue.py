"""Every planted fault, by name."""

from benchmarks.planted import (
    activation,
    conversion,
    convolutions,
    floats,
    fusions,
    indexing,
    integer,
    logic,
    mathematics,
    matrices,
    movement,
    normalization,
    order,
    pools,
    reduction,
    remainders,
    reshaping,
    resize,
    rewrites,
    simplifications,
    stale,
    transformer,
)
from benchmarks.planted.fault import Fault

_MODULES = (
    *(movement, indexing, integer, order, floats, remainders, stale, rewrites),
    *(transformer, convolutions, pools, resize, matrices, normalization, reduction),
    *(activation, mathematics, logic, conversion, reshaping),
    *(fusions, simplifications),
)
FAULTS = {
    each.name: each
    for module in _MODULES
    for each in vars(module).values()
    if isinstance(each, Fault)
}

"""What a finding's pictures show of its operator."""

from collections.abc import Callable, Mapping

from reference.ops import GROUPS
from reports.record.finding import Finding
from reports.render.ops import bitwise, grid_sample, origins, pad
from reports.render.pictures import Index, Notes

# Each is given the first wrong element of the output.
NOTES: Mapping[str, Callable[[Finding, Index], Notes]] = {
    **dict.fromkeys((*GROUPS["movement"], *GROUPS["indexing"]), origins.moved),
    **dict.fromkeys((*GROUPS["integer"], "BitwiseXor", "Min", "Max", "Clip"), bitwise.notes),
    **dict.fromkeys(("ReduceSum", "ReduceMin", "ReduceMax"), origins.reduced),
    **dict.fromkeys(("CumSum", "ArgMin", "ArgMax", "TopK"), origins.along_the_axis),
    **dict.fromkeys(("ScatterElements", "ScatterND"), origins.scattered),
    "NonZero": origins.listed,
    "Pad": pad.notes,
    "GridSample": grid_sample.notes,
}

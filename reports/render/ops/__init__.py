"""What a finding's pictures show of its operator. One without an entry gets plain grids."""

from collections.abc import Callable, Mapping

from reports.record.finding import Finding
from reports.render.ops import bitwise, grid_sample, pad
from reports.render.pictures import Index, Notes

# Each is given the first wrong element of the output.
NOTES: Mapping[str, Callable[[Finding, Index], Notes]] = {
    "Pad": pad.notes,
    "GridSample": grid_sample.notes,
    "BitwiseXor": bitwise.notes,
}

"""What a finding's pictures show of its operator."""

from collections.abc import Callable, Mapping

from reference.kit import roles
from reference.kit.operator import Flow
from reference.registry import OPERATORS
from reference.schema import DECLARED
from reports.record.finding import Finding
from reports.render.ops import bitwise, grid_sample, origins, pad
from reports.render.pictures import Index, Notes

# Each is given the first wrong element of the output.
_OWN: Mapping[str, Callable[[Finding, Index], Notes]] = {
    **dict.fromkeys(("ScatterElements", "ScatterND"), origins.scattered),
    "OneHot": origins.moved,
    "NonZero": origins.listed,
    "Pad": pad.notes,
    "GridSample": grid_sample.notes,
}


def notes_of(finding: Finding, at: Index) -> Notes:
    """An operator without a picture of its own gets the one that its roles suggest."""
    operator = OPERATORS[finding.op]
    if finding.case.is_graph or finding.op in DECLARED:
        return Notes()
    if finding.op in _OWN:
        return _OWN[finding.op](finding, at)
    if operator.flow is Flow.MOVES:
        return origins.moved(finding, at)
    if operator.row is None:
        return origins.summed(finding, at)
    if operator.named(roles.Axes):
        return origins.reduced(finding, at)
    if operator.is_along_one_axis:
        return origins.along_the_axis(finding, at)
    has_bits = operator.flow is not Flow.MEASURES and finding.case.tensor(0).dtype.kind != "O"
    return bitwise.notes(finding, at) if has_bits else Notes()

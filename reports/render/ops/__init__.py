"""What a finding's pictures show of its operator."""

from collections.abc import Callable, Mapping

from reference.kit import roles
from reference.kit.operator import Flow, Plain, Span
from reference.registry import OPERATORS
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
    if finding.case.is_graph:
        return Notes()
    if finding.op in _OWN:
        return _OWN[finding.op](finding, at)
    if operator.flow is Flow.MOVES:
        return origins.moved(finding, at)
    if operator.has_dimensions:
        return origins.summed(finding, at)
    if operator.named(roles.Axes):
        return origins.reduced(finding, at)
    if operator.is_along_one_axis:
        return origins.along_the_axis(finding, at)
    is_unary = (
        operator.row is Plain
        and len(finding.case.inputs) == 1
        and operator.flow is not Flow.MEASURES
    )
    is_elementwise = is_unary or operator.row is Span
    return (
        bitwise.notes(finding, at)
        if is_elementwise and finding.case.tensor(0).dtype.kind != "O"
        else Notes()
    )

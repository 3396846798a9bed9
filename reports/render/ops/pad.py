"""What was cropped, and what was added."""

from reference.kit.operator import Node
from reference.ops.pad import pad
from reports.record.finding import Finding
from reports.render.pictures import Index, Notes


def notes(finding: Finding, at: Index) -> Notes:
    node = pad.read(finding.case)
    assert isinstance(node, Node)
    extents = node.rows

    def cropped(index: Index) -> str:
        pairs = zip(index, extents, strict=True)
        return "" if all(-e.begin <= i < e.length + e.end for i, e in pairs) else "cropped"

    def padded(index: Index) -> str:
        pairs = zip(index, extents, strict=True)
        return "" if all(0 <= i - e.begin < e.length for i, e in pairs) else "padded"

    source = tuple(i - each.begin for i, each in zip(at, extents, strict=True))
    legend = {"cropped": "cropped away"} if any(e.kept < e.length for e in extents) else {}
    legend |= {"padded": "added by padding"} if any(e.growth for e in extents) else {}
    return Notes({0: source}, {0: cropped}, padded, legend)

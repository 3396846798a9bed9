"""A finding's tensors as pictures, with the wrong elements marked."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, repeat

from reference.answer import Outputs
from reports.record.finding import Finding
from reports.render import pictures
from reports.render.huge_text import show_huge
from reports.render.ops import notes_of
from reports.render.pictures import Index, Notes
from reports.render.plot import Plot, plot
from reports.render.tensors import difference, input_label, output_label, show_graph
from reports.render.text import printable, show_past


@dataclass(frozen=True)
class Illustration:
    past: Sequence[str] = ()
    graph: Sequence[str] = ()
    inputs: Sequence[pictures.Grid] = ()
    expected: Sequence[pictures.Grid] = ()
    actual: Sequence[pictures.Grid] = ()
    heat_map: pictures.HeatMap | None = None
    plot: Plot | None = None
    allowed: str = ""
    first: Index | None = None
    notes: Notes = field(default_factory=Notes)
    # In place of all the rest, for tensors that are too large to draw.
    text: Sequence[str] = ()


def illustrate(finding: Finding) -> Illustration:
    if finding.foreign:
        return Illustration()
    if finding.huge:
        return Illustration(text=show_huge(finding))
    case, expected = finding.case, finding.answer.outputs
    found = difference(finding.answer, finding.actual, exact=finding.target.is_exact)
    at = found.first if found else (0,) * (expected[0].ndim if expected else 0)
    notes = notes_of(finding, at) if expected else Notes()

    def marker(number: int, shape: Index, differs: str) -> pictures.Marker:
        if number >= len(expected) or shape != expected[number].shape:
            return lambda index: ""
        wrong = found.wrong[number] if found else None
        return lambda i: (
            f"{notes.output_mark(i)} {differs if wrong is not None and wrong[i] else ''}".strip()
        )

    inputs = [
        pictures.grid(
            input_label(case, i),
            array,
            notes.focus.get(i, ()),
            notes.marks.get(i, lambda _: ""),
            None,
        )
        for i, array in case.given()
    ]

    def grids(word: str, outputs: Outputs, others: Outputs, differs: str) -> list[pictures.Grid]:
        return [
            pictures.grid(output_label(word, n, outputs), x, at, marker(n, x.shape, differs), other)
            for n, (x, other) in enumerate(zip(outputs, chain(others, repeat(None)), strict=False))
        ]

    right = grids("expected", expected, finding.actual, "right")
    actual = grids("actual", finding.actual, expected, "wrong")
    past = list(map(printable, show_past(finding)))
    plain = Illustration(past, show_graph(case), inputs, right, actual, notes=notes)
    if found is None:
        return plain
    is_large = right[found.output].is_window
    heat_map = pictures.heat_map(found.wrong[found.output]) if is_large else None
    return replace(
        plain, heat_map=heat_map, plot=plot(finding.curve), allowed=found.allowed, first=at
    )

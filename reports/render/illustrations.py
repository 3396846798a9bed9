"""What a finding's pictures show of its operator. An operator without an entry gets plain grids."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np

from reference.case import Case
from reference.dtypes import bit_width, bits, element_at
from reference.operators import input_names
from reference.ops import pad
from reference.ops.grid_sample import rule as grid_sample
from reference.ops.grid_sample.sampling import TAPS, Sampler, points_of
from reports.record.finding import Finding
from reports.render import pictures
from reports.render.text import difference, show_graph

Index = tuple[int, ...]


@dataclass(frozen=True)
class SamplePoint:
    """The last two axes of the image, in pixels from the corner of the part that is drawn."""

    caption: str
    origin: tuple[int, int]
    size: tuple[int, int]
    taps: Sequence[tuple[int, int]]
    point: tuple[float, float]
    is_far: bool


@dataclass(frozen=True)
class _Annotations:
    """`focus` and `marks` are by input. `bit_rows` are labelled bits, and which of them differ."""

    focus: Mapping[int, Index] = field(default_factory=dict)
    marks: Mapping[int, pictures.Marker] = field(default_factory=dict)
    output_mark: pictures.Marker = lambda index: ""
    legend: Mapping[str, str] = field(default_factory=dict)
    sample: SamplePoint | None = None
    bit_rows: Sequence[tuple[str, Sequence[tuple[str, bool]]]] = ()


@dataclass(frozen=True)
class Illustration:
    graph: Sequence[str]
    inputs: Sequence[pictures.Grid]
    outputs: Sequence[pictures.Grid]
    heat_map: str
    allowed: str
    first: Index | None
    notes: _Annotations


def illustrate(finding: Finding) -> Illustration:
    case, expected, actual = finding.case, finding.answer.output, finding.actual
    found = difference(finding.answer, actual, exact=finding.target.is_exact)
    at = found.first if found else (0,) * (0 if expected is None else expected.ndim)
    notes = _Annotations()
    if expected is not None and not case.is_graph and case.op in _ANNOTATORS:
        notes = _ANNOTATORS[case.op](finding, at)

    def mark(index: Index) -> str:
        return (
            f"{notes.output_mark(index)} {'wrong' if found and found.wrong[index] else ''}".strip()
        )

    names = input_names(case)
    inputs = [
        pictures.grid(
            f"{names[i]} ({case.source(i)})",
            array,
            notes.focus.get(i, ()),
            notes.marks.get(i, lambda index: ""),
        )
        for i, array in case.given()
    ]
    outputs = [] if expected is None else [pictures.grid("expected", expected, at, mark)]
    if actual is not None:
        fits = expected is not None and actual.shape == expected.shape
        outputs.append(pictures.grid("actual", actual, at, mark if fits else lambda index: ""))
    heat_map = pictures.heat_map(found.wrong) if found and outputs[0].is_window else ""
    return Illustration(
        show_graph(case),
        inputs,
        outputs,
        heat_map,
        found.allowed if found else "",
        at if found else None,
        notes,
    )


def _pad(finding: Finding, at: Index) -> _Annotations:
    extents = pad.extents(finding.case, finding.case.tensor(0).shape)
    assert isinstance(extents, list)

    def cropped(index: Index) -> str:
        pairs = zip(index, extents, strict=True)
        return "" if all(-e.begin <= i < e.length + e.end for i, e in pairs) else "cropped"

    def padded(index: Index) -> str:
        pairs = zip(index, extents, strict=True)
        return "" if all(0 <= i - e.begin < e.length for i, e in pairs) else "padded"

    source = tuple(i - each.begin for i, each in zip(at, extents, strict=True))
    legend = {"cropped": "cropped away"} if any(e.kept < e.length for e in extents) else {}
    legend |= {"padded": "added by padding"} if any(e.growth for e in extents) else {}
    return _Annotations({0: source}, {0: cropped}, padded, legend)


@np.errstate(all="ignore")
def _grid_sample(finding: Finding, at: Index) -> _Annotations:
    case = finding.case
    sampler, x, grid = grid_sample.sampler_of(case), case.tensor(0), case.tensor(1)
    if not (x.size and grid.size and isinstance(sampler, Sampler)):
        return _Annotations()
    place = (at[0], *at[2:])
    coordinates = points_of(grid[place].reshape(1, 1, -1), np.dtype(np.float64))[1]
    position = sampler.positions(coordinates)[:, 0]
    marks: dict[int, pictures.Marker] = {1: lambda index: "tap" if index[:-1] == place else ""}
    if not np.isfinite(position).all():
        return _Annotations({1: (*place, 0)}, marks, legend={"tap": "the point's coordinates"})
    first, count = TAPS[sampler.mode]
    bases = np.rint(position) if sampler.mode == "nearest" else np.floor(position)
    taps = []
    for axis, length in enumerate(sampler.lengths):
        padded = sampler.pad(
            axis, sampler.reduce(axis, bases[axis : axis + 1]) + first + np.arange(count)
        )
        taps.append(sorted({tap for tap in padded.tolist() if tap < length}))

    def tapped(index: Index) -> str:
        is_tap = index[:2] == at[:2] and all(i in t for i, t in zip(index[2:], taps, strict=True))
        return "tap" if is_tap else ""

    near = [
        each[0] if each else int(np.clip(p, 0, n - 1))
        for each, p, n in zip(taps, position, sampler.lengths, strict=True)
    ]
    return _Annotations(
        {0: (*at[:2], *near), 1: (*place, 0)},
        {**marks, 0: tapped},
        legend={"tap": "the point's coordinates, and the taps that it reads"},
        sample=_sample_point(sampler.lengths, position.tolist(), taps, near),
    )


def _sample_point(
    lengths: Sequence[int], position: list[float], taps: list[list[int]], near: list[int]
) -> SamplePoint:
    caption = f"The point is at pixel ({', '.join(f'{each:.6g}' for each in position)})."
    if len(lengths) == 1:
        lengths, position, taps, near = (1, *lengths), [0, *position], [[0], *taps], [0, *near]
    top, left = (max(min(at - 2, n - 8), 0) for at, n in zip(near[-2:], lengths[-2:], strict=True))
    height, width = (min(n, 8) for n in lengths[-2:])
    y, x = position[-2] - top, position[-1] - left
    drawn = (min(max(y, -1.2), height + 0.2), min(max(x, -1.2), width + 0.2))
    cells = [(row - top, column - left) for row in taps[-2] for column in taps[-1]]
    cells = [(row, column) for row, column in cells if row < height and column < width]
    is_far = not math.isclose(drawn[0], y) or not math.isclose(drawn[1], x)
    return SamplePoint(caption, (top, left), (height, width), cells * all(taps), drawn, is_far)


def _bitwise(finding: Finding, at: Index) -> _Annotations:
    case, expected, actual = finding.case, finding.answer.output, finding.actual
    assert expected is not None
    if actual is None or (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        return _Annotations()
    if not expected.size:
        return _Annotations()
    focus = {index: _broadcast_index(case, index, at) for index, _ in case.given()}
    elements = [(input_names(case)[i], element_at(array, focus[i])) for i, array in case.given()]
    elements += [("expected", element_at(expected, at)), ("actual", element_at(actual, at))]
    digits = [(name, f"{int(bits(e)):0{bit_width(e.dtype)}b}") for name, e in elements]
    differs = [a != b for a, b in zip(digits[-2][1], digits[-1][1], strict=True)]
    return _Annotations(
        focus,
        {
            i: lambda index, there=there: "tap" if index == there else ""
            for i, there in focus.items()
        },
        legend={"tap": "the operands of the first wrong element"},
        bit_rows=[(name, _runs(text, differs)) for name, text in digits],
    )


def _runs(digits: str, differs: Sequence[bool]) -> list[tuple[str, bool]]:
    """Digits in bytes, joined where they agree or differ together."""
    spaced = [" " * (n > 0 and n % 8 == 0) + digit for n, digit in enumerate(digits)]
    groups = groupby(zip(spaced, differs, strict=True), lambda pair: pair[1])
    return [("".join(digit for digit, _ in group), is_wrong) for is_wrong, group in groups]


def _broadcast_index(case: Case, index: int, at: Index) -> Index:
    shape = case.tensor(index).shape
    return tuple(min(i, n - 1) for i, n in zip(at[len(at) - len(shape) :], shape, strict=True))


_ANNOTATORS: Mapping[str, Callable[[Finding, Index], _Annotations]] = {
    "Pad": _pad,
    "GridSample": _grid_sample,
    "BitwiseXor": _bitwise,
}

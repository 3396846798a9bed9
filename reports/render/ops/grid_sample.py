"""The sample point, and the taps that it reads."""

import math
from collections.abc import Sequence

import numpy as np

from reference.ops.grid_sample.rule import sampler_of
from reference.ops.grid_sample.sampling import TAPS, points_of
from reports.record.finding import Finding
from reports.render.pictures import Index, Marker, Notes, SamplePoint


@np.errstate(all="ignore")
def notes(finding: Finding, at: Index) -> Notes:
    case = finding.case
    sampler, x, grid = sampler_of(case), case.tensor(0), case.tensor(1)
    if not (x.size and grid.size and sampler):
        return Notes()
    place = (at[0], *at[2:])
    coordinates = points_of(grid[place].reshape(1, 1, -1), np.dtype(np.float64))[1]
    position = sampler.positions(coordinates)[:, 0]
    marks: dict[int, Marker] = {1: lambda index: "tap" if index[:-1] == place else ""}
    if not np.isfinite(position).all():
        return Notes({1: (*place, 0)}, marks, legend={"tap": "the point's coordinates"})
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
    padding = str(case.attributes.get("padding_mode", "zeros"))
    return Notes(
        {0: (*at[:2], *near), 1: (*place, 0)},
        {**marks, 0: tapped},
        legend={"tap": "the point's coordinates, and the taps that it reads"},
        sample=_sample_point(sampler.lengths, position.tolist(), taps, near, padding),
    )


def _sample_point(
    lengths: Sequence[int],
    position: list[float],
    taps: list[list[int]],
    near: list[int],
    padding: str,
) -> SamplePoint:
    names = [*"xyz", *(f"coordinate {n}" for n in range(3, len(position)))]
    where = ", ".join(f"{name}={x:.6g}" for name, x in zip(names, position[::-1], strict=False))
    caption = f"The point is at pixel {where}, with padding_mode={padding}."
    if len(lengths) == 1:
        lengths, position, taps, near = (1, *lengths), [0, *position], [[0], *taps], [0, *near]
    top, left = (max(min(at - 2, n - 8), 0) for at, n in zip(near[-2:], lengths[-2:], strict=True))
    height, width = (min(n, 8) for n in lengths[-2:])
    y, x = position[-2] - top, position[-1] - left
    drawn = (min(max(y, -1.2), height + 0.2), min(max(x, -1.2), width + 0.2))
    cells = [(row - top, column - left) for row in taps[-2] for column in taps[-1]]
    cells = [(row, column) for row, column in cells if row < height and column < width]
    is_far = not math.isclose(drawn[0], y) or not math.isclose(drawn[1], x)
    return SamplePoint(
        caption, (top, left), (height, width), cells if all(taps) else [], drawn, is_far
    )

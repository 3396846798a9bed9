"""Shapes, weighted to where kernels change their path."""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

from reference.case import nominal_size
from strategies.choices import Choices
from strategies.plans import Plan

# The most elements of each size band. "long" is one axis past a 16-bit index and past the limit of
# a launch grid's second and third dimension.
BANDS = {"tiny": 16, "small": 512, "medium": 8192, "large": 100_000}
LONG_AXIS = 65_536

# Settings at the ends of int32 and int64, and those that a narrower type takes for small.
EXTREMES = (2**31 - 1, 2**63 - 1, 2**31, 2**32, 2**32 + 1, 2**63 - 2)

_SHORT = (1, 2, 3, 2, 3, 4, 5, 1, 2, 3, 4, 6, 7)
# Vector, warp and block widths, and their common multiples.
_WIDTHS: list[int] = sorted(2**power * factor for power in range(2, 19) for factor in (1, 3))


class Size(NamedTuple):
    band: str
    elements: int


def _growing(band: str, low: int, high: int, count: int) -> list[Size]:
    return [Size(band, round(low * (high / low) ** (step / count))) for step in range(count)]


# A size is one choice from an ascending list, so Hypothesis can bisect it across the bands.
SIZES = {
    "tiny": [Size("tiny", elements) for elements in range(1, 17) for _ in range(5)],
    "small": [*(Size("small", n) for n in range(17, 96)), *_growing("small", 96, 512, 48)],
    "medium": _growing("medium", 513, 8192, 36),
    "large": _growing("large", 8193, 100_000, 10),
    "long": [Size("long", LONG_AXIS + most) for most in (64, 64, 5000, 5000, 70_000, 70_000)],
}
SIZES["any"] = [size for band in SIZES.values() for size in band]
SIZES["few"] = [size for size in SIZES["any"] if size.elements <= 64]


def band_of(shapes: Sequence[Sequence[int]]) -> str:
    if max(max(shape, default=0) for shape in shapes) > LONG_AXIS:
        return "long"
    elements = max(map(nominal_size, shapes))
    return next((name for name, most in BANDS.items() if elements <= most), "large")


def signed(choices: Choices, number: int) -> int:
    """The number, or its counterpart at the negative end of a type."""
    return -1 - number if choices.one_in(2) else number


def width(choices: Choices, least: int) -> int:
    """A length of about `least`, mostly on or next to a width that kernels care about."""
    if choices.integer(0, 2) == 0:
        return least + choices.integer(0, least // 8)
    return next(each for each in _WIDTHS if each >= least) + choices.pick((0, 1, -1))


def shape(choices: Choices, rank: int, size: Size, bulk: int | None = None) -> list[int]:
    """A shape of about `size`, in which the axis `bulk`, or any, is the long one."""
    if rank == 0:
        return []
    lengths = [choices.pick(_SHORT) for _ in range(rank - 1)]
    if size.band == "long":
        lengths = fit(lengths, choices.pick((1, 2, 4)))
        length = choices.integer(LONG_AXIS + 1, size.elements)
    elif size.band == "tiny":
        lengths = fit(lengths, size.elements)
        length = size.elements // math.prod(lengths)
    else:
        if lengths and choices.one_in(2):
            second = width(choices, choices.integer(4, math.isqrt(size.elements)))
            lengths[choices.integer(0, rank - 2)] = second
        lengths = fit(lengths, size.elements // 2)
        length = min(width(choices, -(-size.elements // math.prod(lengths))), LONG_AXIS)
    if bulk is None:
        bulk = rank - 1 if choices.one_in(3) else choices.integer(0, rank - 1)
    return [*lengths[:bulk], length, *lengths[bulk:]]


def planned(plan: Plan, choices: Choices, *, is_dense: bool = False) -> list[int]:
    """A shape with the plan's rank and size, and aligned or empty as it says.

    Kernels drop axes of length 1, so a high rank only stays high in a dense shape, which has none.
    A plan for a node in a graph may give the shape itself.
    """
    if "shape" in plan.knobs:
        return list(plan.knobs["shape"])
    lengths = shape(choices, plan.knobs["rank"], plan.knobs["size"])
    if is_dense:
        lengths = fit([max(length, 2) for length in lengths], 2 * BANDS["large"])
    if plan.knobs["aligned"]:
        align(choices, lengths)
    if plan.knobs["empty"] == "input" and lengths:
        lengths[choices.integer(0, len(lengths) - 1)] = 0
    return lengths


def axis_of(choices: Choices, lengths: Sequence[int]) -> int:
    """An axis to work along: mostly the longest, which is where algorithms differ."""
    if choices.one_in(3) or 0 in lengths:
        return choices.integer(0, len(lengths) - 1)
    return lengths.index(max(lengths))


def fit(lengths: Sequence[int], budget: int, keep: Collection[int] = ()) -> list[int]:
    """Halve the longest axes, except those in `keep`, until there are at most `budget` elements."""
    result = list(lengths)
    while nominal_size(result) > budget:
        axes = [axis for axis, length in enumerate(result) if length > 1 and axis not in keep]
        if not axes:
            break
        longest = max(axes, key=result.__getitem__)
        result[longest] = (result[longest] + 1) // 2
    return result


def align(choices: Choices, lengths: list[int]) -> None:
    """Make the rows a whole number of vectors."""
    if lengths:
        multiple = choices.pick(
            (4, 16, 8, 16) if math.prod(lengths[:-1]) < BANDS["medium"] // 4 else (4,)
        )
        lengths[-1] = -(-lengths[-1] // multiple) * multiple

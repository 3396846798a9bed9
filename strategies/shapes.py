"""Shapes, weighted to where kernels change their path."""

import math
from collections.abc import Collection, Sequence

from strategies.choices import Choices

# The least and most elements of each size band. "long" is one axis past a 16-bit index and past
# the limit of a launch grid's second and third dimension.
BANDS = {"tiny": (1, 16), "small": (17, 512), "medium": (513, 8192), "large": (8193, 100_000)}
LONG_AXIS = 65_536

_SHORT = (1, 2, 3, 2, 3, 4, 5, 1, 2, 3, 4, 6, 7)
# Around vector, warp and block widths, and their common multiples.
_WIDTHS: list[int] = sorted(
    {2**power * k + step for power in range(2, 17) for k in (1, 3) for step in (-1, 0, 1)}
)


def band_of(shapes: Sequence[Sequence[int]]) -> str:
    if max(max(shape, default=0) for shape in shapes) > LONG_AXIS:
        return "long"
    elements = max(math.prod(max(length, 1) for length in shape) for shape in shapes)
    return next((name for name, (_, most) in BANDS.items() if elements <= most), "large")


def width(choices: Choices, low: int, high: int) -> int:
    """A length in [low, high], mostly on or next to a width that kernels care about."""
    options = [each for each in _WIDTHS if low <= each <= high]
    if options and not choices.one_in(3):
        return choices.pick(options)
    return choices.integer(low, high)


def long_axis(choices: Choices) -> int:
    return LONG_AXIS + choices.integer(1, choices.pick((64, 5_000, 70_000)))


def shape(choices: Choices, rank: int, size: str, stretched: int | None = None) -> list[int]:
    """A shape in the band `size`, in which the axis `stretched`, or any, makes up the bulk."""
    lengths = [choices.pick(_SHORT) for _ in range(rank)]
    if size == "tiny" or rank == 0:
        return fit(lengths, BANDS["tiny"][1])
    if stretched is None:
        stretched = rank - 1 if choices.one_in(3) else choices.integer(0, rank - 1)
    lengths[stretched] = 1
    if size == "long":
        lengths = fit(lengths, choices.pick((1, 2, 4)))
        lengths[stretched] = long_axis(choices)
        return lengths
    least, most = BANDS[size]
    second = choices.integer(0, rank - 1)
    if second != stretched and choices.one_in(2):
        lengths[second] = width(choices, 4, math.isqrt(most))
    lengths = fit(lengths, most // 3)
    rest = math.prod(lengths)
    lengths[stretched] = width(choices, -(-least // rest), min(most // rest, LONG_AXIS))
    return lengths


def fit(lengths: Sequence[int], budget: int, keep: Collection[int] = ()) -> list[int]:
    """Halve the longest axes, except those in `keep`, until there are at most `budget` elements."""
    result = list(lengths)
    while math.prod(result) > budget:
        axes = [axis for axis, length in enumerate(result) if length > 1 and axis not in keep]
        if not axes:
            break
        longest = max(axes, key=result.__getitem__)
        result[longest] = (result[longest] + 1) // 2
    return result


def align(choices: Choices, lengths: list[int]) -> None:
    """Make the rows a whole number of vectors."""
    if lengths:
        multiple = choices.pick((4, 16, 8, 16) if math.prod(lengths[:-1]) <= 2048 else (4,))
        lengths[-1] = -(-lengths[-1] // multiple) * multiple

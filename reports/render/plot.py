"""A function's error against its input, as SVG paths."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from reference.dtypes import Array

_WIDTH, _HEIGHT = 320, 120
# Inputs nearer to 0 than this share the middle of the plot.
_NEAREST = 1e-3
_TICKS = 5


@dataclass(frozen=True)
class Plot:
    """`inputs` and `errors` are the ticks of the axes, each a place with its label."""

    allowed: str
    within: str
    beyond: str
    inputs: Sequence[tuple[float, str]]
    errors: Sequence[tuple[float, str]]


def _dots(xs: Array, ys: Array) -> str:
    return "".join(f"M{x:.0f} {y:.0f}h0" for x, y in zip(xs, ys, strict=True))


@np.errstate(all="ignore")
def plot(curve: Sequence[tuple[float, float, float]]) -> Plot | None:
    if not curve:
        return None
    inputs, errors, allowed = np.array(curve).T
    across = np.sign(inputs) * (np.log(np.abs(inputs) + _NEAREST) - np.log(_NEAREST))
    reach, top = max(np.abs(across).max(), 1), np.log1p(max(errors.max(), 10))
    xs = (across / reach + 1) * _WIDTH / 2
    ys, limits = (_HEIGHT * (1 - np.minimum(np.log1p(each) / top, 1)) for each in (errors, allowed))
    outline = "".join(f"L{x:.0f} {y:.0f}" for x, y in zip(xs, limits, strict=True))
    shares, is_beyond = np.linspace(0, 1, _TICKS), errors > allowed
    values = np.sign(2 * shares - 1) * np.exp(np.abs(2 * shares - 1) * reach + np.log(_NEAREST))
    return Plot(
        f"M0 {_HEIGHT}{outline}V{_HEIGHT}Z",
        _dots(xs[~is_beyond], ys[~is_beyond]),
        _dots(xs[is_beyond], ys[is_beyond]),
        [(_WIDTH * each, f"{value:.3g}") for each, value in zip(shares, values, strict=True)],
        [(_HEIGHT * (1 - each), f"{np.expm1(each * top):.2g}") for each in shares],
    )

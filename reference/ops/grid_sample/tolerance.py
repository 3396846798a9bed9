"""What another runtime's GridSample may return: the tolerance of docs/semantics.md."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from reference.answer import PRECISION_ONLY, Outputs, Tolerance
from reference.dtypes import (
    Array,
    components,
    float_info,
    integer_range,
    is_float,
    is_integer,
    same_elements,
)
from reference.intervals.interval import Interval
from reference.ops.grid_sample.sampling import (
    TAPS,
    Sampler,
    from_rows,
    points_of,
    table_of,
    to_rows,
)
from reference.ops.grid_sample.windows import Windows, windows

CLAMPED_CENTRE = "clamps the sample point instead of each tap"
DEVIATIONS = (CLAMPED_CENTRE,)

_FLOAT32, _FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
# The cubic weights' absolute values add up to this at most.
_CUBIC_GAIN = 1.375
# How far one axis's weights may be off together, in units of roundoff. Linear rounds 1 - t once.
# Cubic is taken at its worst, as a sum of powers of the distance d: a term rounds once for each of
# its factors, and each partial sum once more. That is 72 for an outer tap (d <= 2), and 10 for an
# inner one (d <= 1).
_WEIGHT_ROUNDOFFS = {"linear": 1, "cubic": 2 * 72 + 2 * 10}
# Differences of taps and Horner forms have intermediates a few times larger than any tap.
_HEADROOM = 16


class Precision(NamedTuple):
    """The position's machine epsilon, and the weighted sum's error relative to its largest tap."""

    position: float
    weighing: float


@dataclass(frozen=True, eq=False)
class _Points:
    """The sample points in float64, shaped (axes, points), and which of them have no meaning."""

    batch: Array
    coordinates: Array
    positions: Array
    lost: Array

    def slack(self, sampler: Sampler, epsilon: float) -> Array:
        lengths = np.array(sampler.lengths)[:, None]
        return np.asarray(epsilon * (np.abs(self.coordinates) + 1) * lengths)

    def clamped(self, sampler: Sampler, margin: float) -> "_Points":
        """With each position that is more than `margin` outside the pixels' centres moved in."""
        last = np.array(sampler.lengths)[:, None] - 1
        beyond = (self.positions < -margin) | (self.positions > last + margin)
        positions = np.where(beyond, np.clip(self.positions, 0, last), self.positions)
        return _Points(self.batch, np.where(beyond, 1, self.coordinates), positions, self.lost)

    def only(self, chosen: Array) -> "_Points":
        return _Points(
            self.batch[chosen],
            self.coordinates[:, chosen],
            self.positions[:, chosen],
            self.lost[chosen],
        )


@dataclass(frozen=True, eq=False)
class _GridTolerance(Tolerance):
    """With `is_coarse`, the target has declared that it computes in a narrower type."""

    sampler: Sampler
    x: Array
    grid: Array
    output: Array
    is_coarse: bool = False

    @cached_property
    def _sum_type(self) -> np.dtype[np.floating]:
        return _FLOAT64 if self.x.dtype in (np.float64, np.complex128) else _FLOAT32

    @cached_property
    def _position_type(self) -> np.dtype[np.floating]:
        return self._sum_type if self.grid.dtype == np.float64 else _FLOAT32

    @cached_property
    def _precision(self) -> Precision:
        return self._coarser if self.is_coarse else self._usual

    @cached_property
    def _usual(self) -> Precision:
        roundoff = float(float_info(self._sum_type).eps) / 2
        return Precision(float(float_info(self._position_type).eps), self._roundoffs * roundoff)

    @cached_property
    def _gain(self) -> float:
        """The most that the absolute values of all weights add up to."""
        return _CUBIC_GAIN ** len(self.sampler.lengths) if self.sampler.mode == "cubic" else 1.0

    @cached_property
    def _taps(self) -> int:
        return int(TAPS[self.sampler.mode][1] ** len(self.sampler.lengths))

    @cached_property
    def _roundoffs(self) -> float:
        """The worst error of the weighted sum in any order, in roundoffs of its largest tap.

        A tap is multiplied once for each axis and then goes through at most taps - 1 additions.
        One axis's error in its weights is scaled by the weights of the others.
        """
        axes = len(self.sampler.lengths)
        others = self._gain ** ((axes - 1) / axes)
        weights = axes * _WEIGHT_ROUNDOFFS.get(self.sampler.mode, 0) * others
        return float((axes + self._taps - 1) * self._gain + weights)

    @cached_property
    def _coarser(self) -> Precision:
        """Computing in the tensors' own narrow types, or in float32 where float64 is due."""
        types = [self.grid.dtype, self.x.dtype]
        narrow = [float(float_info(t).eps) for t in types if t.name.endswith("float16")]
        epsilon = max(narrow, default=float(float_info(_FLOAT32).eps))
        # The worst case would excuse nearly any 16-bit result, and errors mostly cancel.
        likely = math.sqrt(2 * self._roundoffs) * epsilon
        return Precision(epsilon, max(likely, self._usual.weighing))

    @cached_property
    def _points(self) -> _Points:
        batch, coordinates = points_of(self.grid, _FLOAT64)
        reach = (np.abs(coordinates) + 1) * np.array(self.sampler.lengths)[:, None]
        lost = ~(reach < float(float_info(self._position_type).max)).all(axis=0)
        coordinates[:, lost] = 0
        return _Points(batch, coordinates, self.sampler.positions(coordinates), lost)

    def _has_lost_points(self) -> bool:
        farthest = float(np.abs(self.grid.astype(np.float64)).max())
        return not farthest < 1e29 and bool(self._points.lost.any())

    def _differences(self, actual: Array) -> tuple[Array, Array]:
        """Which elements equal the reference's, as rows, and the points where some do not.

        The reference is within its own tolerance, so only those points need a window.
        """
        same = to_rows(same_elements(actual, self.output, any_nan=True), split=False)
        return same, np.flatnonzero(~same.all(axis=0) & ~self._points.lost)

    def _is_wrong_far_out(self, actual: Array) -> bool:
        """Where float32 has no fraction left, any garbage would pass for a lack of precision."""
        wrong = to_rows(~self._accepts(actual, self._precision), split=False).any(axis=0)
        return bool((np.abs(self._points.positions[:, wrong]) >= 2**23).any())

    def accepts(self, actual: Outputs) -> Outputs:
        return (self._accepts(actual[0], self._precision),)

    @abstractmethod
    def _accepts(self, actual: Array, precision: Precision) -> Array: ...

    def _between(self, low: Array, high: Array) -> Interval:
        """The limits are rows, and NaN for an open output."""
        low, high = (from_rows(each, self.output.shape) for each in (low, high))
        return Interval(low, high, np.isnan(low)).opened(np.isnan(low))

    def _shaped(self, accepted: Array) -> Array:
        return np.asarray(from_rows(accepted | self._points.lost, self.output.shape).all(axis=-1))


class NearestTolerance(_GridTolerance):
    def has_open_outputs(self) -> bool:
        return self._has_lost_points()

    def deviation(self, outputs: Outputs) -> str | None:
        (actual,) = outputs
        is_coarse = (
            not self._is_wrong_far_out(actual) and self._accepts(actual, self._coarser).all()
        )
        return PRECISION_ONLY if is_coarse else None

    @np.errstate(all="ignore")
    def choices(self, output: int, flat_index: int) -> Array | None:
        entry, channel, *place = np.unravel_index(flat_index, self.output.shape)
        point = np.ravel_multi_index((entry, *place), self.grid.shape[:-1])
        if self._points.lost[point]:
            return None
        window = self._windows(self._points.only(np.array([point])), self._precision)
        return window.values(self._table[channel : channel + 1], slice(None)).ravel()

    @np.errstate(all="ignore")
    def hull(self, output: int) -> Interval | None:
        if not is_float(self.x.dtype):
            return None
        low, high = np.zeros((2, len(self._table), len(self._points.batch)))
        for part, values in self._windows(self._points, self._precision).groups(self._table):
            flat = values.reshape(len(values), -1, values.shape[-1]).astype(np.float64)
            low[:, part], high[:, part] = flat.min(axis=1), flat.max(axis=1)
        return self._between(np.where(self._points.lost, np.nan, low), high)

    @cached_property
    def _table(self) -> Array:
        return table_of(to_rows(self.x, split=False))

    @np.errstate(all="ignore")
    def _accepts(self, actual: Array, precision: Precision) -> Array:
        accepted, differing = self._differences(actual)
        if len(differing):
            rows = to_rows(actual, split=False)
            found = self._windows(self._points.only(differing), precision)
            for part, values in found.groups(self._table):
                chosen = differing[part]
                allowed = values.reshape(len(rows), -1, len(chosen))
                matches = same_elements(allowed, rows[:, None, chosen], any_nan=True)
                accepted[:, chosen] |= matches.any(axis=1)
        return self._shaped(accepted)

    def _windows(self, points: _Points, precision: Precision) -> Windows:
        sampler, positions = self.sampler, points.positions
        # Such positions are exact in any order of evaluation, so the tie rule is really tested.
        exact = (
            (points.coordinates * 256 % 1 == 0)
            & (np.abs(points.coordinates) <= 8)
            & (np.array(sampler.lengths)[:, None] <= 4096)
        )
        slack = np.where(exact, 0, points.slack(sampler, precision.position))
        lowest, highest = np.rint(positions - slack), np.rint(positions + slack)
        if sampler.padding == "reflection":
            for axis, position in enumerate(positions):
                other = exact[axis] & self._reflecting_first_differs(axis, position)
                lowest[axis, other] = np.floor(position[other])
                highest[axis, other] = np.ceil(position[other])
        return windows(sampler, points.batch, lowest, highest)

    def _reflecting_first_differs(self, axis: int, position: Array) -> Array:
        sampler = self.sampler
        period, margin = sampler.period(axis), 0 if sampler.aligned else 0.5
        phase = (position + margin) % period
        reflected = np.minimum(phase, period - phase) - margin
        first, last = (
            sampler.pad(axis, sampler.reduce(axis, np.rint(each))) for each in (reflected, position)
        )
        return np.asarray(first != last)


class InterpolationTolerance(_GridTolerance):
    def has_open_outputs(self) -> bool:
        if self._has_lost_points():
            return True
        return not self._is_tame() and bool(np.isnan(self._all_limits[0]).any())

    def deviation(self, outputs: Outputs) -> str | None:
        (actual,) = outputs
        if self._is_wrong_far_out(actual):
            return None
        explained = self._accepts(actual, self._coarser)
        if explained.all():
            return PRECISION_ONLY
        if (self.sampler.mode, self.sampler.padding) == ("cubic", "border"):
            # Some runtimes clamp every point, others only those beyond the image's outer edge.
            for margin in (0, 0.5):
                explained |= self._accepts(actual, self._precision, clamp_beyond=margin)
            if explained.all():
                return CLAMPED_CENTRE
        return None

    @np.errstate(all="ignore")
    def interval(self, output: int) -> Interval:
        return self._between(*self._all_limits)

    @cached_property
    def _table(self) -> Array:
        return table_of(to_rows(self.x, split=True).astype(np.float64))

    @cached_property
    def _all_limits(self) -> tuple[Array, Array]:
        return self._limits(self._points, self._precision)

    def _is_tame(self) -> bool:
        """Whether the data is so far from its type's limits that no window need be looked at."""
        parts = components(self.x)
        largest = float(np.abs(parts if parts.dtype == _FLOAT32 else parts.astype(_FLOAT64)).max())
        if not is_integer(self.x.dtype):
            return largest * self._gain * _HEADROOM < float(float_info(self.x.dtype).max)
        low, high = integer_range(self.x.dtype)
        if self.sampler.mode == "linear":
            return largest < max(2**19, high / 2)
        return low < 0 and largest * self._gain < high / 2

    @np.errstate(all="ignore")
    def _accepts(
        self, actual: Array, precision: Precision, clamp_beyond: float | None = None
    ) -> Array:
        same, differing = self._differences(actual)
        rows = to_rows(actual, split=True)
        accepted = same.repeat(len(rows) // len(same), axis=0)
        if len(differing):
            points = self._points.only(differing)
            if clamp_beyond is not None:
                points = points.clamped(self.sampler, clamp_beyond)
            low, high = self._limits(points, precision)
            values = rows[:, differing].astype(np.float64)
            # A deviation may open more outputs, and that must not pass for an explanation.
            is_plain = precision == self._precision and clamp_beyond is None
            is_open = np.isnan(low) if is_plain else self._open[:, differing]
            accepted[:, differing] |= is_open | ((low <= values) & (values <= high))
        return self._shaped(accepted)

    @cached_property
    def _open(self) -> Array:
        return np.asarray(np.isnan(self._all_limits[0]))

    def _limits(self, points: _Points, precision: Precision) -> tuple[Array, Array]:
        """The lowest and highest allowed result as (rows, points), both NaN for an open output."""
        sampler, table, positions = self.sampler, self._table, points.positions
        slack = points.slack(sampler, precision.position)
        value = sampler.interpolate(table, points.batch, positions)
        lowest, highest = np.floor(positions - slack), np.floor(positions + slack)
        least, most, drift = _survey(windows(sampler, points.batch, lowest, highest), table, slack)

        is_cubic = sampler.mode == "cubic"
        steepness = 1.5 * self._gain / _CUBIC_GAIN if is_cubic else 1
        overshoot = (self._gain - 1) * (most / 2 - least / 2)
        low = np.maximum(value - steepness * drift, least - overshoot)
        high = np.minimum(value + steepness * drift, most + overshoot)
        largest = np.maximum(-least, most)
        rounding = precision.weighing * largest
        if not is_integer(self.x.dtype):
            # What is rounded to X's type is the runtime's result, which far out is not `value`.
            info = float_info(self.x.dtype)
            rounding += float(info.eps) * np.maximum(-low, high)
            # Subnormals may be flushed to zero: each tap, each product and sum, and the result.
            normal, working = (
                float(float_info(t).smallest_normal) for t in (self.x.dtype, self._sum_type)
            )
            rounding += (
                self._gain * (np.minimum(largest, normal) + 2 * self._taps * working) + normal
            )
        low, high = low - rounding, high + rounding

        closed = largest * (self._gain * _HEADROOM) < float(float_info(self._sum_type).max)
        if is_integer(self.x.dtype):
            bottom, top = (float(limit) for limit in integer_range(self.x.dtype))
            closed &= (value >= bottom - rounding) & (value <= top + rounding)
            closed &= (low > bottom - 0.5) | (least >= 0) & (not is_cubic)
            closed &= high < top + 0.5
            low, high = np.floor(low), np.ceil(high)
        else:
            top = float(float_info(components(self.x).dtype).max)
            closed &= (low >= -top) & (high <= top)
        is_open = ~closed | points.lost
        low[is_open] = high[is_open] = np.nan
        return low, high


def _survey(found: Windows, table: Array, slack: Array) -> tuple[Array, Array, Array]:
    """Each window's least and greatest value, and the sum over axes of slack times largest step."""
    least, most, drift = np.zeros((3, len(table), len(found.batch)))
    for part, values in found.groups(table):
        flat = (len(table), -1, values.shape[-1])
        least[:, part] = values.reshape(flat).min(axis=1)
        most[:, part] = values.reshape(flat).max(axis=1)
        for axis in range(len(slack)):
            along = values.swapaxes(1, axis + 1)
            steps = np.abs(along[:, 1:] - along[:, :-1]).reshape(flat)
            drift[:, part] += slack[axis, part] * steps.max(axis=1)
    return least, most, drift

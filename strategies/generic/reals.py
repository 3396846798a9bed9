"""Values for floating-point operators, which decide as much as the tolerance does.

A misplaced epsilon needs a tiny variance, a missing maximum needs logits beyond 89, and a lost term
of a long sum only shows among whole numbers, whose sum is exact.
"""

import math
from collections.abc import Sequence

import numpy as np

from reference.case import Case
from reference.cells import data_of
from reference.dtypes import (
    Array,
    DType,
    bit_width,
    float_info,
    integer_range,
    is_float,
    is_integer,
)
from reference.intervals.sums import counts_to
from strategies.generic import contents, long_axes, numbers
from strategies.plans import Knobs, Plan, in_proportion
from strategies.values import STYLES, Filling

_ELEMENTS = {"normal": 3, "any": 4, "spread": 2, "tiny": 1, "halves": 2, "wide": 2, "near 1": 1}
ELEMENT_KNOBS: Knobs = {"values": _ELEMENTS}
_LINES = {"normal": 6, "spread": 3, "offset": 2, "tiny": 2, "equal": 1, "dominant": 2}
LINE_KNOBS: Knobs = {"values": _LINES}
MASKED_LINE_KNOBS: Knobs = {"values": {**_LINES, "masked": 3}}
FACTOR_KNOBS: Knobs = {"values": {"normal": 4, "whole": 5, "one-hot": 2, "spread": 1}}

_LARGEST_FACTOR = 3
# So few terms of a long sum leave each visible in a mean, or in a result of 16 bits.
_FEW_TERMS = 32


def is_left_to_chance(plan: Plan, like: Array, filling: Filling) -> bool:
    """Plain values are what Hypothesis shrinks to. Arbitrary ones have NaNs, and overflow."""
    is_arbitrary = plan.knobs["kind"] == "unspecified" or plan.knobs["values"] == "any"
    return is_arbitrary or STYLES[filling.style] == "plain" or not like.size


def by_chance(plan: Plan, knobs: Knobs, filling: Filling) -> Plan:
    """For an operator whose knobs were released for integers, and so cannot grow."""
    return plan.with_knobs(values=in_proportion(knobs["values"], 16)[filling.seed % 16])


@np.errstate(over="ignore", invalid="ignore")
def portable(computed: Array) -> Array:
    """Without what differs between processors, since baselines count on the same cases everywhere.

    NumPy's powers, logarithms and sines differ in the last bits of a float64, and in a NaN's sign.
    """
    fractions, exponents = np.frexp(computed.astype(np.float64))
    rounded = np.ldexp(fractions.astype(np.float32).astype(np.float64), exponents)
    return np.where(np.isnan(rounded), np.nan, rounded).astype(computed.dtype)


def _powers_of_two(low: float, high: float, like: Array, rng: np.random.Generator) -> Array:
    """Their exponents are any real numbers between `low` and `high`."""
    return portable(np.exp2(rng.uniform(low, high, like.shape)))


def _deviation(kind: str, dtype: DType, rng: np.random.Generator) -> float:
    """A spread reaches where exp overflows, in the type or in float32. A tiny one has a variance
    below the usual epsilons."""
    overflows = math.log(float(float_info(dtype).max))
    scales = {"spread": (5, overflows / 2, 60), "tiny": (1e-2, 1e-3, 1e-4)}
    return float(rng.choice(scales.get(kind, (1,))))


@np.errstate(over="ignore")
def elements(plan: Plan, case: Case, index: int, filling: Filling) -> Array:
    """For an operator that works on each element."""
    like, rng = case.tensor(index), filling.rng(index)
    if is_left_to_chance(plan, like, filling) or not is_float(like.dtype):
        return numbers.addable(plan, contents.fill(plan, case, index, filling), 2, filling)
    kind, info = plan.knobs["values"], float_info(like.dtype)
    data = rng.normal(0, _deviation(kind, like.dtype, rng), like.shape)
    if kind == "halves":  # Ties, thresholds and equal operands, and the numbers next to them.
        data = (
            np.rint(data * 6)
            / 2
            * (1 + float(info.eps) / 2 * rng.choice((0, 0, -1, 2), like.shape))
        )
    elif kind == "wide":
        most = rng.choice((12, info.maxexp - 3))
        data = data * _powers_of_two(-most, most, like, rng)
    elif kind == "near 1":
        data = rng.choice((1, 1, -1)) + data * _powers_of_two(-info.nmant, -1, like, rng)
    return np.asarray(data).astype(like.dtype)


def count_of_values(dtype: DType) -> int:
    return int(2 ** min(bit_width(dtype), 16))


def every_value(plan: Plan, case: Case, index: int, filling: Filling) -> Array:
    """Each pattern of a type's highest 16 bits, which is each value of a narrow type."""
    like, rng = case.tensor(index), filling.rng(index)
    spare, unsigned = max(bit_width(like.dtype) - 16, 0), f"u{like.itemsize}"
    high = (np.arange(like.size) % count_of_values(like.dtype)).astype(unsigned) << spare
    low = rng.integers(2**spare, size=like.size).astype(unsigned)
    return np.asarray(high | low).view(like.dtype)


@np.errstate(over="ignore")
def lines(plan: Plan, case: Case, index: int, filling: Filling) -> Array:
    """For an operator that normalizes its first input along axes. The others are its weights."""
    like, rng, kind = case.tensor(index), filling.rng(index), plan.knobs["values"]
    if is_left_to_chance(plan, like, filling) or not is_float(like.dtype):
        return contents.fill(plan, case, index, filling)
    if index:
        return rng.normal(index == 1, 0.5, like.shape).astype(like.dtype)
    data = np.array(rng.normal(0, _deviation(kind, like.dtype, rng), like.shape))
    if kind == "offset":
        data += rng.choice((-100, 10, 100, 1000))
    elif kind == "equal":
        data[...] = rng.normal(0, 3)
    elif kind == "dominant":
        data[rng.random(like.shape) < 2 / max(like.shape, default=1)] = rng.choice((-30, 12, 100))
    elif kind == "masked":
        data = _masked(data, case, rng)
    return data.astype(like.dtype)


def _masked(data: Array, case: Case, rng: np.random.Generator) -> Array:
    """Scattered elements are masked, or as by padding the start or the end of each line."""
    node, is_masked = contents.node_of(case), rng.random(data.shape) < rng.choice((0.1, 0.5))
    if node and node.axes and rng.random() < 2 / 3:
        places: Array = np.indices(data.shape, sparse=True)[node.axis]
        kept = rng.integers(places.size, size=data.max(node.axis, keepdims=True).shape)
        is_masked = places < kept if rng.random() < 1 / 2 else places > kept
    lowest = rng.choice((-np.inf, -np.inf, -1e4, float(float_info(case.tensor(0).dtype).min)))
    return np.where(is_masked, lowest, data)


@np.errstate(all="ignore")
def traits_of_lines(data: Array, axes: Sequence[int], epsilon: float) -> dict[str, bool]:
    """What is hard about normalizing these values along these axes."""
    x = data.astype(np.float64) if data.size else np.ones([1] * data.ndim)
    means, deviations = np.abs(x.mean(tuple(axes))), x.std(tuple(axes))
    return {
        "a mean far above its deviation": ((means > 30 * deviations) & (deviations > 0)).any(),
        "a variance near epsilon": data.size > 0 and bool((deviations**2 < 100 * epsilon).any()),
    }


def peaks(plan: Plan, case: Case, index: int, filling: Filling) -> Array:
    """For a long axis: each line has one element at an edge, which outweighs all the others."""
    like, rng = case.tensor(index), filling.rng(index)
    if index:
        return rng.normal(index == 1, 0.5, like.shape).astype(like.dtype)
    counted = case.with_inputs({i: x.astype(np.float64) for i, x in data_of(case).items()})
    ranks = long_axes.extremes(plan, counted, index, filling)
    data = np.where(
        ranks == ranks.max(), math.sqrt(max(like.shape)), rng.normal(0, 0.5, like.shape)
    )
    is_masked = plan.knobs["values"] == "masked" and is_float(like.dtype)
    return (_masked(data, case, rng) if is_masked else data).astype(like.dtype)


def spikes(like: Array, axes: Sequence[int], rng: np.random.Generator) -> Array:
    """As `peaks`, for an operator that has no table. Each line has two, at edges."""
    height = math.sqrt(math.prod(like.shape[axis] for axis in axes)) * rng.uniform(1, 2, like.shape)
    noise = rng.normal(0, 0.5, like.shape)
    return np.where(kept(like.shape, axes, 2, rng), height, noise).astype(like.dtype)


def few_terms(like: Array, axes: Sequence[int], rng: np.random.Generator) -> Array:
    """For long sums: zeros, but for some small whole numbers, first of all at the edges."""
    terms = rng.integers(1, _LARGEST_FACTOR + 1, like.shape)
    return np.asarray(terms * kept(like.shape, axes, _FEW_TERMS, rng)).astype(like.dtype)


def factors(plan: Plan, case: Case, index: int, filling: Filling, axes: Sequence[int]) -> Array:
    """For sums of products, which run along these `axes` of the second input."""
    like, rng, kind = case.tensor(index), filling.rng(index), plan.knobs["values"]
    is_real = is_float(like.dtype) or is_integer(like.dtype)
    if (
        is_left_to_chance(plan, like, filling)
        or not is_real
        or max(axes, default=-1) >= case.tensor(1).ndim
    ):
        return contents.fill(plan, case, index, filling)
    terms = math.prod(case.tensor(1).shape[axis] for axis in axes)
    if is_integer(like.dtype):
        low, high = integer_range(like.dtype)
        most = _LARGEST_FACTOR if kind == "whole" else math.isqrt(high // max(terms, 1))
        return rng.integers(-most if low else 0, most, like.shape, like.dtype, endpoint=True)
    if kind == "whole":
        data = rng.integers(1, _LARGEST_FACTOR + 1, like.shape) * rng.choice((-1, 1), like.shape)
        # Even a sum in the type itself is then exact, and leaves room for a bias.
        most = int(counts_to(like.dtype)) // _LARGEST_FACTOR**2 - 1
        data = data * kept(like.shape, axes, most, rng) if index == 1 else data
    elif kind == "one-hot" and index == 1:
        # Each output is then one input with all its bits, of which narrow arithmetic loses some.
        data = kept(like.shape, axes, 1, rng)
    else:
        data = rng.normal(0, 2.0 ** rng.integers(-6, 4) if kind == "spread" else 1, like.shape)
    return np.asarray(data).astype(like.dtype)


def kept(shape: Sequence[int], axes: Sequence[int], most: int, rng: np.random.Generator) -> Array:
    """A mask of `most` terms of each sum: first its ends and the edges of blocks, then any."""
    own = [axis % len(shape) for axis in axes]
    order = [*(axis for axis in range(len(shape)) if axis not in own), *own]
    length = math.prod(shape[axis] for axis in own)
    if length <= most:
        return np.ones(shape, bool)
    priority = rng.random((math.prod(shape) // length, length))
    priority[:, long_axes.edges_of(length)] += most > 1
    is_kept = priority >= np.partition(priority, -most)[:, -most, None]
    return is_kept.reshape([shape[axis] for axis in order]).transpose(np.argsort(order))

"""Values for operators that compare, add or test them, where arbitrary ones would say little."""

import numpy as np

from reference.case import Case
from reference.dtypes import Array, DType, bits, integer_range, is_float, is_integer
from reference.kit.corners import comparable
from reference.kit.roles import whole_range
from reference.schema import input_name
from strategies.generic import contents
from strategies.plans import Knobs, Plan
from strategies.values import Filling, boundaries

ORDER_KNOBS: Knobs = {
    "order": {"any": 8, "ties": 4, "close": 3, "negative": 2, "ends": 2, "lone": 4}
}
MASK_KNOBS: Knobs = {"density": {0.5: 8, 0.05: 3, 0.95: 3, 1.0: 1, 0.0: 1}}


@np.errstate(invalid="ignore")
def ordered(plan: Plan, case: Case, index: int, filling: Filling) -> Array:
    """Values to compare. A NaN leaves outputs open, so only an unspecified plan has any."""
    data, order = contents.fill(plan, case, index, filling), plan.knobs.get("order", "any")
    dtype, rng = data.dtype, filling.rng(index)
    if not data.size or not (is_float(dtype) or is_integer(dtype)):
        return data
    if order == "negative" and dtype.kind != "u":
        data = np.where(data > 0, -data, data)
    elif order == "lone":
        data = _lone_extremes(data.shape, rng)
    elif order not in ("any", "negative"):
        # All inputs draw from one pool, so that they also tie with each other.
        shared = np.random.default_rng([case.opset, *case.tensor(0).shape])
        data = rng.choice(_pool(order, dtype, shared), data.shape)
    data = np.array(data, dtype)
    if is_float(dtype) and plan.knobs["kind"] != "unspecified":
        data[np.isnan(data)] = -np.inf if filling.seed % 2 else np.inf
    elif is_float(dtype) and filling.seed % 2:
        data.flat[rng.integers(data.size)] = np.nan
    return data


def _lone_extremes(shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    """One least and one greatest value, mostly at an end, where a kernel's loop may stop short."""
    data = rng.integers(2, 9, shape)
    for extreme in rng.permutation((1, 9)):
        data.flat[rng.choice((0, -1, -1, int(rng.integers(data.size))))] = extreme
    return data


def _pool(order: str, dtype: DType, rng: np.random.Generator) -> Array:
    """A few values: ordinary ones, neighbours that differ in their last bits, or a type's ends."""
    if order == "ties":
        return np.arange(rng.integers(2, 8)).astype(dtype)
    if order == "close":
        middle = bits(rng.choice(boundaries(dtype), 1))
        return np.asarray(middle + np.arange(-3, 4).astype(middle.dtype)).view(dtype)
    ends = [*whole_range(dtype), 0]
    pool = [*map(float, ends), -np.inf, np.inf, -0.0] if is_float(dtype) else ends
    return rng.choice(np.array(pool, dtype), rng.integers(1, 4))


def addable(plan: Plan, data: Array, terms: int, filling: Filling) -> Array:
    """Integers of which any `terms` add up without overflow, unless the plan is unspecified."""
    if not data.size or not is_integer(data.dtype) or plan.knobs["kind"] == "unspecified":
        return data
    high = integer_range(data.dtype)[1]
    if max(int(data.max()), -int(data.min())) * terms <= high:
        return data
    if filling.seed % 4:
        share = high // max(terms, 1)
        return np.asarray(
            data // min(terms, high) if share > 2 else np.sign(data) * (data % 5 == 0)
        )
    # The least and the greatest keep all their bits, and cannot overflow together.
    sparse, places = np.zeros_like(data), [data.argmin(), data.argmax()]
    sparse.flat[places] = min(data.min(), 0), max(data.max(), 0)
    return sparse


def mask(plan: Plan, shape: tuple[int, ...], filling: Filling, index: int) -> Array:
    rng = filling.rng(index)
    return np.asarray(rng.random(shape) < plan.knobs.get("density", 0.5))


def with_condition(plan: Plan, case: Case, index: int, filling: Filling) -> Array:
    """For an operator that has an input named `condition`."""
    like = case.tensor(index)
    if input_name(case.op, index) == "condition" and like.dtype.kind == "b":
        return mask(plan, like.shape, filling, index)
    return contents.fill(plan, case, index, filling)


@np.errstate(invalid="ignore")
def has_ties(data: Array, axis: int) -> bool:
    lines = np.sort(np.moveaxis(comparable(data), axis, -1))
    return bool((lines[..., 1:] == lines[..., :-1]).any())

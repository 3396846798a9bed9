"""How far rounding alone moves each tensor of a model.

Intervals widen from node to node, and tell nothing about a whole model. So the nodes run once more,
one by one, with each inexact result moved by a few roundings at random.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from harness.run.audit.parts import lone_model
from harness.run.audit.steps import Step, Walk
from reference.answer import Outputs
from reference.dtypes import Array, components, float_info, is_float
from reference.graph.model import StoredModel
from reference.kit.operator import Flow
from reference.registry import COVERED, OPERATORS, REGISTRATIONS

# A fused kernel is off by several roundings, and adds its terms in another order.
_LEAST_JITTER, _TF32_JITTER = 4 * 2.0**-23, 2.0**-10
# A tensor strays if it is this many times further off than the jitter has moved it.
_FACTOR = 16


@dataclass(frozen=True)
class Noise:
    """`moved` is the most by which an element of each tensor has moved. The `amplifiers` are the
    nodes after which that would hide any fault, such as a Ceil whose result is a length."""

    moved: dict[str, float] = field(default_factory=dict)
    amplifiers: list[Step] = field(default_factory=list)

    def excess(self, name: str, expected: Array, actual: Array) -> float:
        """How far a tensor is off, as a multiple of what rounding may explain."""
        distance = _distance(expected, actual)
        if is_float(expected.dtype):
            least = _jitter_of(expected) * _largest(expected)
        else:  # A quantized value may be rounded either way.
            least = (expected.dtype.kind != "b" and expected.itemsize < 4) / _FACTOR
        allowed = _FACTOR * max(self.moved.get(name, 0), least)
        return distance / allowed if allowed else np.inf if distance else 0


def measure(
    walk: Walk, steps: Sequence[Step], run: Callable[[StoredModel], Outputs], *, has_tf32: bool
) -> Noise:
    """What the other nodes of the model computed stays as it is."""
    noise, rng, shaken = Noise(), np.random.default_rng(0), dict[str, Array]()
    readers = Counter(name for step in steps for name in step.inputs)
    for step in steps:
        expected = outputs = tuple(map(walk.value, step.outputs))
        if not shaken.keys().isdisjoint(step.inputs):
            values = {x: shaken[x] if x in shaken else walk.value(x) for x in step.inputs}
            outputs = run(lone_model(walk, step, values))
        if step.op not in OPERATORS or OPERATORS[step.op].flow is Flow.FORMULA:
            group = REGISTRATIONS[step.op].group if step.op in COVERED else "matrix"
            is_cut = has_tf32 and group in ("matrix", "window", "transformer")
            outputs = tuple(_jittered(each, _TF32_JITTER * is_cut, rng) for each in outputs)
        distances = list(map(_distance, expected, outputs))
        pairs = zip(distances, expected, strict=False)
        if not outputs or any(2 * _FACTOR * each > _largest(x) for each, x in pairs):
            noise.amplifiers.append(step)
        else:
            for name, output, distance in zip(step.outputs, outputs, distances, strict=False):
                noise.moved[name] = distance
                shaken |= {name: output} if distance and readers[name] else {}
        readers.subtract(step.inputs)
        for name in (each for each in step.inputs if not readers[each]):
            shaken.pop(name, None)
    return noise


def _jitter_of(array: Array) -> float:
    return max(_LEAST_JITTER, float(float_info(array.dtype).eps))


@np.errstate(all="ignore")
def _jittered(array: Array, least: float, rng: np.random.Generator) -> Array:
    """Whole numbers are mostly lengths and masks, which every kernel gets exactly."""
    if not is_float(array.dtype) or array.itemsize < 2:
        return array
    shares = (2 * rng.random(array.shape, np.float32) - 1) * max(_jitter_of(array), least)
    return np.where(array == np.rint(array), array, array + array * shares).astype(array.dtype)


def _wide(array: Array) -> Array:
    parts = components(array)
    return parts if parts.dtype == np.float32 else parts.astype(np.float64)


@np.errstate(all="ignore")
def _largest(array: Array) -> float:
    sizes = np.zeros(1) if array.dtype.kind == "O" else np.abs(_wide(array))
    return float(sizes.max(initial=0, where=np.isfinite(sizes)))


@np.errstate(all="ignore")
def _distance(expected: Array, actual: Array) -> float:
    if (expected.shape, expected.dtype) != (actual.shape, actual.dtype):
        return np.inf
    if expected.dtype.kind == "O":
        return 0 if (expected == actual).all() else np.inf
    ours, theirs = _wide(expected), _wide(actual)
    is_same = (ours == theirs) | (np.isnan(ours) & np.isnan(theirs))
    distance = float(np.abs(ours - theirs).max(initial=0, where=~is_same))
    return np.inf if np.isnan(distance) else distance

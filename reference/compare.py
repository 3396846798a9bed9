"""Where outputs differ from what the reference's answer allows."""

from dataclasses import dataclass

import numpy as np

from reference.answer import Answer, Outputs
from reference.dtypes import Array, components, same_elements, spacing


def fits(actual: Outputs, expected: Outputs) -> bool:
    """Whether there are as many outputs, each of the expected shape and type."""
    return [(a.shape, a.dtype) for a in actual] == [(e.shape, e.dtype) for e in expected]


def wrong_elements(answer: Answer, actual: Outputs, *, exact: bool) -> Outputs | None:
    """A mask for each output. None if the outputs have no allowed shapes and types.

    With `exact`, only the reference's own bits will do. Without it a NaN may change its payload,
    any reading is allowed as a whole, and so is anything within the answer's tolerance.
    """
    readings = (answer.outputs,) if exact else (answer.outputs, *answer.readings)
    fitting = [reading for reading in readings if reading and fits(actual, reading)]
    if not fitting:
        return None
    if answer.tolerance is not None and not exact:
        return tuple(np.asarray(~each) for each in answer.tolerance.accepts(actual))
    masks = [
        tuple(
            np.asarray(~same_elements(theirs, ours, any_nan=not exact))
            for theirs, ours in zip(actual, reading, strict=True)
        )
        for reading in fitting
    ]
    return min(masks, key=lambda each: sum(map(np.count_nonzero, each)))


@dataclass(frozen=True, eq=False)
class Errors:
    """For each real part of an output: how far it is from the reference's, how far its interval
    reaches on that side, and the reference's own. `size` is 0 where it is not finite."""

    size: Array
    allowed: Array
    right: Array

    @property
    @np.errstate(all="ignore")
    def ulp(self) -> Array:
        return spacing(self.right.astype(np.float64), self.right.dtype)

    @property
    @np.errstate(all="ignore")
    def shares(self) -> Array:
        return np.where(self.size > 0, self.size / self.allowed, 0)


@np.errstate(all="ignore")
def errors(answer: Answer, actual: Outputs, output: int) -> Errors | None:
    """None if the output is not held to an interval."""
    if not (limits := answer.tolerance and answer.tolerance.interval(output)):
        return None
    parts = components(answer.outputs[output])
    right, got = parts.astype(np.float64), components(actual[output]).astype(np.float64)
    size = np.abs(got - right)
    allowed = np.where(got > right, limits.high - right, right - limits.low)
    return Errors(np.where(np.isfinite(size), size, 0), allowed, parts)

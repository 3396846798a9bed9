"""Where outputs differ from what the reference's answer allows."""

import numpy as np

from reference.answer import Answer, Outputs
from reference.dtypes import same_elements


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

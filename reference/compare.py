"""Which elements of an output the reference's answer does not allow."""

import numpy as np

from reference.answer import Answer
from reference.dtypes import Array, same_elements


def wrong_elements(answer: Answer, actual: Array, *, exact: bool) -> Array:
    """A mask, for an output of the answer's shape and type.

    With `exact`, only the reference's own bits will do. Without it a NaN may change its payload,
    any reading is allowed as a whole, and so is anything within the answer's leeway.
    """
    assert answer.output is not None
    if exact:
        return np.asarray(~same_elements(actual, answer.output))
    if answer.leeway is not None:
        return np.asarray(~answer.leeway.accepts(actual))
    masks = [
        np.asarray(~same_elements(actual, reading, any_nan=True))
        for reading in (answer.output, *answer.readings)
    ]
    return min(masks, key=np.count_nonzero)

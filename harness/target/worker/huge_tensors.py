"""Building a huge input where the target runs, and reading a huge tensor at a few places."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

_WATCHED_ELEMENTS = 2**16


def repeated(pattern: NDArray[Any], shape: Sequence[int]) -> NDArray[Any]:
    size = math.prod(shape)
    return np.tile(pattern, size // len(pattern) + 1)[:size].reshape(shape)


def still_repeats(array: NDArray[Any], pattern: NDArray[Any]) -> bool:
    places = np.linspace(0, array.size - 1, _WATCHED_ELEMENTS).astype(np.int64)
    return bool(array.flat[places].tobytes() == pattern[places % len(pattern)].tobytes())


def sample(output: NDArray[Any], places: Sequence[int]) -> NDArray[Any]:
    """An output of the wrong shape may lack some of the places."""
    return np.asarray(output).flat[[each for each in places if each < output.size]]

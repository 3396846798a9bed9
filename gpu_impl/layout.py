"""Where a tensor's elements lie. Plans depend on layouts alone, never on addresses or data."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np


class Axis(NamedTuple):
    length: int
    stride: int


# A named tuple because it is a cache key on every call, and hashes far faster than a dataclass.
class Layout(NamedTuple):
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    byte_strides: tuple[int, ...]

    def axes(self) -> list[Axis]:
        """Outermost first, with strides in elements."""
        axes = []
        for length, byte_stride in zip(self.shape, self.byte_strides, strict=True):
            stride, rest = divmod(byte_stride if length > 1 else 0, self.dtype.itemsize)
            if rest:
                raise ValueError(f"strides {self.byte_strides} are not whole {self.dtype} elements")
            axes.append(Axis(length, stride))
        return axes


def layout_of(array: Any) -> Layout:
    """The layout of a NumPy or CuPy array."""
    return Layout(array.dtype, array.shape, array.strides)


def span(axes: Iterable[Axis]) -> tuple[int, int]:
    """The lowest offset that the axes reach, and one past the highest."""
    begin, end = 0, 1
    for length, stride in axes:
        if stride < 0:
            begin += (length - 1) * stride
        else:
            end += (length - 1) * stride
    return begin, end


def merge(axes: Iterable[Axis]) -> list[Axis]:
    """The fewest axes that visit the same offsets in the same order."""
    merged: list[Axis] = []
    for axis in axes:
        if merged and merged[-1].stride == axis.length * axis.stride:
            merged[-1] = Axis(merged[-1].length * axis.length, axis.stride)
        elif axis.length != 1:
            merged.append(axis)
    return merged

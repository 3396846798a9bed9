"""The tensors that a declared operator's formula computes with.

A formula is written in one order, and a kernel may take another. So unlike a `Computed`, a Tensor
counts each step as rounded, and takes the terms of a sum in any order.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from operator import add
from typing import Any

import numpy as np

from reference.case import check_limits
from reference.declared.shapes import RuleError
from reference.dtypes import Array
from reference.intervals import functions, sums
from reference.intervals.arithmetic import Computed, joined, roundoff
from reference.kit.formulas import check_work
from reference.ops.softmax import shares

Axes = int | Sequence[int]


@dataclass(frozen=True, eq=False)
class Tensor:
    """Floats, with all that a correct kernel may have made of them so far.

    It has NumPy's arithmetic, `@`, indexing, `reshape` and `transpose`. The other operand may be a
    number or an array.
    """

    _terms: tuple[Computed, ...]

    # NumPy then leaves an operation with an array on its left to this class.
    __array_ufunc__ = None

    def __array__(self, *arguments: object, **keywords: object) -> Array:
        raise RuleError("NumPy would lose a Tensor's interval; use a function of reference.rules")

    @cached_property
    def computed(self) -> Computed:
        first, *others = self._terms
        if not others:
            return first
        y = reduce(add, self._terms)
        size = sum(np.where(x.interval.is_finite, x.interval.magnitude, 0) for x in self._terms)
        return y.widened(len(others) * roundoff(y.arithmetic.step) * size)

    @property
    def values(self) -> Array:
        """The exact results in float64, for a condition or a size."""
        return np.asarray(self.computed.value)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    def reshape(self, *shape: int) -> "Tensor":
        return self._moved(lambda each: each.reshape(*shape))

    def transpose(self, *axes: int) -> "Tensor":
        return self._moved(lambda each: each.transpose(*axes))

    def __getitem__(self, index: Any) -> "Tensor":
        return self._moved(lambda each: each[index])

    def _moved(self, move: Callable[[Array], Array]) -> "Tensor":
        return of(self.computed.moved(move))

    def _operand(self, other: "Operand") -> "Tensor":
        """A kernel may hold a number in float32, whatever its type."""
        if isinstance(other, Tensor):
            return other
        like = self._terms[0]
        return of(functions.literal(like, other) if type(other) is float else like.constant(other))

    def __neg__(self) -> "Tensor":
        return Tensor(tuple(-each for each in self._terms))

    def __abs__(self) -> "Tensor":
        return of(abs(self.computed))

    def __add__(self, other: "Operand") -> "Tensor":
        return Tensor((*self._terms, *self._operand(other)._terms))

    def __sub__(self, other: "Operand") -> "Tensor":
        return self + -self._operand(other)

    def __rsub__(self, other: "Operand") -> "Tensor":
        return -self + other

    def __mul__(self, other: "Operand") -> "Tensor":
        y = self.computed * self._operand(other).computed
        return of(replace(y, interval=y.arithmetic.rounded(y.interval)))

    def __truediv__(self, other: "Operand") -> "Tensor":
        return of(self.computed / self._operand(other).computed)

    def __rtruediv__(self, other: "Operand") -> "Tensor":
        return self._operand(other) / self

    def __matmul__(self, other: "Operand") -> "Tensor":
        right = self._operand(other)
        batch = np.broadcast_shapes(self.shape[:-2], right.shape[:-2])
        shape = [math.prod(batch), *self.shape[-2:-1], *right.shape[1:][-1:]]
        check_limits(shape, "a product of matrices")
        check_work(shape, self.shape[-1], "product of matrices")
        return of(sums.dot(np.matmul, self.shape[-1], self.computed, right.computed))

    __radd__, __rmul__ = __add__, __mul__


Operand = Tensor | Array | float


def of(computed: Computed) -> Tensor:
    return Tensor((computed,))


def _of_each_element(function: Callable[[Computed], Computed]) -> Callable[[Tensor], Tensor]:
    return lambda x: of(function(x.computed))


exp = _of_each_element(functions.exp)
log = _of_each_element(functions.log)
sqrt = _of_each_element(functions.sqrt)
square = _of_each_element(functions.square)
sin = _of_each_element(functions.sin)
cos = _of_each_element(functions.cos)
tanh = _of_each_element(functions.tanh)
erf = _of_each_element(functions.erf)
sigmoid = _of_each_element(functions.sigmoid)


def clip(x: Tensor, low: float = -math.inf, high: float = math.inf) -> Tensor:
    return of(functions.clipped(x.computed, low, high))


def _axes(x: Tensor, axis: Axes) -> list[int]:
    return [range(len(x.shape))[each] for each in ([axis] if isinstance(axis, int) else axis)]


def total(x: Tensor, axis: Axes = -1) -> Tensor:
    """The sum. Like `mean` and `variance`, it keeps the axes."""
    return of(sums.total(x.computed, _axes(x, axis)))


def mean(x: Tensor, axis: Axes = -1) -> Tensor:
    return of(sums.mean(x.computed, _axes(x, axis)))


def variance(x: Tensor, axis: Axes = -1) -> Tensor:
    return of(sums.moments(x.computed, _axes(x, axis))[2])


def softmax(x: Tensor, axis: Axes = -1) -> Tensor:
    return of(shares(x.computed, _axes(x, axis)))


def where(condition: Array, chosen: Tensor, otherwise: Operand) -> Tensor:
    return of(chosen.computed.replaced(~np.asarray(condition), chosen._operand(otherwise).computed))


def concatenate(parts: Sequence[Operand], axis: int) -> Tensor:
    like = next(each for each in parts if isinstance(each, Tensor))
    join = partial(np.concatenate, axis=axis)
    return of(joined(join, [like._operand(each).computed for each in parts]))


def either(one: Tensor, other: Tensor) -> Tensor:
    """For two correct ways to compute the same."""
    return of(one.computed.hull(other.computed))


def off_by(x: Tensor, error: Array | float) -> Tensor:
    """Each element may be this much further off."""
    return of(x.computed.widened(error))


def anything(condition: Array, otherwise: Tensor) -> Tensor:
    """Where the condition holds, an element may have any value."""
    return of(otherwise.computed.opened(np.broadcast_to(condition, otherwise.shape)))

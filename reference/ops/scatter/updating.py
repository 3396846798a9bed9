"""What becomes of the data when updates arrive, in whatever order."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from reference.answer import SILENCE, TEXT, Answer, Rule
from reference.dtypes import Array, is_integer
from reference.kit import overflow
from reference.kit.corners import MAY_FLUSH, Corner, comparable, order_corners, with_corners
from reference.ops.scatter import rounding

REDUCTIONS = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}

REPLACED = Rule(
    "defined",
    "scattered updates",
    "Each update replaces the element that its index names, bit for bit, and all others stay. A "
    "negative index counts from the end.",
)
REDUCED = Rule(
    "defined",
    "reduced updates",
    "Each update is combined with the element that its index names, in any order, and all others "
    f"stay bit for bit. A zero may have either sign. {MAY_FLUSH}",
)
ROUNDED = replace(
    REDUCED,
    text=f"{REDUCED.text} A sum or product may round as in any order.",
    basis=f"{TEXT}, and for the tolerance on our own choice",
)
REPEATED = Rule(
    "unspecified",
    "a repeated index without a reduction",
    "The text rules out repeated indices without a reduction, so an element that several updates "
    "name may have any value. The case may be refused; if it runs, the other elements are exact.",
)
NO_MEANING = Rule(
    "unspecified",
    "a reduction that the type lacks",
    "The text gives bool and string no arithmetic, and complex numbers no order.",
    SILENCE,
)


@dataclass(frozen=True, eq=False)
class Updates:
    """`values[n]` goes to the flat place `places[n]` of `data`."""

    data: Array
    places: Array
    values: Array

    @cached_property
    def terms(self) -> Array:
        """The data's elements, and then the updates."""
        return np.concatenate([self.data.ravel(), self.values])

    def fold(self, function: np.ufunc, terms: Array) -> Array:
        """For each element, `function` over those of `terms` that meet in it."""
        result = terms[: self.data.size].copy()
        function.at(result, self.places, terms[self.data.size :])
        return result.reshape(self.data.shape)

    @cached_property
    def counts(self) -> Array:
        return np.bincount(self.places, minlength=self.data.size).reshape(self.data.shape)


@np.errstate(all="ignore")
def updated(updates: Updates, reduction: str) -> Answer:
    dtype, terms = updates.data.dtype, updates.terms
    if reduction == "none":
        return _replaced(updates)
    function, is_order = REDUCTIONS[reduction], reduction in ("min", "max")
    if dtype.kind in "bO" or (dtype.kind == "c" and is_order):
        return Answer(NO_MEANING)
    if is_integer(dtype):
        corners = [] if is_order else [Corner(_overflows(updates, function), overflow.OVERFLOW)]
        return with_corners(REDUCED, updates.fold(function, terms), *corners)
    wide = terms.astype(np.complex128) if dtype.kind == "c" else comparable(terms)
    is_touched, exact = updates.counts > 0, updates.fold(function, wide)
    output = np.where(is_touched, exact.astype(dtype), updates.data)
    if is_order:
        corners = order_corners(
            output, [terms], lambda test: updates.fold(np.logical_or, test(wide)) & is_touched
        )
        return with_corners(REDUCED, output, *corners)
    error = rounding.in_sum if reduction == "add" else rounding.in_product
    errors = error(wide, updates.fold, updates.counts, dtype)
    return Answer(ROUNDED, (output,), tolerance=rounding.around(output, errors, is_touched))


def _overflows(updates: Updates, function: np.ufunc) -> Array:
    def add(terms: Array) -> Array:
        return updates.fold(np.add, terms)

    if function is np.add:
        return overflow.in_sum(updates.terms, add)
    return overflow.in_product(updates.terms, add, lambda terms: updates.fold(np.multiply, terms))


def _replaced(updates: Updates) -> Answer:
    output = updates.data.copy()
    output.reshape(-1)[updates.places] = updates.values
    return with_corners(REPLACED, output, Corner(updates.counts > 1, REPEATED))

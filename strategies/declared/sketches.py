"""A case of a declared operator as its lengths, forms and attributes, and back."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from reference.case import MAX_RANK, Case, CaseError, nominal_size
from reference.cells import Cell, type_of
from reference.declared.declaration import Declaration, Input, Layout, Number, called
from reference.declared.mistakes import located, place_of
from reference.declared.operators import DECLARATIONS
from reference.declared.shapes import value_of
from reference.dtypes import Array, dtype_of
from reference.graph.evaluation import evaluate
from reference.schema import violation
from strategies.generic import tensors
from strategies.values import plain

_MOST_ELEMENTS = 2**18


@dataclass(frozen=True)
class Sketch:
    """`attributes` are the Numbers and Choices, and `outputs` the places of the optional ones."""

    cell: Cell
    layout: Layout
    attributes: Mapping[str, Any]
    outputs: tuple[int, ...]

    @property
    def own(self) -> Declaration:
        return DECLARATIONS[self.cell.op]

    @property
    def known(self) -> dict[str, Any]:
        """Every length and attribute, by its name."""
        own, layout = self.own, self.layout
        lengths = dict.fromkeys(own.free_lengths, 1) | {**layout.lengths}
        lengths |= dict.fromkeys(own.absent_lengths(layout.forms), 0)
        known = lengths | own.settings(self.attributes)
        return known | {name: int(value_of(term, known)) for name, term in own.counts.items()}

    def with_layout(self, **changes: Any) -> "Sketch":
        return replace(self, layout=replace(self.layout, **changes))

    def with_length(self, name: str, length: int, *, with_its_equals: bool = False) -> "Sketch":
        """Two lengths may have to stay equal, as in attention to itself."""
        lengths, listed = self.layout.lengths, self.own.lengths
        equals = (x for x in self.own.free_lengths if lengths.get(x) == lengths[name])
        alike = [x for x in equals if listed.get(x) == listed.get(name)] if with_its_equals else []
        return self.with_layout(lengths={**lengths, **dict.fromkeys([name, *alike], length)})

    def without_defaults(self) -> "Sketch":
        declared, defaults = self.own.attributes, self.own.settings({})
        required = [name for name, x in declared.items() if isinstance(x, Number) and x.required]
        kept = {k: v for k, v in self.attributes.items() if v != defaults[k] or k in required}
        return replace(self, attributes=kept)


def sketch_of(case: Case) -> Sketch | None:
    """None if its inputs do not fit together."""
    own = DECLARATIONS[case.op]
    if violation(case) or (layout := own.layout(case)) is None:
        return None
    attributes = {k: v for k, v in case.attributes.items() if k in own.settings({})}
    return Sketch(
        Cell(case.op, case.opset, type_of(case), ""), layout, attributes, case.optional_outputs
    )


def written(sketch: Sketch, like: Case | None = None) -> Case | None:
    """With the values of `like`, or plain ones. None if it has no shapes, or too large ones."""
    own, layout, known, inputs = sketch.own, sketch.layout, sketch.known, {}
    for index, name in enumerate(own.inputs):
        if form := layout.forms.get(name):
            shape = form.shape(known, layout.leading)
            if shape is None or len(shape) > MAX_RANK or nominal_size(shape) > _MOST_ELEMENTS:
                return None
            array = plain(dtype_of(form.type or sketch.cell.type), shape, index)
            old = like.optional(index) if like else None
            if own.tensors[name].values:
                array = prescribed(own.tensors[name], array, known, np.random.default_rng(0))
            elif old is not None and old.dtype == array.dtype and not tensors.is_plain(old, index):
                array = tensors.laid_over(old, array)
            inputs[index] = array
    case = like or Case(own.name, sketch.cell.opset, ())
    case = replace(case, inputs=(), attributes={}, optional_outputs=sketch.outputs)
    counts = {name: known[name] for name in own.counts}
    return case.with_inputs(inputs).with_attributes(**sketch.attributes, **counts)


def prescribed(
    own: Input, like: Array, known: Mapping[str, Any], rng: np.random.Generator
) -> Array:
    """What the input's `values` give, in the shape and type of `like`."""
    if own.values is None or not like.size:
        return like
    with located(*place_of(own.values)):
        found = np.asarray(called(own.values, {**known, "rng": rng, "shape": like.shape}))
        found = found.reshape(like.shape) if found.size == like.size else found
        return np.broadcast_to(found, like.shape).astype(like.dtype)


def has_result(case: Case | None) -> bool:
    try:
        return case is not None and bool(evaluate(case).outputs)
    except CaseError:
        return False

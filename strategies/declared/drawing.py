"""Drawing the cases of a declared operator. Its formula says which of them have a result."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from reference.case import Case, nominal_size
from reference.cells import Cell
from reference.declared.declaration import Input, Layout, Number
from reference.declared.mistakes import located, place_of
from reference.declared.operators import DECLARATIONS
from reference.declared.shapes import RuleError
from reference.dtypes import Array, is_float
from reference.kit.roles import Tensor
from reference.registry import OPERATORS
from strategies import shapes
from strategies.choices import Choices, Seeded
from strategies.declared.sketches import Sketch, has_result, prescribed, sketch_of, written
from strategies.generic import contents, reals
from strategies.plans import Knobs, Plan, generic_knobs, knob_of, ranks_from
from strategies.values import Filling

_SHORT = (2, 3, 1, 2, 1, 4, 5, 7)
_VALUES = {"normal": 10, "halves": 2, "spread": 2, "tiny": 1, "near 1": 1, "any": 1}
# Most formulas take about as long as the product of all their lengths.
_MOST_WORK, _MOST_LEADING, _TRIES = 2**22, 16, 200


@cache
def leaders(op: str) -> Mapping[str, str]:
    """For each optional input and output, the first of those that are drawn together with it."""
    own, first, found = DECLARATIONS[op], dict[object, str](), {}
    for name, group in [
        (k, x.optional) for some in (own.tensors, own.results) for k, x in some.items()
    ]:
        if group:
            found[name] = first.setdefault((name,) if group is True else group, name)
    return found


@cache
def knobs(op: str) -> Knobs:
    own, usual = DECLARATIONS[op], generic_knobs(op)
    forms = next(iter(own.tensors.values())).forms
    ranks = {
        r: weight for r, weight in ranks_from(0).items() if any(x.takes_rank(r) for x in forms)
    }
    idle = [name for name in (*own.inputs, *own.outputs) if leaders(op).get(name) != name]
    fixed: Knobs = {name: {"omitted": 1} for name in idle if name in usual}
    return {**usual, **fixed, "rank": ranks, "values": _VALUES, "empty": {"no": 97, "input": 3}}


def _knob_of(op: str, attribute: str) -> str:
    is_number = isinstance(DECLARATIONS[op].attributes[attribute], Number)
    return knob_of(attribute) if is_number else attribute


def _small(cell: Cell, planned: Mapping[str, Any], choices: Choices) -> Sketch:
    own = DECLARATIONS[cell.op]
    given = [name for name, leader in leaders(cell.op).items() if planned[leader] == "given"]
    forms = {
        name: choices.pick(each.forms) if choices.one_in(2) else each.forms[0]
        for name, each in own.tensors.items()
        if not each.optional or name in given
    }
    spare = planned["rank"] - len(next(iter(forms.values())).terms)
    leading = tuple(shapes.fit([choices.pick(_SHORT) for _ in range(spare)], _MOST_LEADING))
    lengths = {name: choices.pick(own.lengths.get(name, _SHORT)) for name in own.free_lengths}
    # Kernels have paths for lengths that are equal.
    for name in lengths if choices.one_in(2) else ():
        alike = [each for each in lengths if own.lengths.get(each) == own.lengths.get(name)]
        lengths[name] = lengths[choices.pick(alike)]
    attributes = {name: planned[_knob_of(cell.op, name)] for name in own.settings({})}
    outputs = tuple(at for at, name in enumerate(own.outputs) if name in given)
    sketch = Sketch(cell, Layout(lengths, leading, forms), attributes, outputs)
    return sketch if choices.one_in(2) else sketch.without_defaults()


def _grown(sketch: Sketch, plan: Plan, choices: Choices) -> Sketch:
    """One or two of the lengths that are not listed grow, with the plan's size."""
    free = [name for name in sketch.own.free_lengths if name not in sketch.own.lengths]
    for name in choices.shuffled(free)[: choices.pick((1, 1, 2))]:
        layout = sketch.layout
        others = (length for each, length in layout.lengths.items() if each != name)
        room = min(
            plan.knobs["size"].elements // 2, _MOST_WORK // nominal_size([*others, *layout.leading])
        )
        if room >= 8:
            length = shapes.width(choices, choices.integer(4, room))
            together = sketch.with_length(name, length, with_its_equals=True)
            is_cheap = (
                nominal_size([*together.layout.lengths.values(), *layout.leading]) <= _MOST_WORK
            )
            sketch = (
                together if is_cheap and choices.one_in(2) else sketch.with_length(name, length)
            )
    if plan.knobs["empty"] == "input" and free:
        return sketch.with_length(choices.pick(free), 0)
    return sketch


def _with_another_knob(op: str, planned: Mapping[str, Any], choices: Choices) -> dict[str, Any]:
    attributes = (_knob_of(op, name) for name in DECLARATIONS[op].settings({}))
    name = choices.pick([*leaders(op).values(), *attributes, "rank"])
    return {**planned, name: choices.pick(list(knobs(op)[name]))}


def build(plan: Plan, choices: Choices) -> Case:
    """Where the formula rejects what was planned, other lengths and then other knobs are tried."""
    # So many tries would swamp Hypothesis.
    planned, seeded = plan.knobs, Seeded(choices.integer(0, 2**31))
    for number in range(1, _TRIES):
        small = _small(plan.cell, planned, seeded)
        if (case := written(small)) and (plan.knobs["kind"] == "unspecified" or has_result(case)):
            grown = written(_grown(small, plan, seeded))
            return grown if grown and has_result(grown) else case
        planned = planned if number % 2 else _with_another_knob(plan.cell.op, planned, seeded)
    return plainest(plan.cell)


class _First(Choices):
    def integer(self, low: int, high: int) -> int:
        return low


@cache
def _plainest_sketch(op: str) -> Sketch:
    """The first that has a result: with the first of each length, if that will do."""
    own, seeded = DECLARATIONS[op], Seeded(0)
    cell, planned = Cell(op, 18, own.types[0], ""), {k: next(iter(v)) for k, v in knobs(op).items()}
    candidates = [planned, *({**planned, name: "given"} for name in leaders(op).values())]
    sketches = [_small(cell, each, _First()) for each in candidates]
    for _ in range(_TRIES):
        sketches.append(_small(cell, planned := _with_another_knob(op, planned, seeded), seeded))
    with located(*place_of(own.formula)):
        for sketch in (each for each in sketches if has_result(written(each))):
            return sketch
        raise RuleError(f"no case of {op} has a result; check its shapes, or give `lengths`")


def plainest(cell: Cell) -> Case:
    """Plain values grow with their place, which would leave most formulas nothing to judge."""
    case, rng = written(replace(_plainest_sketch(cell.op), cell=cell)), np.random.default_rng(0)
    assert case is not None
    data = [(i, x) for i, _, x in OPERATORS[cell.op].inputs(case, Tensor) if is_float(x.dtype)]
    return case.with_inputs(
        {i: np.asarray(rng.normal(0, 1, x.shape)).astype(x.dtype) for i, x in data}
    )


def fill(plan: Plan, case: Case, index: int, filling: Filling) -> Array:
    like, own = case.tensor(index), list(DECLARATIONS[case.op].inputs.values())[index]
    if isinstance(own, Input) and own.values:
        sketch = sketch_of(case)
        return prescribed(own, like, sketch.known, filling.rng(index)) if sketch else like
    return (reals.elements if is_float(like.dtype) else contents.fill)(plan, case, index, filling)

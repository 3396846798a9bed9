"""The cases near one of a declared operator, and the traits that tell them apart."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from reference.case import MAX_RANK, Case
from reference.declared.operators import DECLARATIONS
from reference.kit.operator import Node
from reference.kit.roles import Tensor
from reference.registry import OPERATORS
from reference.traits import Checklist
from strategies.choices import Choices
from strategies.declared.drawing import leaders
from strategies.declared.sketches import Sketch, sketch_of, written
from strategies.generic import invalid, tensors
from strategies.values import placeholder, plain

# Kernels work in tiles, and have other code for a length that fills one.
_TILES = (1, 4, 16, 64)


def _edited(case: Case, edits: Callable[[Sketch], Iterator[Sketch]]) -> Iterator[Case]:
    sketch = sketch_of(case)
    return filter(None, (written(each, case) for each in edits(sketch)) if sketch else ())


def smaller(case: Case) -> Iterator[Case]:
    if sketch_of(case) is None:
        yield from tensors.with_fewer_elements(case, range(len(case.inputs)))
    yield from _edited(case, _simpler)
    for index, _, array in OPERATORS[case.op].inputs(case, Tensor):
        if array.dtype != case.tensor(0).dtype:
            simpler = tensors.simpler_values(array, plain(array.dtype, array.shape, index))
            yield from (case.with_inputs({index: each}) for each in simpler)


def _simpler(sketch: Sketch) -> Iterator[Sketch]:
    own, layout = sketch.own, sketch.layout
    for leader in dict.fromkeys(leaders(own.name).values()):
        without = _without(sketch, leader)
        # An optional input may come with an attribute that turns it on.
        yield from (without, *_with_a_default(without))
    yield from _with_a_default(sketch)
    yield from _of_lower_rank(sketch)
    for at, length in enumerate(layout.leading):
        before, after = layout.leading[:at], layout.leading[at + 1 :]
        yield from (
            sketch.with_layout(leading=(*before, n, *after)) for n in tensors.lower(length or 2)
        )
    for name, length in _free(sketch).items():
        listed = sorted(each for each in own.lengths.get(name, ()) if each < length)
        for each in listed if name in own.lengths else tensors.lower(length or 2):
            yield from (sketch.with_length(name, each, with_its_equals=x) for x in (False, True))
    for name, form in layout.forms.items():
        forms = own.tensors[name].forms
        yield from (
            sketch.with_layout(forms={**layout.forms, name: x}) for x in forms[: forms.index(form)]
        )


def _free(sketch: Sketch) -> dict[str, int]:
    return {k: v for k, v in sketch.layout.lengths.items() if k in sketch.own.free_lengths}


def _without(sketch: Sketch, leader: str) -> Sketch:
    gone = [name for name, each in leaders(sketch.cell.op).items() if each == leader]
    outputs = tuple(at for at in sketch.outputs if list(sketch.own.outputs)[at] not in gone)
    forms = {name: form for name, form in sketch.layout.forms.items() if name not in gone}
    return replace(sketch.with_layout(forms=forms), outputs=outputs)


def _with_a_default(sketch: Sketch) -> Iterator[Sketch]:
    for name, default in sketch.own.settings({}).items():
        yield replace(sketch, attributes={**sketch.attributes, name: default}).without_defaults()


def _of_lower_rank(sketch: Sketch) -> Iterator[Sketch]:
    leading = sketch.layout.leading
    for at in range(len(leading)):
        yield sketch.with_layout(leading=(*leading[:at], *leading[at + 1 :]))


def nearby(case: Case) -> Iterator[Case]:
    return _edited(case, _nearby)


def _nearby(sketch: Sketch) -> Iterator[Sketch]:
    own, forms = sketch.own, sketch.layout.forms
    for name, length in _free(sketch).items():
        others = own.lengths.get(name) or (length + 1, length + 2, 1, 2 * length + 1)
        yield from (sketch.with_length(name, each) for each in others[:4] if each != length)
    for name in forms:
        yield from (sketch.with_layout(forms={**forms, name: x}) for x in own.tensors[name].forms)


def other_ranks(case: Case) -> Iterator[Case]:
    return _edited(case, _other_ranks)


def _other_ranks(sketch: Sketch) -> Iterator[Sketch]:
    yield from _of_lower_rank(sketch)
    if any(form.has_leading for form in sketch.layout.forms.values()):
        for count in range(1, MAX_RANK):
            yield sketch.with_layout(leading=(1,) * count + sketch.layout.leading)


def flawed(case: Case, choices: Choices) -> Case:
    """`case` with one flaw. The reference says whether that really makes it invalid."""
    index, array = choices.pick(case.given())
    longer = [*array.shape[:-1], math.prod(array.shape[-1:]) + choices.pick((1, 2))]
    wrong = [case.with_inputs({index: placeholder(array.dtype, x)}) for x in (longer, longer[1:])]
    for name in DECLARATIONS[case.op].counts:
        wrong.append(case.with_attributes(**{name: choices.pick((0, -1))}))
    return choices.pick([*wrong, *invalid.wrong_types(case, choices)])


def traits(node: Node[Any]) -> Checklist:
    own, sketch = DECLARATIONS[node.case.op], sketch_of(node.case)
    lengths, forms = (sketch.layout.lengths, sketch.layout.forms) if sketch else ({}, {})
    notable = {
        f"{name} as {form}": forms.get(name) == form
        for name, each in own.tensors.items()
        for form in each.forms[1:]
    }
    incidental = {f"{name} of 1": lengths.get(name) == 1 for name in own.free_lengths}
    for name in own.free_lengths:
        tiles = (each for each in _TILES if min(own.lengths.get(name, (1,))) <= each)
        incidental |= {f"{name} above {each}": lengths.get(name, 0) > each for each in tiles}
    return Checklist(notable=notable, incidental=incidental)

"""Drawing, editing and spoiling the cases of an operator whose shapes have named dimensions."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from reference.answer import Rule
from reference.case import MAX_RANK, Case, CaseError, nominal_size
from reference.cells import Cell
from reference.dtypes import Array
from reference.kit import dimensions
from reference.kit.dimensions import BATCH, Count, Dimensions, Listed, Shaped
from reference.kit.operator import Node
from reference.kit.roles import Number
from reference.registry import OPERATORS
from reference.schema import input_name, schema
from reference.traits import Checklist
from strategies import shapes
from strategies.choices import Choices
from strategies.generic import contents, invalid, tables, tensors, types
from strategies.plans import Plan
from strategies.values import placeholder, plain

_SHORT = (2, 3, 1, 2, 3, 4, 5, 7)
# Kernels work in tiles, and have other code for a length that fills one.
_TILES = (4, 16, 64)
_MOST_FORMS = 7
_MOST_GROWN = 2**20


def _roles(op: str) -> dict[int, Shaped]:
    operator = OPERATORS[op]
    return {operator.index(name): role for name, role in operator.named(Shaped).items()}


def of_first_input(op: str, shape: Sequence[int], **counts: int) -> Dimensions:
    """Those that follow from its shape, and from the lengths that attributes give."""
    found = dimensions.of_shapes({0: (_roles(op)[0], shape)}, counts)
    if isinstance(found, Rule):
        raise CaseError(f"{op} does not take the shape {list(shape)}")
    return found


def first_shape(plan: Plan, choices: Choices) -> list[int]:
    """It is sometimes well below the plan's size, which leaves room for the other inputs."""
    band, elements = plan.knobs["size"]
    share = choices.pick((1, 1, 4, 16)) if band in ("medium", "large") else 1
    return shapes.planned(plan.with_knobs(size=shapes.Size(band, elements // share)), choices)


def completed(plan: Plan, known: Dimensions, choices: Choices) -> Dimensions:
    """`known` has the first input's dimensions and the lists. The others are drawn to fit."""
    roles = _roles(plan.cell.op)
    lengths, batches = dict(known.lengths), dict(known.batches)
    size = nominal_size(roles[0].shape(known, 0))
    for index, role in list(roles.items())[1:]:
        terms = [term for term in role.terms if term != BATCH and not term.startswith("*")]
        names = [name for term in terms for name in dimensions.factors(term)]
        # A new length multiplies the rest of this input, and the part of the first that it lacks.
        unit = replace(known, lengths=dict.fromkeys(names, 1) | lengths, batches={index: ()})
        rest = nominal_size(role.shape(unit, index))
        lacked = size // nominal_size(known.lengths.get(term, 1) for term in terms)
        room = 2 * plan.knobs["size"].elements // max(rest, lacked)
        is_vector = "".join(role.terms).endswith("?") and choices.one_in(6)
        for name in (x for x in names if x not in lengths):
            if not is_vector:
                lengths[name] = free_length(plan, room, choices)
        if BATCH in role.terms:
            batches[0], own = _broadcast(batches[0], choices, is_fixed="shape" in plan.knobs)
            batches[index] = () if is_vector else own
    return replace(known, lengths=lengths, batches=batches)


def free_length(plan: Plan, room: int, choices: Choices) -> int:
    if plan.knobs["empty"] != "no" and choices.one_in(4):
        return 0
    if room < 8 or choices.one_in(2):
        return min(choices.pick(_SHORT), max(room, 3))
    return shapes.width(choices, choices.integer(4, room if choices.one_in(4) else min(room, 160)))


def _broadcast(
    batch: tuple[int, ...], choices: Choices, *, is_fixed: bool
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The batches of two inputs, which together have at least the axes of `batch`."""
    pattern = choices.pick(("absent", "same", "same", "mixed", "mixed", "longer"))
    if pattern in ("absent", "same"):
        return batch, batch if pattern == "same" else ()
    sides = [choices.pick(("both", "first", "both" if is_fixed else "second")) for _ in batch]
    first = tuple(1 if side == "second" else n for side, n in zip(sides, batch, strict=True))
    second = tuple(1 if side == "first" else n for side, n in zip(sides, batch, strict=True))
    if pattern == "longer" and len(batch) < MAX_RANK - 2:
        return first, (choices.integer(1, 3), *second)
    return first, second[choices.integer(0, len(second) // 2) :]


def written(cell: Cell, found: Dimensions, optional: Sequence[str] = ()) -> Case:
    """A case with blank data. It has the optional inputs and the list attributes that are named."""
    operator, own = OPERATORS[cell.op], schema(cell.op, cell.opset)
    named = [name for name, each in own.attributes.items() if each.is_required or name in optional]
    case = Case(cell.op, cell.opset, (), {n: [] for n in operator.named(Listed) if n in named})
    inputs = [(i, p) for i, p in enumerate(own.inputs) if p.is_required or p.name in optional]
    case = case.with_inputs({i: placeholder(types.usual(cell.type, p), ()) for i, p in inputs})
    return operator.write_dimensions(case, found, lambda _, x, shape: placeholder(x.dtype, shape))


def assembled(plan: Plan, found: Dimensions, choices: Choices) -> Case:
    """As `tables.assembled`. A list that says nothing new is written out half of the time."""
    operator = OPERATORS[plan.cell.op]
    optional = [name for name in operator.roles if plan.knobs.get(name) == "given"]
    optional += [name for name in operator.named(Listed) if choices.one_in(2)]
    return tables.with_options(plan, written(plan.cell, found, optional), choices)


def plain_case(cell: Cell, found: Dimensions) -> Case:
    case = written(cell, found)
    return case.with_inputs({index: contents.plain_input(case, index) for index, _ in case.given()})


def rewritten(node: Node[Any], **changes: Mapping[Any, Any]) -> Case:
    """The node with other entries in its `lengths`, `lists`, `batches` or `forms`.

    It stays as it is if an input would grow large, as lengths multiply.
    """
    old = node.dimensions
    found = replace(old, **{name: {**getattr(old, name), **new} for name, new in changes.items()})
    for index, role, array in node.operator.inputs(node.case, Shaped):
        if nominal_size(role.shape(found, index)) > max(nominal_size(array.shape), _MOST_GROWN):
            return node.case

    def data(index: int, array: Array, shape: list[int]) -> Array:
        base = plain(array.dtype, shape, index)
        return base if tensors.is_plain(array, index) else tensors.laid_over(array, base)

    return node.operator.write_dimensions(node.case, found, data)


def _with_entry(entries: tuple[int, ...], at: int, *new: int) -> tuple[int, ...]:
    return (*entries[:at], *new, *entries[at + 1 :])


def _leasts(node: Node[Any]) -> dict[str, int]:
    """For each list, the entry that does nothing."""
    listed = {n: role.least for role in node.operator.named(Listed).values() for n in role.names}
    return {name: listed.get(name, 1) for name in node.dimensions.lists}


def _with_batch_axis(node: Node[Any], back: int, most: int | None) -> Case:
    """That axis, counted from the last, is no longer than `most` in any input. None deletes it."""
    batches = {
        index: _with_entry(
            each, len(each) - back, *([] if most is None else [min(each[-back] or 1, most)])
        )
        for index, each in node.dimensions.batches.items()
        if len(each) >= back
    }
    return rewritten(node, batches=batches)


def _of_lower_rank(node: Node[Any]) -> Iterator[Case]:
    found = node.dimensions
    for back in range(max(map(len, found.batches.values()), default=0), 0, -1):
        yield _with_batch_axis(node, back, None)
    for axis in range(found.spatial_rank) if found.spatial_rank > 1 else ():
        yield rewritten(node, lists={n: _with_entry(each, axis) for n, each in found.lists.items()})


def _in_other_forms(node: Node[Any], *, only_earlier: bool) -> Iterator[Case]:
    """An input changes its form, alone or with all that are in the form of the same number."""
    forms, roles = node.dimensions.forms, _roles(node.case.op)
    for index, own in forms.items():
        count = own if only_earlier else len(roles[index].forms)
        alike = [
            i for i in forms if (forms[i], len(roles[i].forms)) == (own, len(roles[index].forms))
        ]
        for form in (each for each in range(min(count, _MOST_FORMS)) if each != own):
            for some in dict.fromkeys([(index,), tuple(alike), tuple(alike[:2])]):
                yield rewritten(node, forms=dict.fromkeys(some, form))


def smaller(case: Case) -> Iterator[Case]:
    """Simpler cases, the boldest first."""
    for index, _ in case.given():
        if (parameter := schema(case.op).input(index)) and not parameter.is_required:
            yield case.with_inputs({index: None})
    yield from (case.with_attributes(**{name: None}) for name in case.attributes)
    if (node := contents.node_of(case)) is None:
        yield from tensors.with_fewer_elements(case, _roles(case.op))
        return
    found, leasts = node.dimensions, _leasts(node)
    yield from _of_lower_rank(node)
    yield from _in_other_forms(node, only_earlier=True)
    for name, length in found.lengths.items():
        yield from (rewritten(node, lengths={name: n}) for n in tensors.lower(length or 2))
    for batch in found.batches.values():
        for back, length in enumerate(reversed(batch), 1):
            yield from (_with_batch_axis(node, back, n) for n in tensors.lower(length or 2))
    for axis in range(found.spatial_rank):
        idle = {name: _with_entry(each, axis, leasts[name]) for name, each in found.lists.items()}
        yield rewritten(node, lists=idle)
        for name, entries in found.lists.items():
            for entry in (n for n in tensors.nearer_zero(entries[axis]) if n >= leasts[name]):
                yield rewritten(node, lists={name: _with_entry(entries, axis, entry)})


def nearby(case: Case) -> Iterator[Case]:
    """Cases, maybe larger, that may lack a trait which this one has by chance."""
    if (node := contents.node_of(case)) is None:
        return
    found, leasts = node.dimensions, _leasts(node)
    yield from _in_other_forms(node, only_earlier=False)
    for name, length in found.lengths.items():
        others = dict.fromkeys((length + 1, length + 2, max(length - 1, 1), 1, 2 * length + 1))
        yield from (rewritten(node, lengths={name: each}) for each in others if each != length)
    for name, entries in found.lists.items():
        idle, longer = (leasts[name],) * len(entries), tuple(each + 2 for each in entries)
        for each in (idle, longer, entries[::-1], (max(entries),) * len(entries)):
            yield rewritten(node, lists={name: each})
    for batch in found.batches.values():
        yield rewritten(node, batches=dict.fromkeys(found.batches, batch))


def other_ranks(case: Case) -> Iterator[Case]:
    if (node := contents.node_of(case)) is None:
        return
    yield from _of_lower_rank(node)
    found, leasts = node.dimensions, _leasts(node)
    for extra in range(1, MAX_RANK - max(array.ndim for _, array in case.given()) + 1):
        lists = {name: (leasts[name],) * extra + each for name, each in found.lists.items()}
        is_whole = {i: case.tensor(i).ndim > 1 for i in found.batches}
        batches = {i: (1,) * extra * is_whole[i] + each for i, each in found.batches.items()}
        yield rewritten(node, lists=lists, batches=batches)


def flawed(case: Case, choices: Choices) -> Case:
    """`case` with one flaw. The reference says whether that really makes it invalid."""
    operator, (index, array) = OPERATORS[case.op], choices.pick(case.given())
    shape, axis = list(array.shape) or [1], choices.integer(0, array.ndim - 1)
    other_shapes = [
        _with_entry(tuple(shape), axis, shape[axis] + choices.pick((1, 2))),
        (),
        shape[1:],
    ]
    wrong = [case.with_inputs({index: placeholder(array.dtype, each)}) for each in other_shapes]
    for name in operator.named(Count):
        wrong.append(case.with_attributes(**{name: choices.pick((0, -1, array.size + 2))}))
    if node := contents.node_of(case):
        for name, role in operator.named(Listed).items():
            entries = [entry for each in role.names for entry in node.dimensions.lists[each]]
            last = choices.pick(([role.least - 1], [], [entries[-1]] * 2, [entries[-1] + 1]))
            wrong.append(case.with_attributes(**{name: [*entries[:-1], *last]}))
    last_given = case.given()[-1][0]
    if (parameter := schema(case.op).input(last_given)) and not parameter.is_required:
        wrong.append(case.with_inputs({last_given: None}))
    for place in list(schema(case.op).optional_outputs)[:1]:
        wrong.append(replace(case, optional_outputs=(place,)))
    for name, number in operator.named(Number).items():
        wrong.append(case.with_attributes(**{name: -2 * (number.usual[-1] or 1)}))
    wrong += [*invalid.wrong_attributes(case, choices), *invalid.wrong_types(case, choices)]
    return choices.pick(wrong)


def traits(node: Node[Any]) -> Checklist:
    """An attribute that is in use, or an absent axis, selects other code."""
    operator, found, leasts = node.operator, node.dimensions, _leasts(node)
    terms = [term for role in _roles(operator.name).values() for term in role.terms]
    plain_terms = [term for term in terms if term[0] not in "*." and "+" not in term]
    names = [name for term in plain_terms for name in dimensions.factors(term)]
    counted = [role.name for role in operator.named(Count).values()]
    lengths = {name: found.lengths.get(name, 1) for name in names}
    lengths |= {name: max(entries) for name, entries in found.lists.items()}
    of_attributes = [*counted, *(name for name in found.lists if f"*{name}" not in terms)]
    of_shapes = [name for name in lengths if name not in of_attributes]
    structural = {
        f"{name} above {leasts.get(name, 1)}": lengths[name] > leasts.get(name, 1)
        for name in of_attributes
    }
    for index, role in _roles(operator.name).items():
        if any(term.endswith("?") for term in role.terms):
            structural[f"a 1-D {input_name(operator.name, index)}"] = (
                node.case.tensor(index).ndim == 1
            )
    incidental = {f"{name} of 1": lengths[name] == 1 for name in of_shapes}
    incidental |= {
        f"{n} above {most}": lengths[n] > most for n in of_shapes for most in (1, *_TILES)
    }
    notable = {f"unequal {name}": len(set(entries)) > 1 for name, entries in found.lists.items()}
    if found.batches:
        sizes = [math.prod(each) for each in found.batches.values()]
        stripped = {
            tuple(each[next((i for i, n in enumerate(each) if n != 1), len(each)) :])
            for each in found.batches.values()
        }
        structural["broadcasting"] = len(stripped) > 1
        notable["a batch"] = max(sizes) > 1
    return Checklist(structural, notable, incidental)

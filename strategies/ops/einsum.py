"""Einsum."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from reference.answer import Rule
from reference.case import Case
from reference.cells import Cell
from reference.dtypes import Array, dtype_of, integer_range, is_integer
from reference.kit.operator import Node
from reference.ops.einsum import BROADCAST_LABELS, ELLIPSIS, Equation, equation_of
from reference.schema import violation
from reference.traits import Checklist
from strategies import shapes
from strategies.choices import Choices
from strategies.generic import invalid, long_axes, reals, tensors
from strategies.plans import Knobs, Plan
from strategies.recipe import Recipe, never
from strategies.values import Filling, placeholder, plain

_KNOBS: Knobs = {
    **reals.FACTOR_KNOBS,
    "rank": {2: 6, 3: 5, 4: 3, 1: 2, 0: 0.5},
    "operands": {"as in models": 4, 2: 4, 1: 2, 3: 1.5, 4: 0.3},
    "form": {"explicit": 3, "implicit": 1},
    "letters": {"lower case": 3, "both cases": 1},
    "ellipsis": {False: 3, True: 1},
}
_IN_MODELS = (
    *("ij,jk->ik", "bij,bjk->bik", "bhid,bhjd->bhij", "bhij,bhjd->bhid", "bid,dh->bhi"),
    *("i,j->ij", "ij,j->i", "ij,ij->i", "ij,kj->ik", "ji,jk->ki", "bihd,hde->bie"),
)


def _any_terms(plan: Plan, choices: Choices) -> tuple[list[str], str]:
    if (count := plan.knobs["operands"]) == "as in models":
        left, output = choices.pick(_IN_MODELS).split("->")
        return left.split(","), output
    letters = choices.shuffled("abcij" if plan.knobs["letters"] == "lower case" else "aAbZj")
    terms = []
    for number in range(count):
        rank = choices.integer(0, 3) if number else plan.knobs["rank"]
        own = choices.shuffled(letters[: max(plan.knobs["rank"], 3) + 1])[:rank]
        terms.append("".join(own[:-1] + own[:1] if choices.one_in(6) else own))
    labels = choices.shuffled(sorted(set("".join(terms))))
    return terms, "".join(labels[choices.integer(0, len(labels)) :])


def _build(plan: Plan, choices: Choices, long: str = "", length: int = 0) -> Case:
    terms, output = _any_terms(plan, choices)
    labels, spare = sorted(set("".join(terms))), BROADCAST_LABELS[: choices.integer(0, 2)]
    spare, drawn = spare if plan.knobs["ellipsis"] else "", plan.with_knobs(rank=len(labels))
    sizes = shapes.planned(
        replace(drawn, knobs={k: v for k, v in drawn.knobs.items() if k != "shape"}), choices
    )
    lengths = dict(zip(labels, sizes, strict=True)) | {n: choices.integer(1, 3) for n in spare}
    if long and labels:
        summed = [each for each in labels if (each in output) == (long == "a kept label")]
        lengths = dict.fromkeys(lengths, 2) | {choices.pick(summed or labels): length}
    inputs, dtype = [], dtype_of(plan.cell.type)
    for number, term in enumerate(terms):
        has_ellipsis = plan.knobs["ellipsis"] and not (number and choices.one_in(3))
        at = choices.pick((0, 0, len(term), len(term) // 2))
        own = [1 if number and choices.one_in(3) else lengths[n] for n in spare * has_ellipsis]
        shape = [lengths[label] for label in term]
        if len(set(term)) < len(term) and math.prod(filter(None, shape)) > shapes.BANDS["large"]:
            return _build(plan.with_knobs(operands="as in models"), choices, long, length)
        inputs.append(placeholder(dtype, [*shape[:at], *own, *shape[at:]]))
        terms[number] = term[:at] + ELLIPSIS * has_ellipsis + term[at:]
    if plan.knobs["ellipsis"] and not (plan.knobs["kind"] == "unspecified" and choices.one_in(2)):
        output = ELLIPSIS + output if choices.one_in(2) else output + ELLIPSIS
    equation = ",".join(terms) + f"->{output}" * (plan.knobs["form"] == "explicit")
    spaced = equation.replace(",", ", ").replace("->", " -> ") if choices.one_in(4) else equation
    return Case("Einsum", plan.cell.opset, tuple(inputs), {"equation": spaced or "->"})


def _plainest(cell: Cell) -> Case:
    inputs = tuple(plain(dtype_of(cell.type), x, i) for i, x in enumerate(((2, 3), (3, 2))))
    return Case("Einsum", cell.opset, inputs, {"equation": "ij,jk->ik"})


def _equation(case: Case) -> Equation | None:
    found = violation(case) or equation_of(case)
    return None if isinstance(found, Rule) else found


def _fill(plan: Plan, case: Case, index: int, filling: Filling) -> Array:
    like, equation = case.tensor(index), _equation(case)
    if equation and is_integer(like.dtype) and plan.knobs["kind"] != "unspecified":
        (low, high), terms = (
            integer_range(like.dtype),
            math.prod(map(equation.lengths.__getitem__, equation.summed)),
        )
        most, rng = (high / max(terms, 1)) ** (1 / len(case.inputs)), filling.rng(index)
        sizes = rng.uniform(0, 0.99, like.shape) * most + (rng.random(like.shape) < most / 2) * (
            most < 2
        )
        return np.asarray(sizes * rng.choice((1, -1 if low else 1), like.shape)).astype(like.dtype)
    if equation is None or len(case.inputs) == 1:
        return reals.lines(plan, case, index, filling)
    axes = [at for at, label in enumerate(equation.terms[1]) if label in equation.summed]
    return reals.factors(plan, case, index, filling, axes)


def _with_lengths(case: Case, terms: Sequence[str], lengths: Mapping[str, int | None]) -> Case:
    """None drops a label. An axis that an ellipsis stretches stays 1."""
    inputs, equation = [], case.attributes["equation"]
    for (index, array), term in zip(case.given(), terms, strict=True):
        pairs = zip(term, array.shape, strict=True)
        wanted = [
            lengths.get(x, n) if x.isalpha() or n != 1 or x not in lengths else lengths[x] and 1
            for x, n in pairs
        ]
        base = plain(array.dtype, [1 if n is None else n for n in wanted], index)
        new = base if tensors.is_plain(array, index) else tensors.laid_over(array, base)
        inputs.append(new.reshape([n for n in wanted if n is not None]))
    for label in (each for each, length in lengths.items() if length is None):
        equation = equation.replace(label, "")
    return replace(case, inputs=tuple(inputs), attributes={"equation": equation or "->"})


def _spelled(case: Case, terms: Sequence[str], output: str, kept: Sequence[int]) -> Case:
    """With an arrow, lower-case letters from a on, and only the operands that are `kept`."""
    terms = [terms[index] for index in kept]
    letters = dict(zip(dict.fromkeys("".join(terms)), "abcdefghijklmnopqrstuvwxyz", strict=False))
    *terms, output = ("".join(letters.get(x, "") for x in each) for each in (*terms, output))
    inputs, sources = (case.inputs[i] for i in kept), ["feed", *map(case.source, kept[1:])]
    equation = {"equation": f"{','.join(terms)}->{output}"}
    return replace(case, inputs=tuple(inputs), sources=tuple(sources), attributes=equation)


def _smaller(case: Case) -> Iterator[Case]:
    if (found := _equation(case)) is None:
        yield replace(case, inputs=(plain(case.tensor(0).dtype, ()),), sources=())
        text = case.attributes["equation"]
        yield from (case.with_attributes(equation=text[each]) for each in tensors.cuts(len(text)))
        yield from tensors.with_fewer_elements(case, range(len(case.inputs)))
        return
    every = range(len(found.terms))
    for gone in every if len(every) > 1 else ():
        yield _spelled(case, found.terms, found.output, [i for i in every if i != gone])
    yield from _other_ranks(case)
    for label, length in found.lengths.items():
        yield from (
            _with_lengths(case, found.terms, {label: n}) for n in tensors.lower(length or 2)
        )
    yield _spelled(case, found.terms, found.output, every)
    yield case.with_attributes(equation=case.attributes["equation"].replace(" ", ""))


def _other_ranks(case: Case) -> Iterator[Case]:
    if found := _equation(case):
        yield from (_with_lengths(case, found.terms, {label: None}) for label in found.lengths)


def _nearby(case: Case) -> Iterator[Case]:
    if found := _equation(case):
        yield _spelled(case, found.terms, found.output, range(len(found.terms)))
        for label, length in found.lengths.items():
            yield from (_with_lengths(case, found.terms, {label: length + n}) for n in (1, 2))
        yield _with_lengths(case, found.terms, {k: max(n, 2) for k, n in found.lengths.items()})


def _flawed(case: Case, choices: Choices) -> Case:
    equation, array = case.attributes["equation"], case.tensor(0)
    texts = (f"q{equation}", f"{equation},q", f"{equation.partition('->')[0]}->q", f"?{equation}")
    longer = placeholder(array.dtype, [n + 2 for n in array.shape])
    wrong = [case.with_attributes(equation=each) for each in texts]
    return choices.pick(
        [*wrong, case.with_inputs({0: longer}), *invalid.wrong_types(case, choices)]
    )


def _traits(node: Node[None]) -> Checklist:
    found = _equation(node.case) or Equation((), "", {})
    text = node.attribute("equation") if found.terms else "->"
    counts = [sum(label in term for term in found.terms) for label in found.summed]
    return Checklist(
        structural={
            "an implicit output": "->" not in text,
            "an ellipsis": ELLIPSIS in text,
            "a diagonal": any(len(set(term)) < len(term) for term in found.terms),
            "an upper-case label": re.search("[A-Z]", text),
        },
        notable={
            "a label that only one operand sums": 1 in counts,
            "a contraction": max(counts, default=0) > 1,
            "more than 2 operands": len(found.terms) > 2,
        },
        incidental={
            "a single operand": len(found.terms) == 1,
            "a label of length 1": 1 in found.lengths.values(),
        },
    )


RECIPES = (
    Recipe(
        "Einsum",
        _build,
        _plainest,
        _traits,
        own_knobs=_KNOBS,
        scenarios=long_axes.of_dimensions(
            lambda plan, name, length, choices: _build(plan, choices, name, length),
            _fill,
            ("a kept label", "a summed label"),
        ),
        fill=_fill,
        flawed=_flawed,
        smaller=_smaller,
        nearby=_nearby,
        other_ranks=_other_ranks,
        is_impossible=never,
        per_cell=64,
    ),
)

"""Shapes such as "uint8[rows, ceil(width / 2)]", whose terms are formulas of named lengths."""

import ast
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from itertools import product
from types import CodeType

from reference.dtypes import dtype_of, type_name

LEADING = "..."
_FUNCTIONS = {"ceil": math.ceil, "min": min, "max": max}
_SHAPE = re.compile(r"\s*(\w*)\s*\[(.*)\]\s*", re.DOTALL)

Lengths = Mapping[str, int]


class RuleError(Exception):
    """A mistake in the declaration of an operator, or in its formula."""


@dataclass(frozen=True)
class Form:
    """One type and shape that a tensor may have. An empty `type` is the operator's own. With
    `has_leading`, any number of axes come first, which are the same in all tensors."""

    type: str
    terms: tuple[str, ...]
    has_leading: bool

    def __str__(self) -> str:
        return f"{self.type}[{', '.join([LEADING] * self.has_leading + [*self.terms])}]"

    def shape(self, lengths: Lengths, leading: Sequence[int]) -> list[int] | None:
        """None if a term is no whole number."""
        values = [value_of(term, lengths) for term in self.terms]
        if any(each % 1 or each < 0 for each in values):
            return None
        return [*(leading if self.has_leading else ()), *map(int, values)]

    def takes_rank(self, rank: int) -> bool:
        return rank >= len(self.terms) if self.has_leading else rank == len(self.terms)


def forms_of(text: str) -> list[Form]:
    """A term "a | b" gives a form with each."""
    if not isinstance(text, str) or not (found := _SHAPE.fullmatch(text)):
        raise RuleError(f'{text!r} is no shape, such as "[rows, width]" or "int32[batch]"')
    try:
        name = found[1] and type_name(dtype_of(found[1]))
        terms = list(map(ast.unparse, ast.parse(f"[{found[2]}]", mode="eval").body.elts))  # type: ignore[attr-defined]
    except KeyError:
        raise RuleError(f"{text!r} has the unknown type {found[1]}") from None
    except (SyntaxError, AttributeError):
        raise RuleError(f"{text!r} is no list of formulas") from None
    has_leading = terms[:1] == [LEADING]
    if LEADING in terms[has_leading:]:
        raise RuleError(f"in {text!r}, only the first term may be {LEADING}")
    options = (term.split(" | ") for term in terms[has_leading:])
    return [Form(name, each, has_leading) for each in product(*options)]


@cache
def _code(term: str) -> CodeType:
    return compile(term, "a shape", "eval")


def names_in(term: str) -> list[str]:
    return [name for name in _code(term).co_names if name not in _FUNCTIONS]


def value_of(term: str, lengths: Lengths) -> Fraction | int:
    """A division by 0 gives a length that no tensor has."""
    if term in lengths:
        return lengths[term]
    known = {name: Fraction(lengths[name]) for name in names_in(term)}
    try:
        return Fraction(eval(_code(term), dict(_FUNCTIONS), known))
    except ZeroDivisionError:
        return -1


def solved(equations: Sequence[tuple[str, int]], known: Lengths) -> dict[str, int] | None:
    """The lengths with which each term has its value, or None if there are none.

    A term that is linear in its one unknown length gives that.
    """
    lengths, count = dict(known), -1
    while count < len(lengths):
        count = len(lengths)
        for term, value in equations:
            unknown = [name for name in names_in(term) if name not in lengths]
            if len(unknown) == 1 and _FUNCTIONS.keys().isdisjoint(_code(term).co_names):
                at_0, at_1 = (value_of(term, {**lengths, unknown[0]: n}) for n in (0, 1))
                if at_0 != at_1:
                    lengths[unknown[0]] = max(int((value - at_0) / Fraction(at_1 - at_0)), 0)
    is_known = all(name in lengths for term, _ in equations for name in names_in(term))
    fits = is_known and all(value_of(term, lengths) == value for term, value in equations)
    return lengths if fits else None

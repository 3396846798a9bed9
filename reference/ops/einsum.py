"""Einsum."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np

from reference.answer import SILENCE, Answer, Rule
from reference.case import Case, CaseError, check_limits, nominal_size
from reference.dtypes import Array, float_info, is_integer
from reference.intervals.arithmetic import Computed, roundoff
from reference.intervals.sums import dot, summed
from reference.kit import overflow
from reference.kit.corners import Corner, with_corners
from reference.kit.formulas import check_work, computed
from reference.kit.operator import Flow, Node, operator
from reference.kit.roles import NO_BROADCAST, UNEQUAL_SHAPES, Role, Tensor

CONTRACTED = Rule(
    "defined",
    "an Einstein sum",
    "Each output is the sum of the operands' products over the labels that it lacks, in any order. "
    "Without an arrow, the output has the ellipsis and then each label that stands once, in the "
    "order of ASCII. A sum of nothing is 0.",
)
BAD_EQUATION = Rule(
    "invalid",
    "a malformed equation",
    "Each operand has a term, with a letter for each axis beside at most one ellipsis. All "
    "ellipses stand for equally many axes. The output's labels are distinct ones of the operands.",
)
LOOSE_EQUATION = Rule(
    "unspecified",
    "a stretched label or a dropped ellipsis",
    "The text does not say whether a label of length 1 broadcasts, nor what becomes of an ellipsis "
    "that the output lacks.",
    SILENCE,
)

ELLIPSIS = "..."
# The axes of an ellipsis get these labels.
BROADCAST_LABELS = "01234567"
_TERM = re.compile(r"[A-Za-z]*(\.\.\.)?[A-Za-z]*")
_MOST_LABELS = 24


@dataclass(frozen=True)
class Equation:
    """Each term has a label for each axis, and `lengths` has the length of each label."""

    terms: tuple[str, ...]
    output: str
    lengths: dict[str, int]

    @property
    def summed(self) -> list[str]:
        return [label for label in self.lengths if label not in self.output]

    def einsum(self, terms: Sequence[str], output: str, *arrays: Array) -> Array:
        numbers = {label: number for number, label in enumerate(self.lengths)}
        lists = [[numbers[label] for label in each] for each in (*terms, output)]
        pairs = [each for pair in zip(arrays, lists, strict=False) for each in pair]
        return np.asarray(np.einsum(*pairs, lists[-1]))


def equation_of(case: Case) -> Equation | Rule:
    left, arrow, output = case.attributes["equation"].replace(" ", "").partition("->")
    terms, shapes = left.split(","), [array.shape for _, array in case.given()]
    if len(terms) != len(shapes) or not all(map(_TERM.fullmatch, [*terms, output])):
        return BAD_EQUATION
    pairs = zip(terms, shapes, strict=True)
    spare = min((len(s) - len(t) + len(ELLIPSIS) for t, s in pairs if ELLIPSIS in t), default=0)
    once = sorted(label for label, count in Counter(left).items() if label.isalpha() and count == 1)
    output = output if arrow else ELLIPSIS + "".join(once)
    *terms, output = (
        each.replace(ELLIPSIS, BROADCAST_LABELS[: max(spare, 0)]) for each in (*terms, output)
    )
    is_known = set(output) <= set("".join(terms)) and len(set(output)) == len(output)
    if list(map(len, terms)) != list(map(len, shapes)) or not is_known:
        return BAD_EQUATION
    seen: dict[str, set[int]] = {}
    for term, shape in zip(terms, shapes, strict=True):
        for label, length in zip(term, shape, strict=True):
            seen.setdefault(label, set()).add(length)
    if broken := [label for label, lengths in seen.items() if len(lengths - {1}) > 1]:
        return UNEQUAL_SHAPES if broken[0].isalpha() else NO_BROADCAST
    if any(len(own) > 1 if label.isalpha() else label not in output for label, own in seen.items()):
        return LOOSE_EQUATION
    return Equation(tuple(terms), output, {k: min(v - {1}, default=1) for k, v in seen.items()})


def _formula(equation: Equation, count: int, *operands: Computed) -> Computed:
    terms, output = equation.terms, equation.output
    if len(operands) == 1:
        move = partial(equation.einsum, terms, output)
        return summed(operands[0], move, count) if equation.summed else operands[0].moved(move)
    # All operands but the last are multiplied out, each with an axis for each of their labels.
    labels = "".join(dict.fromkeys("".join(terms[:-1])))
    check_limits([nominal_size(map(equation.lengths.__getitem__, labels))], "a product in Einsum")

    def aligned(term: str, array: Array) -> Array:
        own = "".join(label for label in labels if label in term)
        lacking = tuple(at for at, label in enumerate(labels) if label not in term)
        return np.expand_dims(equation.einsum([term], own, array), lacking)

    factors = (
        x.moved(partial(aligned, term)) for term, x in zip(terms, operands[:-1], strict=False)
    )
    first = reduce(Computed.__mul__, factors)
    if len(terms) > 2 or any(label not in term for label in equation.summed for term in terms):
        # A kernel then works in stages, and stores a result after each.
        error = 2 * (len(terms) - 1) * roundoff(first.arithmetic.step)
        first = replace(first, interval=first.interval.scaled(error))
    y = dot(partial(equation.einsum, [labels, terms[-1]], output), count, first, operands[-1])
    return _in_any_pairs(equation, y, operands) if len(terms) > 2 else y


def _in_any_pairs(equation: Equation, y: Computed, operands: Sequence[Computed]) -> Computed:
    """The product of any two operands may underflow or overflow, before the others scale it."""
    sizes = (np.fmax(each.interval.magnitude, 1) for each in operands)
    reach = equation.einsum(equation.terms, equation.output, *sizes)
    top = float(float_info(y.arithmetic.working).max)
    return y.widened(y.arithmetic.underflow * reach).opened(reach > top)


@operator("Einsum", None, flow=Flow.FORMULA, Inputs=Tensor(), equation=Role())
@np.errstate(over="ignore")
def einsum(node: Node[None]) -> Answer:
    if isinstance(equation := equation_of(node.case), Rule):
        return Answer(equation)
    if len(equation.lengths) > _MOST_LABELS:
        raise CaseError(f"this Einsum is past the limit of {_MOST_LABELS} labels")
    shape = [equation.lengths[label] for label in equation.output]
    count = math.prod(equation.lengths[label] for label in equation.summed)
    check_limits(shape, "the output of Einsum")
    check_work(shape, count, "Einsum")
    if not is_integer(node.data.dtype):
        return computed(node, CONTRACTED, partial(_formula, equation, count))
    arrays = [array for _, array in node.case.given()]
    contract = partial(equation.einsum, equation.terms, equation.output)
    reach = contract(*(np.abs(each.astype(np.float64)) for each in arrays))
    is_open = overflow.may_exceed(reach, node.data.dtype) & bool(arrays[1:] or equation.summed)
    return with_corners(CONTRACTED, contract(*arrays), Corner(is_open, overflow.OVERFLOW))

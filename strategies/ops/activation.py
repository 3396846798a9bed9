"""Activation functions."""

from dataclasses import replace

from reference.case import Case
from reference.kit.operator import Span
from strategies import shapes
from strategies.choices import Choices
from strategies.generic import tables
from strategies.ops import broadcasts, elementwise
from strategies.plans import Plan

# The bit of the slope in a Span.
_SLOPE = 0b10


def _with_a_slope(plan: Plan, choices: Choices) -> Case:
    """Only the slope broadcasts. Models mostly have one for each channel."""
    lengths = shapes.planned(plan, choices)
    rows = broadcasts.rows(plan.with_knobs(swapped=False), lengths, choices)
    rows = [Span(length, stretched & _SLOPE, absent & _SLOPE) for length, stretched, absent in rows]
    if choices.one_in(4):
        rows = [Span(n, _SLOPE * (at != 1), _SLOPE * (at == 0)) for at, n in enumerate(lengths)]
    return tables.assembled(plan, rows, choices)


_P_RELU = replace(elementwise.binary("PRelu", elementwise.factors), build=_with_a_slope, covers={})
RECIPES = elementwise.with_unary("activation", _P_RELU)

"""`strategies.cases`: the strategy for users' own Hypothesis tests."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from typing import Any, TypeVar

from hypothesis import strategies as st

from reference.case import Case
from reference.cells import Cell, usual_cell
from reference.graph.evaluation import evaluate
from reference.graph.structure import graph_of
from strategies.choices import Drawn, Seeded
from strategies.forms import forms
from strategies.graphs.growing import any_graph
from strategies.ops import RECIPES
from strategies.patterns import PATTERNS
from strategies.patterns.drawing import draw_pattern
from strategies.plans import Plan, in_proportion
from strategies.selection import Selection, select

T = TypeVar("T", str, int)

SMALL_ELEMENTS = 256


def cases(
    op: str | Iterable[str] | None = None,
    *,
    opsets: int | Iterable[int] = (),
    types: str | Iterable[str] = (),
    modes: str | Iterable[str] = (),
    defined: bool = False,
    single_node: bool = False,
    small: bool = False,
    graphs: bool = False,
) -> st.SearchStrategy[Case]:
    """Cases for `op`, by default for Pad, GridSample and BitwiseXor.

    A minority are invalid or unspecified, unless `defined` is set, and a minority are graphs,
    unless `single_node` is. With `small`, no input or output has more than 256 elements. With
    `graphs`, or a group for `op`, about a third are graphs of several operators.
    """
    selection = select(_listed(op or ()), _listed(opsets), _listed(types), _listed(modes))
    selection = replace(selection, graphs=(graphs or selection.graphs) and not single_node)

    def is_wanted(case: Case) -> bool:
        if not (defined or small):
            return selection.admits(case)
        answer = evaluate(case)
        tensors = [*(array for _, array in case.given()), *answer.outputs]
        tensors += [leaf.array for leaf in graph_of(case).leaves.values()]
        is_too_large = small and any(each.size > SMALL_ELEMENTS for each in tensors)
        is_undefined = defined and answer.kind != "defined"
        return selection.admits(case) and not is_too_large and not is_undefined

    drawn = _cases(selection, "few" if small else "any", defined)
    return (drawn.map(lambda case: case.alone) if single_node else drawn).filter(is_wanted)


def _listed(values: T | Iterable[T]) -> list[T]:
    return [values] if isinstance(values, str | int) else list(values)


@st.composite
def _cases(draw: st.DrawFn, selection: Selection, size: str, defined: bool) -> Case:
    op = draw(st.sampled_from(selection.operators))
    candidates = _simplest_first(selection, op)
    # Mode, type and opset are separate draws, so that each can shrink while the others stay.
    for part in ("mode", "type", "opset"):
        chosen = draw(st.sampled_from(list(dict.fromkeys(getattr(c, part) for c in candidates))))
        candidates = [cell for cell in candidates if getattr(cell, part) == chosen]
    if op in selection.around and Drawn(draw).one_in(3):
        # Growing a graph takes many tries, whose draws would swamp Hypothesis.
        choices = Seeded(draw(st.integers(0, 2**31)))
        patterns = [each for each in PATTERNS.values() if op in each.ops]
        if choices.one_in(2):
            graph = draw_pattern(choices.pick(patterns), candidates[0], choices)
        else:
            graph = any_graph(candidates[0], choices)
        if graph and graph.op == op:
            return graph
    knobs = {knob: draw(_options(op, knob)) for knob in RECIPES[op].all_knobs if knob != "size"}
    if defined and knobs["kind"] in ("invalid", "unspecified"):
        knobs["kind"] = "defined"
    return draw(forms(Plan(candidates[0], {**knobs, "size": size}))).cases(1)[0]


@cache
def _simplest_first(selection: Selection, op: str) -> list[Cell]:
    usual = usual_cell(op, selection.cells).type
    return sorted((c for c in selection.cells if c.op == op), key=lambda cell: cell.type != usual)


@cache
def _options(op: str, knob: str) -> st.SearchStrategy[Any]:
    return st.sampled_from(in_proportion(RECIPES[op].all_knobs[knob], 100))

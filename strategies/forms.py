"""From a plan to concrete cases: choices make the structure, and NumPy fills in the values."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from hypothesis import strategies as st

from reference.case import SOURCES, Case, Source
from strategies.choices import Choices, drawn
from strategies.families import FAMILIES
from strategies.recipe import Plan, in_proportion
from strategies.selection import Selection, select


@dataclass(frozen=True)
class Draft:
    """A structure, which is all of a case but its values, and the seed of those values."""

    plan: Plan
    skeleton: Case
    seed: int

    def cases(self, count: int, salt: int = 0) -> list[Case]:
        """Cases that differ only in their feeds, so that a runtime can load one model for all."""
        family, rng = FAMILIES[self.skeleton.op], np.random.default_rng(salt << 32 | self.seed)
        case = self.skeleton
        indices = [index for index, _ in case.given() if index in family.filled]
        result = []
        for _ in range(count):
            case = case.with_inputs({i: family.fill(self.plan, case, i, rng) for i in indices})
            result.append(case)
            indices = [index for index in indices if case.source(index) == "feed"]
        return result


def draft(plan: Plan, choices: Choices) -> Draft:
    skeleton = FAMILIES[plan.cell.op].build(plan, choices)
    source = plan.knobs["source"]
    # The first input is always a feed: a node with none is folded and never meets its kernel.
    sources: list[Source] = ["feed"]
    sources += [choices.pick(SOURCES) if source == "mixed" else source for _ in skeleton.inputs[1:]]
    skeleton = replace(
        skeleton, sources=skeleton.sources or tuple(sources), symbolic=plan.knobs["symbolic"]
    )
    return Draft(plan, skeleton, choices.integer(0, 2**16 - 1))


@cache
def _deck(op: str, knob: str) -> list[Any]:
    return in_proportion(FAMILIES[op].knobs[knob], 100)


@st.composite
def _cases(draw: st.DrawFn, selection: Selection) -> Case:
    choices = drawn(draw)
    op = choices.pick(selection.operators)
    candidates = [cell for cell in selection.cells if cell.op == op]
    # Mode, type and opset are separate draws, so that each can shrink while the others stay.
    for part in (3, 2, 1):
        chosen = choices.pick(list(dict.fromkeys(cell[part] for cell in candidates)))
        candidates = [cell for cell in candidates if cell[part] == chosen]
    knobs = {knob: choices.pick(_deck(op, knob)) for knob in FAMILIES[op].knobs}
    return draft(Plan(candidates[0], knobs), choices).cases(1)[0]


def cases(
    op: str | None = None,
    *,
    opsets: Iterable[int] = (),
    types: Iterable[str] = (),
    modes: Iterable[str] = (),
) -> st.SearchStrategy[Case]:
    """Cases for one operator, or for all. A minority are invalid or unspecified on purpose."""
    selection = select([op] if op else [], opsets, types, modes)
    return _cases(selection).filter(selection.admits)

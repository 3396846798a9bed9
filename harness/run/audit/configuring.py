"""Concrete cases for a node, and what had to be assumed to get them."""

import contextlib
from collections.abc import Callable, Mapping

from harness.run.audit import grid_sample, operands
from harness.run.audit.nodes import Node
from harness.run.audit.operands import SHORTENED, Guess
from reference.case import Case, CaseError
from reference.cells import cell_of, data_elements, form_of, rank_of
from reference.model import model_of
from reference.ops import OPERATORS
from reference.roles import Values
from strategies.choices import Seeded
from strategies.ops import RECIPES
from strategies.plans import Plan
from strategies.values import draw_filling

# What an axis of unknown length is tried at.
_LENGTHS = (5, 1, 2, 17)
_CASES_PER_FORM, _MANY_ELEMENTS = 4, 2**16
# The operators that are no table of rows.
_HOOKS: Mapping[str, Callable[[Guess], Case]] = {"GridSample": grid_sample.blank}


def configure(node: Node) -> tuple[list[list[Case]], list[str]]:
    """Groups of cases that share a model, and the assumptions behind them. Raises CaseError."""
    notes: list[str] = []
    found = [_cases(Guess(node, length, Seeded(length), notes)) for length in _LENGTHS]
    # A kernel may have a limit on any one axis, such as a launch grid's 65,535 rows.
    for axis in range(rank_of(found[0][0])) if SHORTENED in notes else ():
        with contextlib.suppress(CaseError):
            found.append(_cases(Guess(node, 1, Seeded(axis), notes, whole=axis)))
    if node.neighbours:
        notes.append(
            f"tested alone, though an optimiser may merge it with {', '.join(node.neighbours)}"
        )
    # Forms that share a model run on one load of it, as a server's requests do.
    batches: dict[bytes, list[Case]] = {}
    for cases in {form_of(cases[0]): cases for cases in found}.values():
        batches.setdefault(model_of(cases[0], ()).SerializeToString(), []).extend(cases)
    return list(batches.values()), list(dict.fromkeys(notes))


def _cases(guess: Guess) -> list[Case]:
    op = guess.node.op
    case, generated = _HOOKS.get(op, operands.blank)(guess), []
    for index, like in case.given():
        operand = guess.operand(index)
        # The first input is always fed, or the node would be folded and never meet its kernel.
        if index and operand.value is not None and operand.value.shape == like.shape:
            case = case.with_inputs({index: operand.value}).with_source(index, operand.source)
        elif isinstance(OPERATORS[op].role(index), Values):
            generated.append(index)
            if operand.value is not None:
                guess.note(index, "is a constant; fed other values in its place")
    plan, fill = Plan(cell_of(case), {"kind": "realistic"}), RECIPES[op].fill
    return [
        case.with_inputs(
            {
                i: fill(plan, case, i, draw_filling(guess.choices, case.tensor(i).dtype))
                for i in generated
            }
        )
        for _ in range(1 if data_elements(case) > _MANY_ELEMENTS else _CASES_PER_FORM)
    ]

"""Concrete cases for a node, and what had to be assumed to get them."""

import numpy as np

from harness.run.audit.nodes import Node
from harness.run.audit.operands import REACH, Trial, skeleton
from reference.case import Case
from reference.cells import cell_of
from reference.operators import data_elements, structure_of
from strategies.families import FAMILIES
from strategies.recipe import Plan

# What an axis of unknown length is tried at.
_LENGTHS = (5, 1, 2, 17)
_CASES_PER_STRUCTURE, _MANY_ELEMENTS = 4, 2**16


def configure(node: Node) -> tuple[list[list[Case]], list[str]]:
    """Groups of cases that share a model, and the assumptions behind them. Raises CaseError."""
    notes: list[str] = []
    rng = np.random.default_rng(0)
    batches: dict[int, list[Case]] = {}
    for length in _LENGTHS:
        cases = _cases(Trial(node, length, rng, notes))
        batches.setdefault(structure_of(cases[0]), cases)
    return list(batches.values()), list(dict.fromkeys(notes))


def _cases(trial: Trial) -> list[Case]:
    node, family = trial.node, FAMILIES[trial.node.op]
    is_symbolic = any(o and (o.shape is None or None in o.shape) for o in node.operands)
    case = Case(node.op, node.opset, tuple(skeleton(trial)), node.attributes, symbolic=is_symbolic)
    generated = []
    for index, like in case.given():
        operand = trial.required(index)
        # The first input is always fed, or the node would be folded and never meet its kernel.
        if index and operand.value is not None and operand.value.shape == like.shape:
            case = case.with_inputs({index: operand.value}).with_source(index, operand.source)
        elif index in family.filled:
            generated.append(index)
    aligned = node.attributes.get("align_corners")
    plan = Plan(cell_of(case), {"kind": "defined", "reach": REACH, "align_corners": aligned})
    return [
        case.with_inputs({index: family.fill(plan, case, index, trial.rng) for index in generated})
        for _ in range(1 if data_elements(case) > _MANY_ELEMENTS else _CASES_PER_STRUCTURE)
    ]

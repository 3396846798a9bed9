"""Operators that only stand around a subject, in the forms that can be judged."""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import cache

import numpy as np

from reference.answer import Answer, Rule, Tolerance
from reference.case import Case, CaseError, check_limits
from reference.dtypes import Array
from reference.kit import Operator
from reference.neighbours import conversions, glue, windows
from reference.ops import OPERATORS
from reference.roles import Role, Tensor
from reference.schema import schema, violation

GRAPH = Rule(
    "defined",
    "a graph",
    "A graph gives what its nodes give one after another, whatever an optimiser makes of it.",
)
WINDOWED = replace(
    GRAPH, text=f"{GRAPH.text} What an earlier node padded counts in a window like any element."
)

ALONE = Rule("defined", "a neighbour", "It gives what its operator's text says, on these inputs.")

NEIGHBOURS: dict[str, Callable[[Case], Array | tuple[Array, Tolerance]]] = {
    **windows.RULES,
    **conversions.RULES,
    **glue.RULES,
}


@cache
def operator_of(op: str) -> Operator:
    """A neighbour that fails by itself is a finding's case too. It has data, and no other role."""
    if op in OPERATORS:
        return OPERATORS[op]
    first, *others = (each.name for each in schema(op).inputs)
    roles = {first: Tensor(), **dict.fromkeys(others, Role())}
    return Operator(op, lambda node: evaluate(node.case), None, roles)


def is_known(op: str) -> bool:
    return op in OPERATORS or op in NEIGHBOURS


def rule_of(ops: Collection[str]) -> Rule:
    """That of a graph with these operators."""
    return GRAPH if windows.RULES.keys().isdisjoint(ops) else WINDOWED


def evaluate(node: Case) -> Answer:
    """Raises CaseError for a form of the node that cannot be judged."""
    if node.op not in NEIGHBOURS:
        raise CaseError(f"{node.op} is not a known neighbour; those are {', '.join(NEIGHBOURS)}")
    if broken := violation(node):
        raise CaseError(f"the {node.op} at opset {node.opset} has {broken.name}")
    try:
        result = NEIGHBOURS[node.op](node)
    except CaseError:
        raise
    except (ValueError, KeyError, IndexError, TypeError, OverflowError) as error:
        raise CaseError(f"{node.op} does not fit its input: {error}") from error
    output, tolerance = result if isinstance(result, tuple) else (result, None)
    check_limits(output.shape, f"the output of {node.op}")
    return Answer(ALONE, (np.asarray(output),), tolerance=tolerance)

"""Operators that only stand around a subject, in the forms that can be judged."""

from collections.abc import Callable

import numpy as np

from reference.answer import Answer, Rule, Tolerance
from reference.case import Case, CaseError, check_limits
from reference.dtypes import Array
from reference.neighbours import conversions, glue, windows
from reference.schema import violation

GRAPH = Rule(
    "defined",
    "a graph",
    "A graph gives what its nodes give one after another, whatever an optimiser makes of it. "
    "Explicit padding takes part in a pool like any other element, and integer Div truncates "
    "toward zero.",
)

NEIGHBOURS: dict[str, Callable[[Case], Array | tuple[Array, Tolerance]]] = {
    **windows.RULES,
    **conversions.RULES,
    **glue.RULES,
}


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
    return Answer(GRAPH, (np.asarray(output),), tolerance=tolerance)

"""The names that a baseline may use for an operator, so that a misspelt one is noticed."""

from collections.abc import Collection
from functools import cache

import numpy as np

from reference import schema
from reference.answer import RULE_NAMES
from reference.case import MAX_RANK, OPSETS, SOURCES
from reference.cells import usual_cell
from reference.graph.evaluation import evaluate
from reference.graph.structure import graph_of
from reference.huge_case import SIZE_TRAITS
from reference.registry import OPERATORS
from reference.traits import Setting, Vocabulary, neighbour, of_rule
from strategies.generic import contents, traits
from strategies.graphs.traits import of_graph
from strategies.ops import RECIPES

# Far more than there are. A baseline may come from a machine with a newer onnx.
_MOST_INPUTS = _MOST_OPSETS = 100


@cache
def vocabulary(op: str) -> Vocabulary | None:
    """None for an operator of which there is no case to go by."""
    return Vocabulary(_traits(op), _settings(op)) if op in OPERATORS else None


def _traits(op: str) -> set[str]:
    """A checklist names its traits whether or not the case has them."""
    case = RECIPES[op].plainest(usual_cell(op))
    node = contents.node_of(case)
    assert node is not None
    lists = [
        traits.of_case(case, evaluate(case)),
        of_graph(graph_of(case)),
        *(traits.of_values(np.empty(0, dtype)) for dtype in (np.float32, object)),
        *traits.of_roles(node),
        RECIPES[op].traits(node),
    ]
    own = [rule for name, role in OPERATORS[op].roles.items() for rule in role.rules(name)]
    # Operators share rules, so those of the whole reference count.
    rules = {of_rule(*each).id for each in RULE_NAMES} | set(map(traits.of_rule, own))
    listed = {trait for each in lists for trait in each.ids()}
    return {*listed, *rules, *(neighbour(each).id for each in OPERATORS), *SIZE_TRAITS}


def _settings(op: str) -> dict[str, Collection[Setting]]:
    operator, found = OPERATORS[op], schema.schema(op)
    indices = (index for index in range(1, _MOST_INPUTS) if found.input(index))
    return {
        "mode": tuple(operator.modes(OPSETS[-1])) or ("",),
        "type": found.inputs[operator.typed_by].types,
        "opset": range(1, _MOST_OPSETS),
        "rank": range(MAX_RANK + 1),
        "shapes": ("static", "symbolic"),
        **{name: role.values for name, role in operator.settings.items()},
        **{f"{each.name} type": each.types for each in found.inputs},
        **{f"{schema.input_name(op, index)} source": SOURCES for index in indices},
    }

"""The names that a baseline may use for an operator, so that a misspelt one is noticed."""

import sys
from collections.abc import Collection
from dataclasses import replace
from functools import cache

import numpy as np

from reference import neighbours, schema
from reference.answer import Rule
from reference.case import MAX_RANK, OPSETS, SOURCES, Graph, Neighbour
from reference.cells import usual_cell
from reference.graph import evaluate
from reference.huge_case import SIZE_TRAITS
from reference.ops import OPERATORS
from reference.traits import Setting, Vocabulary
from strategies.generic import contents, traits
from strategies.ops import RECIPES

# Far more than there are. A baseline may come from a machine with a newer onnx.
_MOST_INPUTS = _MOST_OPSETS = 100


@cache
def vocabulary(op: str) -> Vocabulary:
    return Vocabulary(_traits(op), _settings(op))


def _traits(op: str) -> set[str]:
    """A checklist names its traits whether or not the case has them."""
    operator, case = OPERATORS[op], RECIPES[op].plainest(usual_cell(op))
    node = contents.node_of(case)
    assert node is not None
    every = tuple(Neighbour(name, (), ()) for name in (*neighbours.NEIGHBOURS, *OPERATORS))
    lists = [
        traits.of_case(replace(case, graph=Graph(every)), evaluate(case)),
        *(traits.of_values(np.empty(0, dtype)) for dtype in (np.float32, object)),
        *traits.of_roles(node),
        RECIPES[op].traits(node),
    ]
    # Operators share rules, so those of the whole reference count.
    modules = [each for name, each in sys.modules.items() if name.startswith("reference.")]
    rules = [each for module in modules for each in vars(module).values() if isinstance(each, Rule)]
    rules += [rule for name, role in operator.roles.items() for rule in role.rules(name)]
    listed = {trait for each in lists for trait in each.ids()}
    return {*listed, *map(traits.of_rule, rules), *SIZE_TRAITS}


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

"""Single nodes for a graph, from the operators' own recipes."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np

from reference.case import Case, CaseError
from reference.cells import Cell, types
from reference.dtypes import Array
from reference.kit.roles import Scalar, Values
from reference.registry import OPERATORS
from reference.schema import exists
from reference.scope import check_scope
from strategies.choices import Choices
from strategies.forms import draw_form
from strategies.ops import RECIPES
from strategies.plans import Knobs, Plan, in_proportion
from strategies.profile import by_type_parameter

# The types that hold small integers, the likeliest first.
NUMBERS = (
    *("float32", "int64", "int32", "float16", "float64", "uint8", "int8"),
    *("int16", "uint16", "uint32", "uint64", "bfloat16"),
)
_LARGEST = 24


@cache
def node_knobs(op: str) -> Knobs:
    """A rewrite is wrong at any size, but happens mostly to nodes as exporters write them: with
    constant parameters, and few optional inputs."""
    knobs = {
        knob: {option: w * (3 if option == "omitted" else 1) for option, w in weights.items()}
        for knob, weights in RECIPES[op].knobs.items()
    }
    ranks = {rank: w * {4: 2, 3: 1, 2: 1}.get(rank, 0.3) for rank, w in knobs["rank"].items()}
    return {
        **knobs,
        "kind": {"defined": 1},
        "rank": ranks,
        "size": {"few": 9, "small": 1},
        "aligned": {False: 1},
        **({"fusable": {False: 1}} if "fusable" in knobs else {}),
        "empty": {option: w if option == "no" else w / 4 for option, w in knobs["empty"].items()},
        "source": {"initializer": 12, "constant": 2, "mixed": 4, "feed": 1},
    }


@cache
def _options(weights: tuple[tuple[Any, float], ...]) -> list[Any]:
    return in_proportion(dict(weights), 100)


def weighted(choices: Choices, weights: Mapping[Any, float]) -> Any:
    return choices.pick(_options(tuple(weights.items())))


def mode_weights(op: str, opset: int) -> dict[str, float]:
    """The default mode gets half of the graphs."""
    default, *others = list(OPERATORS[op].modes(opset)) or [""]
    return {default: max(len(others), 1), **dict.fromkeys(others, 1)}


def has_type(op: str, opset: int, type_: str) -> bool:
    return exists(op, opset) and type_ in types(op, opset)


def drawn(plan: Plan, choices: Choices, *, is_tame: bool) -> Case:
    if plan.knobs["rank"] not in RECIPES[plan.cell.op].knobs["rank"]:
        raise CaseError(f"{plan.cell.op} is not drawn with rank {plan.knobs['rank']}")
    case = draw_form(plan, choices).nodes(1)[0]
    return _tamed(case, choices) if is_tame else case


def any_node(
    op: str, opset: int, type_: str, choices: Choices, mode: str = "", **knobs: Any
) -> Case:
    """A node with small values, planned by chance but for `mode` and `knobs`."""
    check_scope(op, opset)
    if not has_type(op, opset, type_):
        raise CaseError(f"{op} does not take {type_}")
    cell = Cell(op, opset, type_, mode or weighted(choices, mode_weights(op, opset)))
    others = {knob: weighted(choices, weights) for knob, weights in node_knobs(op).items()}
    return drawn(Plan(cell, others | knobs), choices, is_tame=True)


def _tamed(case: Case, choices: Choices) -> Case:
    """With small integers for data, which conversions, pools and sums all carry exactly."""
    rng, role = np.random.default_rng(choices.integer(0, 2**16)), OPERATORS[case.op].role
    changes: dict[int, Array] = {}
    for index, array in by_type_parameter(case)["type"].items():
        if isinstance(role(index), Values) and array.dtype.name in NUMBERS:
            # Optimisers merge a node into its neighbour more often if it fills with zero.
            is_zero = isinstance(role(index), Scalar) and rng.random() < 0.5
            small = _small(array, rng, is_first=not changes)
            changes[index] = np.zeros_like(array) if is_zero else small
    return case.with_inputs(changes)


def _small(like: Array, rng: np.random.Generator, *, is_first: bool) -> Array:
    # Later operands stay below the width of any type, since they may be shifts.
    most = _LARGEST if is_first else 7
    numbers = np.resize(rng.permutation(most) + 1, like.shape)
    if like.dtype.kind != "u":
        # If all are negative, a zero that a node adds is the largest.
        numbers = np.where(rng.random(like.shape) < rng.choice((0.4, 0.4, 1)), -numbers, numbers)
    return np.asarray(numbers, like.dtype)

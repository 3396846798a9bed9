"""From a plan to a graph: its subject, and then steps that each add a node or a few."""

import contextlib
import zlib
from collections.abc import Callable, Iterator, Sequence
from functools import cache

from reference.case import Case, CaseError, Graph
from reference.cells import Cell
from reference.graph.structure import graph_of
from reference.graph.subject import case_of
from strategies.choices import Choices, Seeded
from strategies.graphs import first_pool, nodes, special_steps, steps
from strategies.ops import RECIPES
from strategies.plans import Knobs, Plan

# Raises CaseError, or gives a graph that may not be defined. Either way, it is tried again.
Step = Callable[[Graph, Choices], Graph]

# Each class of graph with its weight, and the lists of steps that make one.
_CLASSES: dict[str, tuple[int, Sequence[Sequence[Step]]]] = {
    "transposed": (20, [[steps.transposed]] * 4 + [[steps.followed, steps.transposed]]),
    "repeated": (12, [[steps.repeated]]),
    "followed": (12, [[steps.followed]]),
    "preceded": (10, [[]]),
    "shared": (
        18,
        [
            *([steps.joined], [steps.joined], [steps.forked], [steps.doubled]),
            *([steps.merged], [steps.forked, steps.merged]),
            *([steps.followed, steps.joined], [steps.repeated, steps.joined]),
        ],
    ),
    "measured": (8, [[special_steps.measured]]),
    "cast": (6, [[special_steps.cast_around], [special_steps.cast_after]]),
    "quantized": (9, [[special_steps.quantized]]),
    "windowed": (
        9,
        [[special_steps.windowed]] * 2 + [[special_steps.cast_after, special_steps.windowed]],
    ),
}
_FURTHER: Sequence[Step] = (
    *(steps.followed, steps.followed, steps.repeated, steps.forked),
    *(steps.transposed, special_steps.cast_after, special_steps.quantized),
)
_STEP_TRIES = 4
# Up to this many nodes a graph may grow further. Transposes, Q/DQ and shapes come several at once.
_ROOMY = 3
_MOST_ELEMENTS, _MOST_TENSORS = 4096, 24


@cache
def knobs(op: str) -> Knobs:
    classes = {name: weight for name, (weight, _) in _CLASSES.items()}
    classes["windowed"] *= 4 if _is_pooled(op) else 1
    return {**nodes.node_knobs(op), "class": classes}


def _is_pooled(op: str) -> bool:
    """Whether the recipe knows which of its nodes stand before pools in real models."""
    return "pooled" in RECIPES[op].knobs["kind"]


def draw_graph(plan: Plan, choices: Choices) -> Case | None:
    """A defined graph around a subject in the plan's cell, if a few tries give one.

    A class that does not suit the subject, such as a pool on strings, gives way to another.
    """
    own = plan.knobs["class"]
    for following in (own, own, "transposed", "followed", "", ""):
        with contextlib.suppress(CaseError):
            if (case := case_of(_grown(plan, choices))).is_graph:
                return case
        plan = _any_plan(plan.cell, choices, following)
    return None


def _grown(plan: Plan, choices: Choices) -> Graph:
    graph = _checked(_start(plan, choices))
    for step in choices.pick(_CLASSES[plan.knobs["class"]][1]):
        graph = _stepped(graph, step, choices)
    with contextlib.suppress(CaseError):
        while len(graph.nodes) <= _ROOMY - choices.one_in(2) and choices.one_in(3):
            graph = _stepped(graph, choices.pick(_FURTHER), choices)
        if choices.one_in(5):
            graph = _stepped(graph, steps.exposed, choices)
    return graph


def _start(plan: Plan, choices: Choices) -> Graph:
    name = plan.knobs["class"]
    if name == "preceded":
        return steps.preceded(plan, choices)
    if name == "windowed":
        kind = "pooled" if _is_pooled(plan.cell.op) else "defined"
        image = [choices.integer(1, 2), choices.integer(1, 3)]
        image += [choices.integer(3, 6) for _ in range(choices.pick((2, 2, 2, 1)))]
        plan = plan.with_knobs(kind=kind, rank=len(image), shape=image)
    is_tame = name in ("cast", "quantized", "windowed") or not choices.one_in(3)
    return graph_of(nodes.drawn(plan, choices, is_tame=is_tame))


def _stepped(graph: Graph, step: Step, choices: Choices) -> Graph:
    for _ in range(_STEP_TRIES - 1):
        with contextlib.suppress(CaseError):
            return _checked(step(graph, choices))
    return _checked(step(graph, choices))


def _checked(graph: Graph) -> Graph:
    tensors = first_pool.tensors_of(graph).values()
    if len(tensors) > _MOST_TENSORS or any(each.size > _MOST_ELEMENTS for each in tensors):
        raise CaseError("the graph is too large")
    if first_pool.rounds(graph):
        raise CaseError("the graph rounds")
    return graph


def _any_plan(cell: Cell, choices: Choices, name: str) -> Plan:
    drawn = {knob: nodes.weighted(choices, weights) for knob, weights in knobs(cell.op).items()}
    return Plan(cell, drawn | {"class": name} if name else drawn)


def any_graph(cell: Cell, choices: Choices, name: str = "") -> Case | None:
    """A graph of the class with this name, or of any."""
    return draw_graph(_any_plan(cell, choices, name), choices)


def batches(cell: Cell) -> Iterator[list[Case]]:
    """The fixed graphs of `check`. Optimisers care most for float32, which gets more."""
    # Other words in the seed would give other graphs, and make baselines stale.
    choices = Seeded(zlib.crc32(f"chains of {cell}".encode()))
    count = RECIPES[cell.op].graphs_per_cell * (3 if cell.type == "float32" else 1)
    for name in choices.shuffled(list(_CLASSES))[:count]:
        if case := any_graph(cell, choices, name):
            yield [case]

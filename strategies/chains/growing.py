"""From a plan to a chain: its subject, and then steps that each add a node or a few."""

import contextlib
import zlib
from collections.abc import Callable, Iterator, Sequence
from functools import cache

from reference.case import Case, CaseError
from reference.cells import Cell
from reference.chain import Chain, chain_of
from reference.subject import case_of
from strategies.chains import neighbours, nodes, operators, wiring
from strategies.choices import Choices, Seeded
from strategies.ops import RECIPES
from strategies.plans import Knobs, Plan

# Raises CaseError, or gives a chain that may not be defined. Either way, it is tried again.
Step = Callable[[Chain, Choices], Chain]

# Each class of chain with its weight, and the lists of steps that make one.
_CLASSES: dict[str, tuple[int, Sequence[Sequence[Step]]]] = {
    "transposed": (20, [[operators.transposed]] * 4 + [[operators.followed, operators.transposed]]),
    "repeated": (12, [[operators.repeated]]),
    "followed": (12, [[operators.followed]]),
    "preceded": (10, [[]]),
    "shared": (
        18,
        [
            *([operators.joined], [operators.joined], [operators.forked], [operators.doubled]),
            *([operators.merged], [operators.forked, operators.merged]),
            *([operators.followed, operators.joined], [operators.repeated, operators.joined]),
        ],
    ),
    "measured": (8, [[neighbours.measured]]),
    "cast": (6, [[neighbours.cast_around], [neighbours.cast_after]]),
    "quantized": (9, [[neighbours.quantized]]),
    "windowed": (
        9,
        [[neighbours.windowed]] * 2 + [[neighbours.cast_after, neighbours.windowed]],
    ),
}
_FURTHER: Sequence[Step] = (
    *(operators.followed, operators.followed, operators.repeated, operators.forked),
    *(operators.transposed, neighbours.cast_after, neighbours.quantized),
)
_STEP_TRIES, _CHAINS_PER_CELL = 4, 3
# Up to this many nodes a chain may grow further. Transposes, Q/DQ and shapes come several at once.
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


def draw_chain(plan: Plan, choices: Choices) -> Case | None:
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


def _grown(plan: Plan, choices: Choices) -> Chain:
    chain = _checked(_start(plan, choices))
    for step in choices.pick(_CLASSES[plan.knobs["class"]][1]):
        chain = _stepped(chain, step, choices)
    with contextlib.suppress(CaseError):
        while len(chain.nodes) <= _ROOMY - choices.one_in(2) and choices.one_in(3):
            chain = _stepped(chain, choices.pick(_FURTHER), choices)
        if choices.one_in(5):
            chain = _stepped(chain, operators.exposed, choices)
    return chain


def _start(plan: Plan, choices: Choices) -> Chain:
    name = plan.knobs["class"]
    if name == "preceded":
        return operators.preceded(plan, choices)
    if name == "windowed":
        kind = "pooled" if _is_pooled(plan.cell.op) else "defined"
        image = [choices.integer(1, 2), choices.integer(1, 3)]
        image += [choices.integer(3, 6) for _ in range(choices.pick((2, 2, 2, 1)))]
        plan = plan.with_knobs(kind=kind, rank=len(image), shape=image)
    is_tame = name in ("cast", "quantized", "windowed") or not choices.one_in(3)
    return chain_of(nodes.drawn(plan, choices, is_tame=is_tame))


def _stepped(chain: Chain, step: Step, choices: Choices) -> Chain:
    for _ in range(_STEP_TRIES - 1):
        with contextlib.suppress(CaseError):
            return _checked(step(chain, choices))
    return _checked(step(chain, choices))


def _checked(chain: Chain) -> Chain:
    tensors = wiring.tensors_of(chain).values()
    if len(tensors) > _MOST_TENSORS or any(each.size > _MOST_ELEMENTS for each in tensors):
        raise CaseError("the chain is too large")
    return chain


def _any_plan(cell: Cell, choices: Choices, name: str) -> Plan:
    drawn = {knob: nodes.weighted(choices, weights) for knob, weights in knobs(cell.op).items()}
    return Plan(cell, drawn | {"class": name} if name else drawn)


def any_chain(cell: Cell, choices: Choices, name: str = "") -> Case | None:
    """A chain of the class with this name, or of any."""
    return draw_chain(_any_plan(cell, choices, name), choices)


def batches(cell: Cell) -> Iterator[list[Case]]:
    """The fixed chains of `check`. Optimisers care most for float32, which gets each class."""
    choices = Seeded(zlib.crc32(f"chains of {cell}".encode()))
    count = len(_CLASSES) if cell.type == "float32" else _CHAINS_PER_CELL
    for name in choices.shuffled(list(_CLASSES))[:count]:
        if case := any_chain(cell, choices, name):
            yield [case]

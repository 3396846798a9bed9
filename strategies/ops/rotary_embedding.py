"""RotaryEmbedding."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from reference.case import Case
from reference.dtypes import Array
from reference.kit.dimensions import Dimensions
from reference.kit.operator import Node
from reference.traits import Checklist
from strategies.choices import Choices
from strategies.generic import contents, dimensions, reals, tensors
from strategies.plans import Knobs, Plan
from strategies.recipe import mending, ruling_out, with_dimensions
from strategies.values import Filling

_KNOBS: Knobs = {
    "rank": {4: 1, 3: 1},
    "position_ids": {"omitted": 1, "given": 2},
    "rotated": {"all": 3, "all, by name": 1, "a part": 2},
    "values": {"normal": 5, "spread": 1, "any": 1},
}
_POSITIONS = 3
_SMALL = {"batch": 1, "heads": 2, "tokens": 3, "head": 4, "pairs": 2}
_PLAINEST = Dimensions(_SMALL, {}, {}, {1: 1, 2: 1})


def _build(plan: Plan, choices: Choices) -> Case:
    shape = dimensions.first_shape(Plan(plan.cell, {**plan.knobs, "rank": 4}), choices)
    batch, heads, tokens, head = [*shape[:1], 1, *shape[1:]] if len(shape) == 3 else shape
    head += head % 2 + choices.pick((0, 2, 6)) * ("shape" not in plan.knobs and head < 8)
    pairs = (
        choices.integer(1, head // 2) if plan.knobs["rotated"] == "a part" and head else head // 2
    )
    lengths = {"batch": batch, "heads": heads, "tokens": tokens, "head": head, "pairs": pairs}
    lengths["positions"] = min(tokens, 64) + choices.integer(1, 5)
    cache = int(plan.knobs["position_ids"] == "omitted")
    forms = {0: int(plan.knobs["rank"] == 3), 1: cache, 2: cache}
    case = dimensions.assembled(plan, Dimensions(lengths, {}, {}, forms), choices)
    is_named = plan.knobs["rotated"] != "all"
    return case.with_attributes(rotary_embedding_dim=2 * pairs if is_named else None)


def _fill(plan: Plan, case: Case, index: int, filling: Filling) -> Array:
    like, rng = case.tensor(index), filling.rng(index)
    if index == _POSITIONS:
        rows = max((*case.tensor(1).shape, 1)[0], 1)
        strays = {"invalid": rows, "unspecified": -1}.get(plan.knobs["kind"], 0)
        positions = rng.integers(rows, size=like.shape) + strays * (filling.seed % 2)
        return np.asarray(positions).astype(like.dtype)
    if index and not reals.is_left_to_chance(plan, like, filling):
        return np.asarray(np.cos(rng.uniform(0, np.pi, like.shape))).astype(like.dtype)
    return reals.elements(plan, case, index, filling)


def _mend(case: Case) -> Iterator[Case]:
    """The attribute, the caches' form and the positions follow the shapes."""
    if (node := contents.node_of(case)) is None:
        return
    lengths, positions = node.dimensions.lengths, case.optional(_POSITIONS)
    if positions is None:
        case = dimensions.rewritten(node, forms={1: 1, 2: 1})
    else:
        case = case.with_inputs({_POSITIONS: positions % max(lengths.get("positions", 1), 1)})
    is_named = "rotary_embedding_dim" in case.attributes or 2 * lengths["pairs"] != lengths["head"]
    yield case.with_attributes(rotary_embedding_dim=2 * lengths["pairs"] if is_named else None)


def _smaller(case: Case) -> Iterator[Case]:
    if node := contents.node_of(case):
        lengths = node.dimensions.lengths
        for pairs in tensors.lower(lengths["pairs"]):
            head = 2 * pairs + 2 * (lengths["head"] > 2 * lengths["pairs"])
            yield dimensions.rewritten(node, lengths={"pairs": pairs, "head": head})
    yield from dimensions.smaller(case)


def _traits(node: Node[None]) -> Checklist:
    found, lengths = dimensions.traits(node), node.dimensions.lengths
    is_partial = 2 * lengths["pairs"] < lengths["head"]
    return replace(found, structural={**found.structural, "a partial rotation": is_partial})


_RECIPE = with_dimensions(
    "RotaryEmbedding",
    build=_build,
    plainest=lambda cell: dimensions.plain_case(cell, _PLAINEST),
    traits=_traits,
    own_knobs=_KNOBS,
    fill=_fill,
    smaller=_smaller,
    is_impossible=ruling_out({"row length": ["odd"]}),
    per_cell=64,
)
RECIPES = (mending(_RECIPE, _mend),)

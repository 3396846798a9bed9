"""Attention."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from reference.case import Case
from reference.dtypes import Array, dtype_of, float_info, is_float
from reference.kit.dimensions import Dimensions, Shaped
from reference.kit.operator import Node
from reference.ops.attention import MASK, NONPAD, PAST_KEY, PAST_VALUE
from reference.registry import OPERATORS
from reference.traits import Checklist
from strategies import shapes
from strategies.choices import Choices
from strategies.generic import contents, dimensions, long_axes, reals
from strategies.plans import Knobs, Plan
from strategies.recipe import mending, ruling_out, with_dimensions
from strategies.values import Filling, placeholder

_KNOBS: Knobs = {
    "rank": {4: 1, 3: 1},
    "size": {"tiny": 20, "small": 45, "medium": 28, "large": 6, "long": 1},
    "empty": {"no": 97, "input": 3},
    "values": {"normal": 5, "peaked": 3, "spread": 1.5, "whole": 1.5, "any": 0.3},
    "queries": {"one": 1, "as many as keys": 2, "any": 2},
    "heads": {"one each": 2, "grouped": 2, "one for all": 1},
    "past_key": {"omitted": 2, "given": 1},
    "nonpad_kv_seqlen": {"omitted": 3, "given": 1},
    "qk_matmul_output": {"omitted": 3, "given": 1},
    "mask": {"bool": 3, "finite": 2, "infinite": 2},
    "softmax_precision": {None: 12, 1: 2, 10: 1, 11: 1, 16: 0.5},
    **{
        f"{side}_window_size": {-1: 12, 0: 1, 1: 1, 2: 1, 5: 1, 40: 1} for side in ("left", "right")
    },
}
# Fused kernels take heads that are a multiple of 8, and have a variant for each usual length.
_HEADS = (8, 4, 16, 2, 3, 1, 8, 5, 32, 64, 24, 7, 80, 128)
_MASKS = OPERATORS["Attention"].named(Shaped)["attn_mask"].forms
_INTEGER_TYPES = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
_SMALL = {
    "batch": 1,
    "query heads": 2,
    "key heads": 2,
    "queries": 2,
    "keys": 3,
    "head": 8,
    "value head": 8,
}
_MOST_SCORES = 2**15


def _lengths(plan: Plan, choices: Choices) -> dict[str, int]:
    elements, grouping = plan.knobs["size"].elements, plan.knobs["heads"]
    groups = 1 if grouping == "one for all" else choices.integer(1 + (grouping == "grouped"), 3)
    heads = groups * (1 if grouping == "one each" else choices.integer(2, 4))
    batch, head = (
        choices.pick((1, 2, 1, 2, 3)),
        choices.pick([n for n in _HEADS if n <= max(elements // 4, 8)]),
    )
    room = min(2 * elements, _MOST_SCORES) // (batch * heads)
    keys = dimensions.free_length(
        plan, min(room, 8 * _MOST_SCORES // (batch * heads * head)), choices
    )
    queries = dimensions.free_length(plan, room // max(keys, 1), choices)
    if plan.knobs["queries"] == "as many as keys":
        keys = queries = min(keys, int((4 * room) ** 0.5) + 3)
    return {
        "batch": batch,
        "query heads": heads,
        "key heads": groups,
        "head": head,
        "queries": 1 if plan.knobs["queries"] == "one" else queries,
        "keys": keys,
        "value head": choices.pick(_HEADS[:8]) if choices.one_in(4) else head,
    }


def _mask_form(plan: Plan, keys: int, choices: Choices) -> int:
    """Mostly it has a row for each query, and reaches all keys."""
    forms = [terms for terms in _MASKS if terms[-1:] == ["past+keys"]]
    if plan.cell.opset < 24 and choices.one_in(8):
        forms = [terms for terms in _MASKS if "masked keys" not in terms]
    elif plan.cell.opset >= 24 and keys > 2 and choices.one_in(5):
        forms = [terms for terms in _MASKS if "masked keys" in terms]
    with_rows = [terms for terms in forms if "queries" in terms]
    return _MASKS.index(choices.pick(forms if choices.one_in(3) else with_rows))


def _assembled(plan: Plan, lengths: dict[str, int], choices: Choices) -> Case:
    past = plan.knobs["past_key"]
    is_open = plan.knobs["kind"] == "unspecified" and choices.one_in(2)
    present = choices.pick(("given", "omitted")) if is_open else past
    plan = plan.with_knobs(past_value=past, present_key=present, present_value=present)
    keys = lengths["keys"]
    if past == "given":
        new = min(lengths["queries"], keys) if choices.one_in(2) else choices.integer(1, 3)
        lengths |= {"keys": new, "past": max(keys - new, choices.integer(0, 3))}
        keys, plan = new + lengths["past"], plan.with_knobs(nonpad_kv_seqlen="omitted")
    lengths["masked keys"] = choices.integer(2, keys - 1)
    forms = dict.fromkeys(range(3), int(plan.knobs["rank"] == 3))
    found = Dimensions(lengths, {}, {}, forms | {MASK: _mask_form(plan, keys, choices)})
    case = dimensions.assembled(plan, found, choices)
    if (mask := case.optional(MASK)) is not None and plan.knobs["mask"] == "bool":
        case = case.with_inputs({MASK: placeholder(np.dtype(bool), mask.shape)})
    if choices.one_in(25):
        dtype = dtype_of(choices.pick(("float32", "float16", "float64", "bfloat16")))
        values = [(i, x) for i, x in case.given() if i in (2, PAST_VALUE)]
        case = case.with_inputs({i: placeholder(dtype, x.shape) for i, x in values})
    return case


def _with_a_long(plan: Plan, name: str, length: int, choices: Choices) -> Case:
    lengths = _lengths(plan.with_knobs(size=shapes.Size("tiny", 16), queries="any"), choices)
    lengths |= {"batch": 1, "queries": min(lengths["queries"], 2)}
    return _assembled(plan, lengths | {name: length}, choices)


def _mask(plan: Plan, like: Array, rng: np.random.Generator) -> Array:
    """Scattered keys are hidden, or those at an end. Now and then a query sees none."""
    is_hidden = np.asarray(rng.random(like.shape) < rng.choice((0.1, 0.5)))
    if like.ndim and rng.random() < 0.5:
        places, edges = (
            np.arange(like.shape[-1]),
            rng.integers(like.shape[-1], size=(*like.shape[:-1], 1)),
        )
        is_hidden = places < edges if rng.random() < 0.5 else places > edges
    if like.ndim and rng.random() < 0.25:
        is_hidden = is_hidden | (rng.random((*like.shape[:-1], 1)) < 0.3)
    if like.dtype == bool:
        return np.asarray(~is_hidden)
    bias, lowest = rng.normal(0, 1, like.shape), float(float_info(like.dtype).min)
    hiding = lowest if plan.knobs["kind"] == "unspecified" else -np.inf
    return np.where(is_hidden & (plan.knobs["mask"] == "infinite"), hiding, bias).astype(like.dtype)


def _most_valid(case: Case) -> int:
    lengths = case.tensor(1).shape[-2:-1] or (1,)
    mask = case.optional(MASK)
    return int(min(lengths if mask is None else (*lengths, *mask.shape[-1:])))


def _fill(plan: Plan, case: Case, index: int, filling: Filling) -> Array:
    like, rng, kind = case.tensor(index), filling.rng(index), plan.knobs["values"]
    if not like.size or not contents.node_of(case) or like.dtype.kind == "O":
        return contents.fill(plan, case, index, filling)
    if index == NONPAD:
        most = _most_valid(case)
        return np.minimum(rng.integers(0, most + most // 3 + 1, like.shape) + 1, most) * (
            rng.random(like.shape) > 0.05
        )
    if index == MASK and (like.dtype == bool or is_float(like.dtype)):
        return _mask(plan, like, rng)
    if kind == "any" or not is_float(like.dtype):
        return contents.fill(plan, case, index, filling)
    if kind == "whole" and index in (2, PAST_VALUE):  # Even a key among thousands then shows.
        return reals.few_terms(like, [like.ndim - 2], rng)
    data = rng.normal(0, 1, like.shape)
    if index == 0:
        # A score of few products keeps its interval narrow, however large it is.
        head = case.attributes.get("q_num_heads", 1)
        head = like.shape[-1] // (head if like.ndim == 3 else 1)
        is_sparse = kind != "normal" or like.itemsize == 2
        kept = reals.kept((like.size // head, head), [1], 2 if is_sparse else head, rng)
        gain = {"peaked": 3, "spread": 40, "whole": 0.1}.get(kind, 1)
        gain /= case.attributes.get("scale", head**-0.5) * np.sqrt(kept.sum(1).max())
        data = data * kept.reshape(like.shape) * gain
    return data.astype(like.dtype)


def _mend(case: Case) -> Iterator[Case]:
    """A cache goes as a whole, no padding begins past the keys, and 4 axes name their heads."""
    if case.optional(PAST_KEY) is None or case.optional(PAST_VALUE) is None:
        wanted = tuple(place for place in case.optional_outputs if place > 2)
        case = replace(
            case.with_inputs({PAST_KEY: None, PAST_VALUE: None}), optional_outputs=wanted
        )
        mask, keys = case.optional(MASK), case.tensor(1).shape[-2:-1]
        case = (
            case.with_inputs({MASK: mask[..., : keys[0]]})
            if mask is not None and mask.ndim and keys
            else case
        )
    if (valid := case.optional(NONPAD)) is not None:
        case = case.with_inputs({NONPAD: np.minimum(valid, _most_valid(case))})
    is_flat = case.tensor(0).ndim == 3
    yield case if is_flat else case.with_attributes(q_num_heads=None, kv_num_heads=None)


def _smaller(case: Case) -> Iterator[Case]:
    """Lengths that a fault may need to be equal, or multiples, shrink together."""
    if node := contents.node_of(case):
        lengths = node.dimensions.lengths
        for pair in (("query heads", "key heads"), ("queries", "keys"), ("head", "value head")):
            for by in (min(lengths[name] for name in pair), 2):
                shorter = {name: -(-lengths[name] // max(by, 1)) for name in pair}
                yield dimensions.rewritten(node, lengths=shorter)
    yield from dimensions.smaller(case)


def _traits(node: Node[None]) -> Checklist:
    lengths, mask = node.dimensions.lengths, node.case.optional(MASK)
    keys, shape = lengths["keys"] + lengths.get("past", 0), () if mask is None else mask.shape
    shape = (1,) * (4 - len(shape)) + shape
    stretched = zip(("batch", "query heads", "queries"), shape, strict=False)
    return Checklist(
        structural={
            "grouped heads": lengths["query heads"] > lengths["key heads"],
            "a mask shorter than the keys": mask is not None and shape[-1] < keys,
        },
        notable={
            **{
                f"a mask broadcast over {x}": mask is not None and n < lengths[x]
                for x, n in stretched
            },
            "values of another length than keys": lengths["head"] != lengths["value head"],
            "fewer or more queries than new keys": lengths["queries"] != lengths["keys"],
        },
        incidental={
            **{f"{name} above 1": lengths[name] > 1 for name in ("batch", "key heads", "queries")},
            **{f"queries above {most}": lengths["queries"] > most for most in (16, 64)},
            **{f"head above {most}": lengths["head"] > most for most in (1, 16)},
            "one query": lengths["queries"] == 1,
            "several keys": keys > 1,
            **long_axes.traits(keys),
        },
    )


_RECIPE = with_dimensions(
    "Attention",
    build=lambda plan, choices: _assembled(plan, _lengths(plan, choices), choices),
    plainest=lambda cell: dimensions.plain_case(cell, Dimensions(_SMALL, {}, {})),
    traits=_traits,
    unnamed=("the past_value input", "the present_key output", "the present_value output"),
    own_knobs=_KNOBS,
    scenarios=long_axes.of_dimensions(_with_a_long, _fill, ("keys", "queries")),
    fill=_fill,
    smaller=_smaller,
    is_impossible=ruling_out({"empty": ["yes"], "attn_mask type": _INTEGER_TYPES}),
    per_cell=96,
)
RECIPES = (mending(_RECIPE, _mend),)

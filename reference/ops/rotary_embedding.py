"""RotaryEmbedding."""

from functools import partial

import numpy as np

from reference.answer import SILENCE, Answer, Rule
from reference.dtypes import Array
from reference.intervals.arithmetic import Computed, joined
from reference.kit.dimensions import Count, Shaped
from reference.kit.formulas import computed, may_be_refused
from reference.kit.operator import Flow, Node, operator
from reference.kit.roles import Flag, Role

ROTATED = Rule(
    "defined",
    "a rotation",
    "The first rotary_embedding_dim elements of each head form pairs (a, b): the two halves, or "
    "with interleaved, neighbours. Each becomes (a cos - b sin, a sin + b cos), with the angles of "
    "its token. The other elements stay.",
)
BAD_CACHE = Rule(
    "invalid",
    "caches that do not fit",
    "The caches have a row for each position if position_ids is given, and else for each token. "
    "Their rows are half as long as the rotated part of a head, which is even.",
)
BAD_POSITION = Rule(
    "invalid", "a position past the caches", "Each position has a row in the caches."
)
NEGATIVE_POSITION = Rule(
    "unspecified", "a negative position", "It may or may not count from the end.", SILENCE
)
NO_HEAD = Rule(
    "unspecified",
    "an empty or odd head",
    f"Only the batch and the tokens are sure to be allowed to be empty. {ROTATED.text}",
    SILENCE,
)

_CACHE = Shaped("positions, pairs", "batch, tokens, pairs")


@operator(
    "RotaryEmbedding",
    None,
    flow=Flow.FORMULA,
    X=Shaped("batch, heads, tokens, head", "batch, tokens, heads*head"),
    cos_cache=_CACHE,
    sin_cache=_CACHE,
    position_ids=Shaped("batch, tokens"),
    num_heads=Count("heads", is_optional=True),
    interleaved=Flag(),
    rotary_embedding_dim=Role(),
)
def rotary_embedding(node: Node[None]) -> Answer:
    lengths, shape, positions = node.dimensions.lengths, node.data.shape, node.case.optional(3)
    pairs, head = lengths["pairs"], lengths["head"]
    ranks = {node.case.tensor(index).ndim + (positions is not None) for index in (1, 2)}
    if ranks != {3} or not 2 * pairs == (node.attribute("rotary_embedding_dim") or head) <= head:
        return Answer(BAD_CACHE)
    if positions is not None and (positions >= lengths["positions"]).any():
        return Answer(BAD_POSITION)
    if positions is not None and (positions < 0).any():
        return Answer(NEGATIVE_POSITION)
    is_flat, is_interleaved = len(shape) == 3, node.attribute("interleaved")
    by_head = (*shape[:2], lengths["heads"], head) if is_flat else shape

    def angles(cache: Array) -> Array:
        return np.expand_dims(cache if positions is None else cache[positions], 2 if is_flat else 1)

    def whole(parts: list[Array]) -> Array:
        turned = np.stack(parts[:2], -1 if is_interleaved else -2).reshape(*by_head[:3], 2 * pairs)
        return np.concatenate([turned, parts[2]], -1).reshape(shape)

    def part(piece: slice, x: Array) -> Array:
        return x.reshape(by_head)[..., piece]

    def formula(x: Computed, cos: Computed, sin: Computed, _: Array | None = None) -> Computed:
        halves = slice(0, pairs), slice(pairs, 2 * pairs)
        pieces = (slice(0, 2 * pairs, 2), slice(1, 2 * pairs, 2)) if is_interleaved else halves
        a, b, rest = (x.moved(partial(part, each)) for each in (*pieces, slice(2 * pairs, None)))
        cos, sin = cos.moved(angles), sin.moved(angles)
        # The function body keeps each product in the type of X, where it may overflow.
        a_cos, b_sin, a_sin, b_cos = (
            each.converted(node.data.dtype) for each in (a * cos, b * sin, a * sin, b * cos)
        )
        return joined(whole, [a_cos - b_sin, a_sin + b_cos, rest])

    is_odd = head % 2 or not head * lengths["heads"]
    return may_be_refused(computed(node, ROTATED, formula), NO_HEAD, is_odd)

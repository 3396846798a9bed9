"""Attention."""

from dataclasses import replace
from functools import partial

import numpy as np

from reference.answer import OWN_CHOICE, SILENCE, Answer, Rule
from reference.case import check_limits
from reference.dtypes import Array, float_info
from reference.intervals.arithmetic import FLOAT32, Arithmetic, Computed, joined
from reference.intervals.functions import sqrt, tanh
from reference.intervals.interval import Interval
from reference.intervals.precision import STEPS_IN_16_BITS
from reference.intervals.sums import dot
from reference.kit.dimensions import BAD_RANK, Count, Shaped, broadcasting_to
from reference.kit.formulas import check_work, computed, may_be_refused
from reference.kit.operator import Flow, Node, operator
from reference.kit.roles import UNEQUAL_SHAPES, UNKNOWN_OPTION, Flag, Number, Option
from reference.ops.layer_normalization import STASHES
from reference.ops.softmax import shares

ATTENDED = Rule(
    "defined",
    "an attention",
    "Y is softmax(Q K^T * scale + bias) V, with the softcap before the bias. Neighbouring query "
    "heads share a key head. The bias joins the mask, the padding, the window and the causal "
    "limit, under which query i sees the keys up to i plus the past length, or plus "
    "nonpad_kv_seqlen less the number of queries. A query that sees no key gives zeros.",
)
BAD_HEADS = Rule(
    "invalid", "query heads that cannot be grouped", "The key heads divide the query heads."
)
HALF_A_CACHE = Rule("invalid", "half of a cache", "Its keys and its values come together.")
ONE_SIDED_CACHE = Rule(
    "unspecified",
    "a past without a present, or the reverse",
    f"The text has all four together, so this may be refused. {ATTENDED.text}",
)
HEADS_TWICE = Rule(
    "unspecified",
    "counts of heads beside inputs of rank 4",
    f"They are for inputs of rank 3, so this may be refused. {ATTENDED.text}",
)
TWO_CACHES = Rule(
    "unspecified",
    "nonpad_kv_seqlen out of place",
    "It should not stand beside a past or a present, nor be negative or longer than the keys or "
    "the mask.",
)
ODD_MASK = Rule(
    "unspecified",
    "a mask of an unnamed kind",
    "The text names masks of bool and of the type of Q. From opset 24, a last axis of 1 could be "
    "padded as well as broadcast.",
    SILENCE,
)
ODD_NUMBER = Rule(
    "unspecified",
    "a scale that is not positive, or a negative softcap",
    "The text takes the root of the scale, and does not say whether such a softcap counts.",
    SILENCE,
)
NOTHING_TO_ATTEND = Rule(
    "unspecified", "no heads, or empty heads", "The default scale would divide by 0.", SILENCE
)
EMPTY = Rule(
    "unspecified",
    "an empty batch or sequence",
    f"This may be refused. A result must follow the formula. {ATTENDED.text}",
    OWN_CHOICE,
)

MASK, PAST_KEY, PAST_VALUE, NONPAD = 3, 4, 5, 6
# From this opset on, a mask may be shorter than the keys.
_PADS_MASKS = 24
_MASKS = broadcasting_to("batch, query heads, queries, past+keys")
_SHORT_MASKS = [each.replace("past+keys", "masked keys") for each in _MASKS if "+" in each]
_WINDOW = Number((-1, 0, 1, 2, 5, 40))


def _window(node: Node[None], side: str) -> int:
    """An older onnx has no such attribute in its schema, and so no default."""
    return int(node.case.attributes.get(f"{side}_window_size", -1))


def _obstacle(node: Node[None]) -> Rule | None:
    case, lengths, wanted = node.case, node.dimensions.lengths, set(node.case.optional_outputs)
    mask, past, valid = map(case.optional, (MASK, PAST_KEY, NONPAD))
    keys = lengths["keys"] + lengths.get("past", 0)
    masked = keys if mask is None or not mask.ndim else mask.shape[-1]
    if len({case.tensor(index).ndim for index in range(3)}) > 1:
        return BAD_RANK
    if (past is None) != (case.optional(PAST_VALUE) is None) or len(wanted & {1, 2}) == 1:
        return HALF_A_CACHE
    if masked not in (1, keys) and (masked > keys or case.opset < _PADS_MASKS):
        return UNEQUAL_SHAPES
    windows = [_window(node, side) for side in ("left", "right")]
    if min(windows) < -1 or node.attribute("softmax_precision") not in (None, *STASHES):
        return UNKNOWN_OPTION
    if not all(lengths[name] for name in ("query heads", "key heads", "head")):
        return NOTHING_TO_ATTEND
    if lengths["query heads"] % lengths["key heads"]:
        return BAD_HEADS
    if mask is not None and mask.dtype not in (np.dtype(bool), node.data.dtype):
        return ODD_MASK
    if masked == 1 != keys and case.opset >= _PADS_MASKS:
        return ODD_MASK
    if valid is not None and (
        past is not None or 1 in wanted or ((valid < 0) | (valid > masked)).any()
    ):
        return TWO_CACHES
    is_odd = case.attributes.get("scale", 1) <= 0 or node.attribute("softcap") < 0
    return ODD_NUMBER if is_odd else None


def _is_seen(node: Node[None], keys: int) -> Array:
    """Which keys each query sees, by its place alone."""
    lengths, valid = node.dimensions.lengths, node.case.optional(NONPAD)
    ends = np.array(keys) if valid is None else valid.reshape(-1, 1, 1, 1)
    offset = lengths.get("past", 0) if valid is None else ends - lengths["queries"]
    ahead = np.arange(keys) - (np.arange(lengths["queries"])[:, None] + offset)
    is_seen = (np.arange(keys) < ends) & ~((ahead > 0) & bool(node.attribute("is_causal")))
    for side, sign in (("left", -1), ("right", 1)):
        if _window(node, side) >= 0:
            is_seen = is_seen & (sign * ahead <= _window(node, side))
    return np.asarray(is_seen)


def _bias(node: Node[None], like: Computed, mask: Computed | Array | None) -> Computed:
    keys, hidden = like.value.shape[-1], like.constant(-np.inf)
    if not isinstance(mask, Computed):
        mask = like.constant(0 if mask is None else np.where(mask, 0, -np.inf))
    *others, length = mask.value.shape or (keys,)
    if length != keys and node.case.opset >= _PADS_MASKS:
        padding = like.constant(np.full((*others, keys - length), -np.inf))
        mask = joined(partial(np.concatenate, axis=-1), [mask, padding])
    return mask.replaced(~_is_seen(node, keys), hidden)


def _root_of_scale(node: Node[None], like: Computed) -> Computed:
    """The function body works it out in float32, whatever the type."""
    number = Arithmetic(FLOAT32, lambda _: False).given
    root = number(np.array(1.0)) / sqrt(number(np.array(node.dimensions.lengths["head"], float)))
    if node.attribute("scale") is not None:
        root = number(np.array(node.attribute("scale")))
    return sqrt(root).beside(like).converted(like.arithmetic.step).beside(like)


def _formula(node: Node[None], *inputs: Computed) -> list[Computed]:
    q, k, v, mask, past_key, past_value = (*inputs, None, None, None)[:6]
    assert q and k and v
    lengths, is_flat, dtype = node.dimensions.lengths, node.data.ndim == 3, q.arithmetic.dtype
    heads, groups = lengths["query heads"], lengths["key heads"]

    def by_head(count: int, x: Array) -> Array:
        return x.reshape(*x.shape[:2], count, x.shape[2] // count).swapaxes(1, 2) if is_flat else x

    def grouped(a: Array, b: Array) -> Array:
        return np.asarray(a @ b.repeat(heads // groups, 1))

    q, k, v = (x.moved(partial(by_head, n)) for x, n in ((q, heads), (k, groups), (v, groups)))
    if past_key and past_value:
        k, v = (
            joined(partial(np.concatenate, axis=2), x) for x in ([past_key, k], [past_value, v])
        )
    # To scale both factors, as the text does, rounds more often than to scale their product.
    root = _root_of_scale(node, q)
    raw = capped = dot(grouped, lengths["head"], q * root, (k * root).moved(lambda x: x.mT))
    if cap := node.attribute("softcap"):
        capped = q.constant(cap) * tanh(raw / q.constant(cap))
    bias = _bias(node, raw, mask)
    biased, best = capped + bias, bias.interval.high.max(-1, keepdims=True, initial=-np.inf)
    stash = STASHES.get(node.attribute("softmax_precision"), dtype)
    weights = shares(biased if stash == dtype else biased.stashed(stash), [-1])
    weights = replace(weights, arithmetic=q.arithmetic).converted(dtype)
    # Runtimes put the lowest finite value for -inf, so a row of only that may count as masked.
    lowest = float(float_info(dtype).min)
    weights = weights.opened(best <= lowest).replaced(best == -np.inf, q.constant(0))
    y = dot(grouped, raw.value.shape[-1], weights, v.converted(dtype))
    if is_flat:
        y = y.moved(lambda x: x.swapaxes(1, 2).reshape(len(x), x.shape[2], heads * x.shape[3]))
    hidden = Interval(np.array(-np.inf), np.array(lowest / 2), np.array(False))
    shown = biased.interval.replaced(bias.value == -np.inf, biased.interval.hull(hidden))
    stages = raw, capped, replace(biased, interval=shown), weights
    outputs = k, v, stages[node.attribute("qk_matmul_output_mode")]
    return [y, *(outputs[place - 1] for place in node.case.optional_outputs)]


@operator(
    "Attention",
    None,
    flow=Flow.FORMULA,
    Q=Shaped("batch, query heads, queries, head", "batch, queries, query heads*head"),
    K=Shaped("batch, key heads, keys, head", "batch, keys, key heads*head"),
    V=Shaped("batch, key heads, keys, value head", "batch, keys, key heads*value head"),
    attn_mask=Shaped(*_MASKS, *_SHORT_MASKS),
    past_key=Shaped("batch, key heads, past, head"),
    past_value=Shaped("batch, key heads, past, value head"),
    nonpad_kv_seqlen=Shaped("batch"),
    q_num_heads=Count("query heads", is_optional=True),
    kv_num_heads=Count("key heads", is_optional=True),
    is_causal=Flag(),
    qk_matmul_output_mode=Option((0, 1, 2, 3)),
    scale=Number((None, 1.0, 0.3, 0.01)),
    softcap=Number((0.0, 2.0, 30.0)),
    softmax_precision=Number((None, *STASHES)),
    left_window_size=_WINDOW,
    right_window_size=_WINDOW,
)
def attention(node: Node[None]) -> Answer:
    if obstacle := _obstacle(node):
        return Answer(obstacle)
    lengths = node.dimensions.lengths
    rows = [lengths["batch"], lengths["query heads"], lengths["queries"]]
    keys, head = (
        lengths["keys"] + lengths.get("past", 0),
        max(lengths["head"], lengths["value head"]),
    )
    check_limits([*rows, max(keys, head)], "the scores of Attention")
    check_work([*rows, keys], head, "Attention")
    # The text itself has the scores in the type of Q, however little that leaves to judge.
    answer = computed(node, ATTENDED, partial(_formula, node), always=[STEPS_IN_16_BITS])
    is_one_sided = (node.case.optional(PAST_KEY) is None) == (1 in node.case.optional_outputs)
    answer = may_be_refused(answer, ONE_SIDED_CACHE, is_one_sided)
    names_heads = node.attribute("q_num_heads") or node.attribute("kv_num_heads")
    answer = may_be_refused(answer, HEADS_TWICE, names_heads and node.data.ndim == 4)
    return may_be_refused(answer, EMPTY, 0 in (*rows, lengths["keys"], lengths["value head"]))

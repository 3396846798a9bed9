"""MultiHeadAttention and GroupQueryAttention."""

from typing import Any

import numpy as np

from reference.rules import (
    Choice,
    Input,
    Invalid,
    Length,
    NotCovered,
    NotJudged,
    Number,
    Output,
    Tensor,
    Unspecified,
    anything,
    concatenate,
    operator,
    softmax,
    tanh,
    where,
)

_TYPES = ("float32", "float16", "bfloat16")
# The kernels are written for heads that are a multiple of 8 long.
_HEADS = (8, 16, 32, 64, 24, 40, 80, 128)
_SCALE = Number(None, 1.0, 0.3, 0.01)
# A key whose score is this far below the best one's has no weight in any type.
_HIDDEN = 200


def _by_head(x: Tensor, heads: int) -> Tensor:
    batch, tokens, _ = x.shape
    return x.reshape(batch, tokens, heads, -1).transpose(0, 2, 1, 3)


def _joined_heads(x: Tensor) -> Tensor:
    batch, heads, tokens, head = x.shape
    return x.transpose(0, 2, 1, 3).reshape(batch, tokens, heads * head)


def _scores(q: Tensor, k: Tensor, scale: float | None) -> Tensor:
    """To scale both factors rounds at least as often as any kernel does."""
    if scale is not None and scale < 0:
        raise Unspecified("a negative scale")
    root = float((scale or q.shape[-1] ** -0.5) ** 0.5)
    return (q * root) @ (k * root).transpose(0, 1, 3, 2)


def _padding_mask(rng: np.random.Generator, shape: tuple[int, ...], past: int, keys: int) -> Any:
    if shape[1:]:
        return rng.random(shape) < 0.8
    return rng.integers(min(past + keys, 1), past + keys + 1, shape)


@operator(
    "com.microsoft.MultiHeadAttention",
    inputs={
        "query": "[batch, queries, heads * head]",
        "key": "[batch, keys, heads * head]",
        "value": "[batch, keys, heads * value_head]",
        "bias": Input("[heads * (2 * head + value_head)]", optional=True),
        "key_padding_mask": Input(
            *("int32[batch, past + keys]", "int32[batch]", "int32[batch, queries, past + keys]"),
            optional=True,
            values=_padding_mask,
        ),
        "attention_bias": Input("[batch | 1, heads | 1, queries, past + keys]", optional=True),
        "past_key": Input("[batch, heads, past, head]", optional="cache"),
        "past_value": Input("[batch, heads, past, value_head]", optional="cache"),
        "past_sequence_length": NotCovered(),
        "cache_indirection": NotCovered(),
    },
    outputs={
        "output": "[batch, queries, heads * value_head]",
        "present_key": Output("[batch, heads, past + keys, head]", optional="cache"),
        "present_value": Output("[batch, heads, past + keys, value_head]", optional="cache"),
        "qk": NotCovered(),
    },
    attributes={
        "num_heads": Length("heads"),
        "unidirectional": Choice(0, 1),
        "scale": _SCALE,
        "mask_filter_value": Number(-10000.0, -1000.0),
    },
    types=_TYPES,
    lengths={"head": _HEADS, "value_head": _HEADS, "heads": (1, 2, 3, 4, 12)},
    independent=("batch",),
    has_16_bit_steps=True,
)
def multi_head_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    bias: Tensor | None,
    key_padding_mask: Any,
    attention_bias: Tensor | None,
    past_key: Tensor | None,
    past_value: Tensor | None,
    heads: int,
    unidirectional: int,
    scale: float | None,
    mask_filter_value: float,
    outputs: list[str],
) -> dict[str, Tensor]:
    """For each head, the output is softmax(Q K^T * scale + attention_bias) V, where the bias is
    added to query, key and value first, and the past comes before the keys. A query sees no key
    that the mask hides, and with unidirectional none after its own. A query without a key
    is open."""
    are_absent = {past_key is None, past_value is None}
    if len(are_absent | {"present_key" not in outputs, "present_value" not in outputs}) > 1:
        raise Unspecified("only a part of the past and the present")
    if past_value is not None and query.shape[-1] != value.shape[-1]:
        raise Invalid("a past of values with another head size")
    if unidirectional and query.shape[1] != key.shape[1]:
        raise Unspecified("unidirectional attention to other tokens than the queries")
    if bias is not None:
        width = query.shape[-1]
        query, key = query + bias[:width], key + bias[width : 2 * width]
        value = value + bias[2 * width :]
    q, k, v = (_by_head(each, heads) for each in (query, key, value))
    if past_key is not None and past_value is not None:
        k, v = concatenate([past_key, k], 2), concatenate([past_value, v], 2)
    scores = _scores(q, k, scale)
    scores = scores if attention_bias is None else scores + attention_bias
    is_seen = np.broadcast_to(_seen(scores, key_padding_mask, unidirectional), scores.shape)
    # A kernel adds mask_filter_value to a hidden score, or puts something lower in its place.
    best, hidden = (scores.values.max(-1, initial=-np.inf, where=x) for x in (is_seen, ~is_seen))
    is_open = ~(hidden + mask_filter_value < best - _HIDDEN) | (mask_filter_value > best - _HIDDEN)
    y = anything(is_open[..., None], softmax(where(is_seen, scores, -np.inf)) @ v)
    return {"output": _joined_heads(y), "present_key": k, "present_value": v}


def _seen(scores: Tensor, mask: Any, unidirectional: int) -> Any:
    batch, _, queries, keys = scores.shape
    places = np.arange(keys)
    is_seen = (places <= np.arange(keys - queries, keys)[:, None]) | (not unidirectional)
    if mask is None:
        return is_seen
    if mask.min() < 0 or mask.max() > (keys if mask.ndim == 1 else 1):
        raise Unspecified("a mask with other values than its text names")
    kept = places < mask[:, None] if mask.ndim == 1 else mask == 1
    return is_seen & kept.reshape(batch, 1, -1, keys)


def _last_places(rng: np.random.Generator, batch: int, past: int, tokens: int) -> Any:
    """Rows of different lengths stand in a prompt, or in a step of one token."""
    lengths = np.full(batch, past + tokens)
    if (tokens == 1 or not past) and batch * tokens and rng.random() < 0.3:
        lengths[1:] = rng.integers(1, past + tokens + 1, batch - 1)
    return lengths - 1


_CACHE = "[batch, kv_heads, past, head]"
_PRESENT = "[batch, kv_heads, past + tokens, head]"
_ANGLES = "[past + tokens + spare, head / 2]"


@operator(
    "com.microsoft.GroupQueryAttention",
    inputs={
        "query": Input(
            "[batch, tokens, kv_heads * group * head]",
            "[batch, tokens, kv_heads * (group + 2) * head]",
        ),
        "key": Input("[batch, tokens, kv_heads * head]", optional="apart"),
        "value": Input("[batch, tokens, kv_heads * head]", optional="apart"),
        "past_key": Input(_CACHE, optional="cache"),
        "past_value": Input(_CACHE, optional="cache"),
        "seqlens_k": Input("int32[batch]", "int32[batch, 1]", values=_last_places),
        "total_sequence_length": Input(
            "int32[1]", "int32[]", values=lambda past, tokens: past + tokens
        ),
        "cos_cache": Input(_ANGLES, optional="rotary"),
        "sin_cache": Input(_ANGLES, optional="rotary"),
        "position_ids": NotCovered(),
        "attention_bias": Input(
            "[batch | 1, kv_heads * group | 1, tokens, past + tokens]", optional=True
        ),
        "head_sink": Input("[kv_heads * group]", optional=True),
        **dict.fromkeys(("k_scale", "v_scale", "q_norm_weight", "k_norm_weight"), NotCovered()),
        "query_seqlens": NotCovered(),
    },
    outputs={
        "output": "[batch, tokens, kv_heads * group * head]",
        "present_key": _PRESENT,
        "present_value": _PRESENT,
        "output_qk": NotCovered(),
    },
    attributes={
        "kv_num_heads": Length("kv_heads"),
        "num_heads": Length("kv_heads * group"),
        "scale": _SCALE,
        "softcap": Number(0.0, 2.0, 30.0),
        "local_window_size": Number(-1, 1, 2, 5, 40),
        "do_rotary": Choice(0, 1),
        "rotary_interleaved": Choice(0, 1),
        "smooth_softmax": Number(0, 1),
        "causal": NotCovered(1),
        **dict.fromkeys(("qk_output", "sliding_window_cache", "kv_cache_bit_width"), NotCovered(0)),
        **dict.fromkeys(("k_quant_type", "v_quant_type"), NotCovered("NONE")),
    },
    types=_TYPES,
    lengths={
        "head": (16, 32, 64, 48, 80, 128),
        "kv_heads": (1, 2, 3),
        "group": (1, 2, 4, 3),
        "spare": (0, 1, 16),
        "past": (1, 2, 0, 5, 16, 31, 64, 129, 300),
    },
    independent=("batch",),
    has_16_bit_steps=True,
)
def group_query_attention(
    query: Tensor,
    key: Tensor | None,
    value: Tensor | None,
    past_key: Tensor | None,
    past_value: Tensor | None,
    seqlens_k: Any,
    total_sequence_length: Any,
    cos_cache: Tensor | None,
    sin_cache: Tensor | None,
    attention_bias: Tensor | None,
    head_sink: Tensor | None,
    kv_heads: int,
    group: int,
    head: int,
    past: int,
    scale: float | None,
    softcap: float,
    local_window_size: int,
    do_rotary: int,
    rotary_interleaved: int,
    smooth_softmax: int,
) -> dict[str, Tensor]:
    """Row b has seqlens_k[b] + 1 tokens, of which the new ones follow those of the past. Each sees
    itself and the tokens before it, or only the last local_window_size of them. Neighbouring query
    heads share a key head. A head's sink, or 0 with smooth_softmax, is one more score, for no
    value. Whatever lies beyond a row's tokens is open."""
    heads, tokens = kv_heads * group, query.shape[1]
    q, k, v = _three_parts(query, key, value, heads, kv_heads, head)
    ends = seqlens_k.reshape(-1, 1) + 1
    if (past_key is None) != (past_value is None) or (cos_cache is None) != (sin_cache is None):
        raise Invalid("half of a cache")
    if do_rotary != (cos_cache is not None) or local_window_size == 0 or softcap < 0:
        raise Unspecified("attributes that its text gives no meaning")
    _check_lengths(ends, total_sequence_length.item(), past, tokens)
    # The place of each new token in its row, and each place of the present.
    at, places = np.maximum(ends - tokens, 0) + np.arange(tokens), np.arange(past + tokens)
    if cos_cache is not None and sin_cache is not None:
        angles = cos_cache[at][:, None], sin_cache[at][:, None]
        q, k = (_rotated(each, *angles, is_interleaved=rotary_interleaved == 1) for each in (q, k))
    if past_key is not None and past_value is not None:
        k, v = _appended(past_key, k, at[:, :1]), _appended(past_value, v, at[:, :1])
    is_unused = (places >= ends)[:, None, :, None]
    of_head = np.arange(heads) // group
    scores = _scores(q, k[:, of_head], scale)
    scores = tanh(scores / softcap) * softcap if softcap else scores
    scores = scores if attention_bias is None else scores + attention_bias
    behind = (at[:, :, None] - places)[:, None]
    is_seen = (behind >= 0) & ((behind < local_window_size) | (local_window_size < 0))
    weights = _weights(where(is_seen, scores, -np.inf), head_sink, is_smooth=smooth_softmax == 1)
    y = anything((at >= ends)[:, None, :, None], weights @ v[:, of_head])
    k, v = anything(is_unused, k), anything(is_unused, v)
    return {"output": _joined_heads(y), "present_key": k, "present_value": v}


def _three_parts(
    query: Tensor, key: Tensor | None, value: Tensor | None, heads: int, kv_heads: int, head: int
) -> tuple[Tensor, Tensor, Tensor]:
    """Without key and value, they follow the query in its last axis."""
    is_packed = query.shape[-1] > heads * head
    if (key is None, value is None) != (is_packed, is_packed):
        raise Invalid("a query that does not fit its key and value")
    if key is None or value is None:
        every, end = _by_head(query, heads + 2 * kv_heads), heads + kv_heads
        return every[:, :heads], every[:, heads:end], every[:, end:]
    return _by_head(query, heads), _by_head(key, kv_heads), _by_head(value, kv_heads)


def _check_lengths(ends: Any, total: int, past: int, tokens: int) -> None:
    if tokens <= total < past + tokens:
        raise NotJudged("GroupQueryAttention is not covered with a cache that has spare room")
    if total != past + tokens or ends.max() != total or ends.min() < 1:
        raise Unspecified("lengths that do not fit the caches")
    if past and tokens > 1 and len(ends) > 1:
        raise Unspecified("several new tokens in several rows that have a past")


def _rotated(x: Tensor, cos: Tensor, sin: Tensor, *, is_interleaved: bool) -> Tensor:
    """Each element is turned with its partner: its neighbour, or its like in the other half."""
    places, half = np.arange(x.shape[-1]), x.shape[-1] // 2
    angle, is_first = (
        (places // 2, places % 2 == 0) if is_interleaved else (places % half, places < half)
    )
    partner = x[..., places + np.where(is_first, 1, -1) * (1 if is_interleaved else half)]
    return x * cos[..., angle] + where(is_first, -partner, partner) * sin[..., angle]


def _appended(past: Tensor, new: Tensor, starts: Any) -> Tensor:
    """In each row, the new tokens follow the first `starts` of the past."""
    both, places = concatenate([past, new], 2), np.arange(past.shape[2] + new.shape[2])
    sources = np.where(places < starts, places, places - starts + past.shape[2])
    rows = np.arange(len(starts))[:, None]
    return both[rows, :, np.minimum(sources, places[-1])].transpose(0, 2, 1, 3)


def _weights(scores: Tensor, head_sink: Tensor | None, *, is_smooth: bool) -> Tensor:
    if head_sink is None and not is_smooth:
        return softmax(scores)
    zeros = np.zeros((*scores.shape[:-1], 1))
    sink = zeros if head_sink is None else head_sink.reshape(-1, 1, 1) + zeros
    return softmax(concatenate([scores, sink], -1))[..., :-1]

"""Faults in Attention and RotaryEmbedding."""

import numpy as np

from benchmarks.planted.fault import kernel, ramp
from benchmarks.planted.flaws import through
from tests.backends.independent.layers.attention import attention
from tests.backends.independent.layers.heads import join_heads, split_heads
from tests.backends.independent.layers.rotary import rotary_embedding


def _reals(*shape):
    return ramp(*shape, dtype=np.float32)


def _tokens(queries, keys, heads=1, kv_heads=1, features=1, batch=1):
    """Q, K and V, with scores that are small enough for every key to count."""
    k = _reals(batch, kv_heads, keys, features)
    return _reals(batch, heads, queries, features) / 8, k / k.size, k


def _outputs(count, y, results):
    return (y, *results[1:])[:count]


def _with_probabilities(*inputs, **attributes):
    return attention(*inputs, **attributes | {"qk_matmul_output_mode": 3, "outputs": 4})


@kernel("Attention", *_tokens(1, 2, heads=4, kv_heads=2))
def attention_deals_heads_to_groups_in_turn(q, k, v, *rest, **attributes):
    """Head h reads the keys and values of head h % kv_heads."""
    present = attention(q, k, v, *rest, **attributes)[1:3]
    heads = split_heads(q, attributes.get("q_num_heads")).shape[1]

    def tiled(x):
        apart = split_heads(x, attributes.get("kv_num_heads"))
        return join_heads(np.tile(apart, (1, heads // apart.shape[1], 1, 1)), x.ndim)

    rest = [x if x is None or n not in (1, 2) else tiled(x) for n, x in enumerate(rest)]
    y, *others = attention(q, tiled(k), tiled(v), *rest, **attributes | {"kv_num_heads": heads})
    return (y, *present, *others[2:])


@kernel("Attention", *[_reals(1, 2, 2) / 4] * 3, q_num_heads=2, kv_num_heads=2)
def attention_3d_scales_by_the_hidden_size(q, *inputs, scale=None, **attributes):
    if scale is None and q.ndim == 3 and q.shape[2]:
        scale = q.shape[2] ** -0.5
    return attention(q, *inputs, scale=scale, **attributes)


@kernel("Attention", *_tokens(1, 1), None, _reals(1, 1, 2, 1), 5 * _reals(1, 1, 2, 1), is_causal=1)
def attention_causal_forgets_the_past(q, k, v, mask=None, *cache, **attributes):
    """The diagonal starts at the first cached key."""
    if not cache or cache[0] is None:
        return attention(q, k, v, mask, *cache, **attributes)
    _, k, v = attention(q, k, v, mask, *cache, **attributes | {"outputs": 3})
    k, v = join_heads(k, q.ndim), join_heads(v, q.ndim)
    return attention(q, k, v, mask, **attributes)


@kernel("Attention", *_tokens(1, 2, batch=2), None, None, None, [2, 1])
def attention_takes_the_longest_sample_for_all(*inputs, **attributes):
    lengths = [np.full_like(x, x.max(initial=0)) for x in inputs[6:] if x is not None]
    return attention(*inputs[:6], *lengths, **attributes)


@kernel("Attention", *_tokens(2, 2), np.array([[False, True], [False, True]]), is_causal=1)
def attention_causal_path_drops_the_mask(q, k, v, mask=None, *cache, **attributes):
    return attention(q, k, v, None if attributes.get("is_causal") else mask, *cache, **attributes)


@kernel("Attention", *_tokens(1, 2), np.array([[False, False]]))
def attention_gives_nan_for_a_row_without_keys(*inputs, outputs, **attributes):
    results = attention(*inputs, outputs=4, **attributes)
    y = split_heads(results[0], attributes.get("q_num_heads"))
    is_shut = (_with_probabilities(*inputs, **attributes)[3] == 0).all(-1, keepdims=True)
    y = np.where(is_shut, y.dtype.type(np.nan), y)
    return _outputs(outputs, join_heads(y, results[0].ndim), results)


@kernel("Attention", *_tokens(1, 2), np.float32([[0, -np.inf]]), softcap=1.0)
def attention_softcap_lets_masked_keys_through(q, k, v, mask=None, *cache, **attributes):
    """The mask is capped too, so -inf becomes the cap's negative."""
    cap = attributes.get("softcap")
    if cap and mask is not None and mask.dtype == q.dtype:
        mask = (cap * np.tanh(mask.astype(np.float64) / cap)).astype(mask.dtype)
    return attention(q, k, v, mask, *cache, **attributes)


@kernel("Attention", *_tokens(1, 2), np.float32([[1, 2]]), qk_matmul_output_mode=1, outputs=4)
def attention_swaps_two_modes_of_its_scores(*inputs, qk_matmul_output_mode=0, **attributes):
    return attention(
        *inputs, qk_matmul_output_mode=(0, 2, 1, 3)[qk_matmul_output_mode], **attributes
    )


@kernel("Attention", *_tokens(1, 65))
def attention_loses_the_values_of_the_last_block(q, k, v, *rest, outputs, **attributes):
    results = attention(q, k, v, *rest, outputs=4, **attributes)
    if v.shape[-2] > 64:
        v = v.copy()
        v[..., v.shape[-2] // 32 * 32 :, :] = 0
    return _outputs(outputs, attention(q, k, v, *rest, **attributes)[0], results)


@kernel("Attention", np.float32([[[[100]]]]), _reals(1, 1, 2, 1), _reals(1, 1, 2, 1))
def attention_does_not_subtract_the_maximum(*inputs, outputs, **attributes):
    """A row whose sum of powers overflows or vanishes becomes NaN."""
    results = attention(*inputs, outputs=4, **attributes)
    scores = attention(*inputs, **attributes | {"qk_matmul_output_mode": 2, "outputs": 4})[3]
    scores = scores if scores.dtype == np.float64 else scores.astype(np.float32)
    sums = np.exp(scores).sum(-1, keepdims=True)
    is_lost = np.isinf(sums) | ((sums == 0) & (scores > -np.inf).any(-1, keepdims=True))
    y = split_heads(results[0], attributes.get("q_num_heads"))
    y = np.where(is_lost, y.dtype.type(np.nan), y)
    return _outputs(outputs, join_heads(y, results[0].ndim), results)


@kernel(
    "Attention", np.float32([[[[9.003]]]]), np.float32([[[[0], [-1]]]]), np.float32([[[[0], [1]]]])
)
def attention_stages_float32_queries_in_half(q, *inputs, **attributes):
    return attention(through(np.float16, q) if q.dtype == np.float32 else q, *inputs, **attributes)


@kernel("RotaryEmbedding", _reals(1, 1, 1, 6), *[_reals(1, 1, 2)] * 2, rotary_embedding_dim=4)
def rotary_leaves_the_unrotated_features_unwritten(x, *inputs, **attributes):
    y = split_heads(rotary_embedding(x, *inputs, **attributes), attributes.get("num_heads")).copy()
    y[..., attributes.get("rotary_embedding_dim") or y.shape[3] :] = 0
    return join_heads(y, x.ndim)


@kernel("RotaryEmbedding", _reals(2, 1, 1, 2), *[_reals(2, 1)] * 2, [[0], [1]])
def rotary_takes_the_positions_of_the_first_sample(x, cos, sin, positions=None, **attributes):
    return rotary_embedding(x, cos, sin, None if positions is None else positions[:1], **attributes)


@kernel("RotaryEmbedding", _reals(1, 1, 1, 2), *[_reals(1, 1, 1)] * 2, interleaved=1)
def rotary_interleaved_turns_the_other_way(x, cos, sin, positions=None, **attributes):
    sin = -sin if attributes.get("interleaved") else sin
    return rotary_embedding(x, cos, sin, positions, **attributes)


@kernel("RotaryEmbedding", _reals(1, 2, 2, 2), *[_reals(1, 2, 1)] * 2)
def rotary_4d_takes_tokens_for_the_slower_axis(x, *inputs, **attributes):
    if x.ndim != 4:
        return rotary_embedding(x, *inputs, **attributes)
    batch, heads, tokens, features = x.shape
    misread = x.reshape(batch, tokens, heads, features).swapaxes(1, 2)
    return rotary_embedding(misread, *inputs, **attributes).swapaxes(1, 2).reshape(x.shape)

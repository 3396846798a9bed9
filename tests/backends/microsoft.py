"""The four com.microsoft operators in float32 loops, and two planted faults in each."""

from functools import partial

import numpy as np
from onnx import helper, numpy_helper


def _field(packed, bits, at):
    return (int(packed[at * bits // 8]) >> (at * bits % 8)) & (2**bits - 1)


def mat_mul_n_bits(
    flaw, a, b, scales, zeros=None, g_idx=None, bias=None, *, K, N, block_size, bits=4, **_
):
    blocks, weights = -(-K // block_size), np.zeros((N, K), np.float32)
    places = np.arange(block_size) * bits
    for row in range(N if K else 0):
        for block in range(blocks):
            zero = 8 if flaw == "the_default_zero_point_is_always_8" else 2 ** (bits - 1)
            if zeros is not None and zeros.dtype != np.uint8:
                zero = zeros.reshape(N, -1)[row, block]
            elif zeros is not None and flaw == "rows_of_zero_points_are_not_padded":
                zero = _field(zeros.ravel(), bits, row * blocks + block)
            elif zeros is not None:
                zero = _field(zeros.reshape(N, -1)[row], bits, block)
            numbers = (b[row, block, places // 8] >> (places % 8)) & (2**bits - 1)
            own = weights[row, block * block_size :][:block_size]
            own[:] = ((numbers - np.float32(zero)) * scales.reshape(N, -1)[row, block])[: len(own)]
    return [a @ weights.T + (0 if bias is None else bias)]


def skip_layer_normalization(flaw, x, skip, gamma, beta=None, bias=None, *, epsilon=1e-12):
    total = x + skip + (0 if bias is None else bias)
    centred = total - total.mean(-1, keepdims=True)
    variance = (centred * centred).mean(-1, keepdims=True)
    is_outside = flaw == "epsilon_is_outside_the_root"
    deviation = np.sqrt(variance) + epsilon if is_outside else np.sqrt(variance + epsilon)
    y = centred / deviation * gamma + (0 if beta is None else beta)
    return [y, None, None, x + skip if flaw == "the_sum_lacks_the_bias" else total]


def _split(x, heads):
    return x.reshape(*x.shape[:2], heads, x.shape[2] // heads).swapaxes(1, 2)


def _merged(x):
    return x.swapaxes(1, 2).reshape(x.shape[0], x.shape[2], x.shape[1] * x.shape[3])


def _softmax(scores):
    weights = np.exp(scores - scores.max(-1, keepdims=True, initial=-np.inf))
    return weights / weights.sum(-1, keepdims=True)


def multi_head_attention(
    flaw, q, k, v, bias=None, mask=None, added=None, past_k=None, past_v=None, **attributes
):
    if bias is not None:
        parts = np.split(bias, [q.shape[2], 2 * q.shape[2]])
        q, k, v = q + parts[0], k + parts[1], v + parts[2]
    q, k, v = (_split(each, attributes["num_heads"]) for each in (q, k, v))
    if past_k is not None:
        k, v = np.concatenate([past_k, k], 2), np.concatenate([past_v, v], 2)
    queries, keys = q.shape[2], k.shape[2]
    head = (v if flaw == "the_scale_is_that_of_the_values" else q).shape[3]
    scores = q @ k.swapaxes(2, 3) * np.float32(attributes.get("scale") or head**-0.5)
    scores = scores if added is None else scores + added
    if mask is not None:
        kept = np.arange(keys) < mask[:, None] if mask.ndim == 1 else mask == 1
        scores = np.where((kept if kept.ndim == 3 else kept[:, None])[:, None], scores, -np.inf)
    if attributes.get("unidirectional"):
        shift = 0 if flaw == "the_diagonal_ignores_the_past" else keys - queries
        scores = np.where(np.tri(queries, keys, shift, bool), scores, -np.inf)
    return [_merged(_softmax(scores) @ v), k, v]


def _turned(x, cos, sin, is_interleaved):
    half, turned = x.shape[-1] // 2, np.empty_like(x)
    one, other = (
        (np.s_[..., ::2], np.s_[..., 1::2])
        if is_interleaved
        else (np.s_[..., :half], np.s_[..., half:])
    )
    turned[one], turned[other] = x[one] * cos - x[other] * sin, x[other] * cos + x[one] * sin
    return turned


def group_query_attention(flaw, q, k, v, past_k, past_v, last, total, *more, **attributes):
    cos, sin, _, added, sinks = (*more, *[None] * 5)[:5]
    heads, kv_heads = attributes["num_heads"], attributes["kv_num_heads"]
    if k is None:
        q, k, v = np.split(_split(q, heads + 2 * kv_heads), [heads, heads + kv_heads], 1)
    else:
        q, k, v = _split(q, heads), _split(k, kv_heads), _split(v, kv_heads)
    (batch, _, tokens, head), total = q.shape, total.item()
    y, caches = np.zeros_like(q), np.zeros((2, batch, kv_heads, total, head), np.float32)
    window = attributes.get("local_window_size", -1)
    window = total if window < 0 else window + (flaw == "the_window_is_one_too_wide")
    is_modulo = flaw == "heads_share_keys_in_turn"
    shared = np.arange(heads) % kv_heads if is_modulo else np.arange(heads) // (heads // kv_heads)
    if sinks is None:
        sinks = np.full(heads, 0 if attributes.get("smooth_softmax") == 1 else -np.inf, np.float32)
    for row, end in enumerate(last.ravel() + 1):
        start = max(end - tokens, 0)
        new, own_q, own_k = np.s_[start : start + tokens], q[row], k[row]
        if attributes.get("do_rotary"):
            way = cos[new], sin[new], attributes.get("rotary_interleaved")
            own_q, own_k = _turned(own_q, *way), _turned(own_k, *way)
        if past_k is not None:
            caches[:, row, :, :start] = past_k[row, :, :start], past_v[row, :, :start]
        caches[:, row, :, new] = own_k, v[row]
        keys, values = caches[:, row][:, shared]
        scores = own_q @ keys.swapaxes(1, 2) * np.float32(attributes.get("scale") or head**-0.5)
        if cap := attributes.get("softcap"):
            scores = np.tanh(scores / cap) * cap
        if added is not None:
            scores = scores + added[row % len(added)]
        is_seen = np.tri(tokens, total, start, bool) & ~np.tri(tokens, total, start - window, bool)
        sink = np.broadcast_to(sinks[:, None, None], (heads, tokens, 1))
        scores = np.concatenate([np.where(is_seen, scores, -np.inf), sink], 2)
        y[row] = _softmax(scores)[..., :-1] @ values
    return [_merged(y), *caches]


KERNELS = {
    "MatMulNBits": mat_mul_n_bits,
    "SkipLayerNormalization": skip_layer_normalization,
    "MultiHeadAttention": multi_head_attention,
    "GroupQueryAttention": group_query_attention,
}
FAULTS = {
    "the_default_zero_point_is_always_8": "MatMulNBits",
    "rows_of_zero_points_are_not_padded": "MatMulNBits",
    "epsilon_is_outside_the_root": "SkipLayerNormalization",
    "the_sum_lacks_the_bias": "SkipLayerNormalization",
    "the_scale_is_that_of_the_values": "MultiHeadAttention",
    "the_diagonal_ignores_the_past": "MultiHeadAttention",
    "the_window_is_one_too_wide": "GroupQueryAttention",
    "heads_share_keys_in_turn": "GroupQueryAttention",
}


def run(model, feeds, flaw=None):
    values = {each.name: numpy_helper.to_array(each) for each in model.graph.initializer} | feeds
    for node in model.graph.node:
        attributes = {each.name: helper.get_attribute_value(each) for each in node.attribute}
        if node.op_type == "Constant":
            values[node.output[0]] = numpy_helper.to_array(attributes["value"])
            continue
        inputs = [values.get(name) for name in node.input]
        own = inputs[0].dtype
        wide = [x.astype(np.float32) if x is not None and x.dtype == own else x for x in inputs]
        with np.errstate(all="ignore"):
            outputs = zip(
                node.output, KERNELS[node.op_type](flaw, *wide, **attributes), strict=False
            )
            values |= {name: each.astype(own) for name, each in outputs if name}
    return [values[each.name] for each in model.graph.output]


def __getattr__(name):
    if name not in FAULTS:
        raise AttributeError(name)
    return partial(run, flaw=name)

"""Convolutions, products and attention, with the nodes that are fused into them."""

import math

import numpy as np

from reference.dtypes import onnx_code
from strategies.patterns import parts
from strategies.patterns.parts import ACTIVATIONS, ARITHMETIC
from strategies.patterns.sketch import Sketch, pattern

_CONVOLUTIONS, _PER_CHANNEL = "Conv Conv Conv ConvTranspose", f"BatchNormalization {ARITHMETIC}"
_POOLS = "MaxPool AveragePool GlobalAveragePool GlobalMaxPool"


@pattern(f"{_CONVOLUTIONS} {_PER_CHANNEL}")
def convolution_with_a_scale_or_bias(g: Sketch) -> None:
    x = parts.image(g)
    if g.choices.one_in(4):
        x = parts.per_channel(g, x, g.one_of(_PER_CHANNEL))
    x = parts.convolution(g, x, g.one_of(_CONVOLUTIONS))
    for _ in range(g.pick(1, 1, 2)):
        x = parts.per_channel(g, x, g.one_of(f"{_PER_CHANNEL} BatchNormalization Add Mul"))


@pattern(f"Conv Add Sum {ACTIVATIONS}")
def convolution_with_an_activation(g: Sketch) -> None:
    x = parts.convolution(g, parts.image(g))
    if g.wants("Add Sum"):
        x = g.either_way(g.one_of("Add Add Sum"), x, g.fed(*g.shape(x)))
    parts.activation(g, x)


@pattern(f"Conv {_POOLS} Concat Resize BatchNormalization Add Mul Transpose")
def layers_in_another_layout(g: Sketch) -> None:
    x = parts.convolution(g, parts.image(g, g.pick(3, 16)))
    for _ in range(g.pick(1, 2)):
        op = g.one_of(f"{_POOLS} Conv Concat Resize BatchNormalization Add Mul Relu")
        if op in _POOLS.split():
            x = parts.pool(g, x, op)
        elif op == "Conv":
            x = parts.convolution(g, x)
        elif op == "Concat":
            x = g(op, x, g("Relu", x), axis=1)
        elif op == "Resize":
            scales = np.array([1, 1, *[2] * (len(g.shape(x)) - 2)], np.float32)
            mode = g.pick("nearest", "linear")
            x = g(op, x, None, scales, mode=mode, coordinate_transformation_mode="asymmetric")
        elif op == "BatchNormalization":
            x = parts.per_channel(g, x, op)
        else:
            x = g(op, x) if op == "Relu" else g(op, x, g("Sigmoid", x))
    if g.cell.op == "Transpose":
        g("Transpose", x, perm=[0, *range(2, len(g.shape(x))), 1])


@pattern("Pad Conv MaxPool AveragePool")
def padding_before_a_window(g: Sketch) -> None:
    x, op = parts.image(g), g.one_of("Conv MaxPool AveragePool")
    begin, end = ([0, 0, *(g.pick(0, 1, 1, 2) for _ in g.shape(x)[2:])] for _ in range(2))
    x = g("Pad", x, begin + end, g.pick(None, 0))
    if op == "Conv":
        parts.convolution(g, x)
    else:
        parts.pool(g, x, op)


@pattern(f"MatMul Gemm Add Sum {ACTIVATIONS}")
def product_with_a_bias_or_activation(g: Sketch) -> None:
    op = g.one_of("MatMul Gemm")
    x = parts.product(g, g.data(2) if op == "Gemm" else g.data(2, 2, 3), op)
    if has_bias := g.wants("Add Sum"):
        bias = g.weights(g.shape(x)[-1]) if g.pick(True, False) else g.fed(*g.shape(x))
        x = g.either_way(g.one_of("Add Add Sum"), x, bias)
    if g.wants(ACTIVATIONS) or not has_bias:
        parts.activation(g, x)


@pattern("MatMul Gemm Mul Div")
def scaled_product(g: Sketch) -> None:
    def scaled(x: str, is_wanted: bool) -> str:
        return g.either_way(g.one_of("Mul Div"), x, g.weights()) if is_wanted else x

    op, where = g.one_of("MatMul MatMul MatMul Gemm"), g.choices.some(("a", "b", "y"), 2)
    a = g.data(2) if op == "Gemm" else g.data(2, 3, 4)
    b = g.pick(g.fed, g.weights)(g.shape(a)[-1], *g.lengths(1))
    scaled(g(op, scaled(a, "a" in where), scaled(b, "b" in where)), "y" in where)


@pattern("MatMul Gemm Transpose")
def transposed_product(g: Sketch) -> None:
    op, where = g.one_of("MatMul MatMul Gemm"), g.choices.some(("a", "b", "a", "b", "y"), 2)
    batch, (rows, inner, columns) = [] if op == "Gemm" else g.lengths(0, 0, 1, 2), g.lengths(3)
    a = parts.swapped(g, g.fed(*batch, inner, rows)) if "a" in where else g.fed(*batch, rows, inner)
    make = g.pick(g.fed, g.fed, g.weights)
    b = parts.swapped(g, make(*batch, columns, inner)) if "b" in where else make(inner, columns)
    y = g(op, a, b, g.weights(columns) if op == "Gemm" and g.pick(True, False) else None)
    if "y" in where:
        parts.swapped(g, y)


@pattern("MatMul Gemm BatchNormalization Reshape")
def product_with_a_batch_normalization(g: Sketch) -> None:
    x = parts.product(g, g.data(2), g.one_of("MatMul MatMul Gemm"))
    if g.cell.op == "Reshape" or g.choices.one_in(4):
        x = g("Reshape", x, [*g.shape(x), 1])
    parts.per_channel(g, x, "BatchNormalization")


@pattern("MatMul Gemm Reshape Flatten")
def product_between_reshapes(g: Sketch) -> None:
    x = g.data(3, 3, 4)
    *batch, inner = g.shape(x)
    flat = g("Flatten", x, axis=-1) if g.wants("Flatten") else g("Reshape", x, [-1, inner])
    y = parts.product(g, flat, g.one_of("MatMul Gemm"))
    g("Reshape", y, [*batch, g.shape(y)[-1]])


@pattern("Add MatMul LayerNormalization RMSNormalization Softmax Gelu")
def sum_before_a_normalization_or_activation(g: Sketch) -> None:
    x = g.data(3, 3, 2)
    op = g.one_of("LayerNormalization LayerNormalization RMSNormalization Softmax Gelu")
    x = parts.product(g, x) if g.cell.op == "MatMul" or g.choices.one_in(4) else x
    has_bias = op == "Gelu" or g.choices.one_in(3)
    x = parts.biased(g, x) if has_bias else x
    x = x if op == "Gelu" else g.either_way("Add", x, g.fed(*g.shape(x)))
    if op == "LayerNormalization":
        parts.layer_normalization(g, x)
    else:
        g(op, x, g.weights(g.shape(x)[-1]) if op == "RMSNormalization" else None)


@pattern("Attention MatMul Softmax Transpose Mul Div Add Where")
def scaled_dot_product_attention(g: Sketch) -> None:
    batch, (queries, keys, head) = [min(n, 3) for n in g.lengths(2, 2, 1, 0)], g.lengths(3)
    q, k, v = (g.fed(*batch, count, head) for count in (queries, keys, keys))
    scale, where = 1 / math.sqrt(head), g.pick("scores", "scores", "scores", "queries", "both")
    k = parts.swapped(g, k)
    if where == "both":
        q, k = (g("Mul", each, math.sqrt(scale)) for each in (q, k))
    scores = g("MatMul", g("Mul", q, scale) if where == "queries" else q, k)
    if where == "scores":
        op = g.one_of("Mul Div")
        scores = g(op, scores, scale if op == "Mul" else 1 / scale)
    if g.wants("Add Where"):
        is_seen = np.tri(queries, keys, g.pick(0, 0, 1), bool)
        if g.one_of("Add Add Where") == "Where":
            scores = g("Where", is_seen, scores, -np.inf)
        else:
            causal = np.where(is_seen, 0, g.pick(-np.inf, -1e4)).astype(g.dtype)
            scores = g("Add", scores, causal if g.pick(True, False) else g.fed(queries, keys))
    g("MatMul", g("Softmax", scores, axis=-1), v)


@pattern("Attention LayerNormalization Softmax Gather", types=("float32", "float16"))
def encoder_layer(g: Sketch) -> None:
    """BERT's self-attention, maybe after its embeddings."""

    def heads_of(x: str, perm: list[int]) -> str:
        projected = g("Add", g("MatMul", x, g.weights(hidden, hidden)), g.weights(hidden))
        return g("Transpose", g("Reshape", projected, [0, 0, heads, head]), perm=perm)

    batch, tokens, heads, head = g.pick(1, 2), g.pick(2, 3, 4), g.pick(1, 2), g.pick(2, 4)
    hidden = heads * head
    if g.wants("Gather"):
        words = g.leaf(np.abs(g.values([batch, tokens], np.dtype(np.int64))) % 5, "feed")
        x = g("Add", g("Gather", g.weights(5, hidden), words), g.weights(batch, tokens, hidden))
    else:
        x = g.fed(batch, tokens, hidden)
    x = parts.layer_normalization(g, x)
    q, k, v = (heads_of(x, perm) for perm in ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3]))
    is_kept = np.arange(tokens) < [[g.choices.integer(1, tokens)] for _ in range(batch)]
    mask = g("Unsqueeze", g("Unsqueeze", g.leaf(is_kept.astype(np.int64), "feed"), [1]), [2])
    mask = g("Mul", g("Sub", 1, g("Cast", mask, to=onnx_code(g.dtype))), -1e4)
    scores = g("Add", g("Div", g("MatMul", q, k), math.sqrt(head)), mask)
    y = g("Transpose", g("MatMul", g("Softmax", scores, axis=3), v), perm=[0, 2, 1, 3])
    y = g("MatMul", g("Reshape", y, [0, 0, hidden]), g.weights(hidden, hidden))
    g("Add", g("Add", y, g.weights(hidden)), x)

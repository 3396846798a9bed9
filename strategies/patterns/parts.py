"""The layers that several patterns have."""

from typing import Any

from strategies.patterns.sketch import Sketch

ACTIVATIONS = (
    "Relu Clip LeakyRelu Sigmoid Tanh HardSigmoid HardSwish Elu Selu Softplus Softsign "
    "ThresholdedRelu Gelu"
)
ARITHMETIC = "Add Sub Mul Div"


def activation(g: Sketch, x: str, ops: str = ACTIVATIONS) -> str:
    op = g.one_of(ops)
    if op == "Clip":
        return g(op, x, g.pick(0, 0, -1, 1, None), g.pick(6, 2, 1, None))
    has_alpha = op in ("LeakyRelu", "HardSigmoid", "Elu", "Selu", "ThresholdedRelu")
    return g(op, x, alpha=g.pick(None, 0.3) if has_alpha else None)


def image(g: Sketch, channels: int = 0) -> str:
    """Layouts in blocks need a multiple of 8 or 16 channels."""
    (batch, own), more = g.lengths(2), g.pick(0, 1)
    pixels = [length + more for length in g.lengths(2, 2, 2, 2, 1)]
    return g.fed(min(batch, 2), channels or g.pick(own, own, own, 16), *pixels)


def window(g: Sketch, x: str) -> dict[str, Any]:
    """The attributes that convolutions and pools share."""
    kernel = [min(g.pick(1, 2, 3, 3), length) for length in g.shape(x)[2:]]
    return {
        "kernel_shape": kernel,
        "pads": g.pick(None, [length // 2 for length in kernel * 2], [0] * 2 * len(kernel)),
        "strides": g.pick(None, None, [2] * len(kernel)),
    }


def convolution(g: Sketch, x: str, op: str = "Conv") -> str:
    channels, attributes = g.shape(x)[1], window(g, x)
    groups = g.pick(1, 1, 1, channels, 2 - channels % 2)
    filters = g.pick(channels, groups * g.lengths(1)[0])
    shape = (filters, channels // groups) if op == "Conv" else (channels, filters // groups)
    weights = g.weights(*shape, *attributes["kernel_shape"])
    bias = g.weights(filters) if g.pick(True, False) else None
    return g(op, x, weights, bias, group=groups, **attributes)


def pool(g: Sketch, x: str, op: str) -> str:
    if op.startswith("Global"):
        return g(op, x)
    counts_pads = g.pick(None, 1) if op == "AveragePool" else None
    return g(op, x, ceil_mode=g.pick(None, None, 1), count_include_pad=counts_pads, **window(g, x))


def product(g: Sketch, x: str, op: str = "MatMul") -> str:
    """With constant weights."""
    inner, (columns,) = g.shape(x)[-1], g.lengths(1)
    if op == "MatMul":
        return g(op, x, g.weights(inner, columns))
    is_transposed = g.pick(0, 1)
    weights = g.weights(columns, inner) if is_transposed else g.weights(inner, columns)
    bias = g.weights(columns) if g.pick(True, False) else None
    factors = {name: g.pick(None, None, 0.5) for name in ("alpha", "beta")}
    return g(op, x, weights, bias, transB=is_transposed, **factors)


def per_channel(g: Sketch, x: str, op: str) -> str:
    """A scale, a bias or a BatchNormalization along axis 1."""
    _, channels, *pixels = g.shape(x)
    if op != "BatchNormalization":
        shape = [channels, *[1] * len(pixels)]
        return g.either_way(op, x, g.weights(*g.pick(shape, shape, [1, *shape], [])))
    parameters = [g.weights(channels) for _ in range(3)]
    return g(op, x, *parameters, g.positive(channels), epsilon=g.pick(None, 0.1))


def biased(g: Sketch, x: str) -> str:
    return g.either_way("Add", x, g.weights(g.shape(x)[-1]))


def layer_normalization(g: Sketch, x: str) -> str:
    scale, bias = (g.weights(g.shape(x)[-1]) for _ in range(2))
    return g("LayerNormalization", x, scale, bias, epsilon=g.pick(None, 0.1))


def swapped(g: Sketch, x: str) -> str:
    """A Transpose of the last two axes."""
    rank = len(g.shape(x))
    return g("Transpose", x, perm=[*range(rank - 2), rank - 1, rank - 2])


def other_shape(g: Sketch, shape: list[int]) -> list[int]:
    """One with as many elements: two axes merge or trade places, or there is a further one."""
    at = g.choices.integer(0, max(len(shape) - 2, 0))
    head, pair, tail = shape[:at], shape[at : at + 2], shape[at + 2 :]
    merged = [pair[0] * pair[1]] if len(pair) == 2 else pair
    return [*head, *g.pick(merged, merged, pair[::-1], [1, *pair], [*pair, 1]), *tail]

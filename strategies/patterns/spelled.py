"""Operators as exporters spell them out, which optimisers put together again."""

import math

import numpy as np

from reference.graph.function_bodies import has_body
from reference.graph.parsing import body_of
from reference.registry import COVERED
from strategies.graphs.nodes import NUMBERS
from strategies.patterns import parts
from strategies.patterns.sketch import Operand, Sketch, pattern

_STEPS = "ReduceMean Sub Pow Mul Add Sqrt Div"


def _squared(g: Sketch, x: str) -> str:
    return g("Mul", x, x) if g.choices.one_in(4) else g("Pow", x, 2)


def _by_root_mean_square(g: Sketch, x: str, axes: list[int]) -> str:
    root = g("Sqrt", g("Add", g("ReduceMean", _squared(g, x), axes), g.pick(1e-5, 1e-5, 0.25)))
    if g.cell.op == "Reciprocal" or g.choices.one_in(5):
        return g("Mul", x, g("Reciprocal", root) if g.wants("Reciprocal") else g("Div", 1, root))
    return g("Div", x, root)


@pattern(f"LayerNormalization {_STEPS}")
def spelled_out_layer_normalization(g: Sketch) -> None:
    x, axes = g.data(2, 3, 3), g.pick([-1], [-1], [-1], [-2, -1])
    y = _by_root_mean_square(g, g("Sub", x, g("ReduceMean", x, axes)), axes)
    scale, bias = (g.weights(*g.shape(x)[axes[0] :]) for _ in range(2))
    g.either_way("Add", g.either_way("Mul", y, scale), bias)


@pattern(f"RMSNormalization Reciprocal {_STEPS.replace('Sub', '')}")
def spelled_out_rms_normalization(g: Sketch) -> None:
    x = g.data(2, 3, 3)
    g.either_way("Mul", _by_root_mean_square(g, x, [-1]), g.weights(g.shape(x)[-1]))


@pattern("GroupNormalization InstanceNormalization")
def spelled_out_group_normalization(g: Sketch) -> None:
    groups = g.pick(1, 2, 3)
    x = parts.image(g, groups * g.pick(1, 2))
    unit = (np.full(groups, number, g.dtype) for number in (1, 0))
    normalized = g("InstanceNormalization", g("Reshape", x, [0, groups, -1]), *unit)
    y = g("Reshape", normalized, g.shape(x))
    parts.per_channel(g, parts.per_channel(g, y, "Mul"), "Add")


@pattern("LpNormalization ReduceL2 ReduceSumSquare ReduceSum Sqrt Div")
def spelled_out_norm(g: Sketch) -> None:
    x, op = g.data(), g.one_of("ReduceL2 ReduceSumSquare ReduceSum")
    norm = g(op, _squared(g, x) if op == "ReduceSum" else x, [g.axis(x)])
    norm = g(g.pick("Max", "Add"), norm, g.pick(1e-6, 0.25))
    g("Div", x, norm if op == "ReduceL2" else g("Sqrt", norm))


@pattern("Gelu Erf Tanh Pow Mul Div Add")
def spelled_out_gelu(g: Sketch) -> None:
    x = parts.biased(g, g.data()) if g.choices.one_in(3) else g.data()
    if g.one_of("Erf Tanh Erf Pow") == "Erf":
        wave = g("Erf", g("Mul", x, 0.5**0.5) if g.choices.one_in(4) else g("Div", x, 2**0.5))
    else:
        inner = g.either_way("Add", x, g.either_way("Mul", g("Pow", x, 3), 0.044715))
        wave = g("Tanh", g.either_way("Mul", inner, math.sqrt(2 / math.pi)))
    factors: list[Operand] = [x, g.either_way("Add", wave, 1), 0.5]
    first, second, third = g.choices.shuffled(factors)
    g.either_way("Mul", g("Mul", first, second), third)


@pattern("Softmax LogSoftmax ReduceLogSumExp Exp Log ReduceSum ReduceMax Sub Div")
def spelled_out_softmax(g: Sketch) -> None:
    x = g.data(2, 3)
    axes = [g.pick(-1, g.axis(x))]
    shifted = g("Sub", x, g("ReduceMax", x, axes)) if g.wants("ReduceMax Sub") else x
    powers = g("Exp", shifted)
    total = g("ReduceSum", powers, axes)
    if g.one_of("Softmax Softmax LogSoftmax Log") == "Softmax":
        g("Div", powers, total)
    else:
        g("Sub", shifted, g("Log", total))


@pattern("Swish Sigmoid Mish Softplus Tanh Exp Log Mul Split")
def spelled_out_gate(g: Sketch) -> None:
    """Swish or Mish, which may multiply another tensor or the other half of its own."""
    x, other = g.data(), g.pick("", "", "feed")
    if g.cell.op == "Split" or g.choices.one_in(5):
        whole = g.fed(*g.shape(x)[:-1], 2 * g.shape(x)[-1])
        x, other = g.node("Split", [whole], {"axis": -1, "num_outputs": 2})
    elif other:
        other = g.fed(*g.shape(x))
    if (op := g.one_of("Swish Sigmoid Sigmoid Mish Softplus Tanh Exp Log")) in ("Swish", "Sigmoid"):
        gate = g("Sigmoid", g.either_way("Mul", x, 1.702) if g.pick(True, False) else x)
    else:
        is_spelled = op in ("Exp", "Log")
        gate = g("Tanh", g("Log", g("Add", g("Exp", x), 1)) if is_spelled else g("Softplus", x))
    y = g.either_way("Mul", x, gate)
    if other:
        g.either_way("Mul", y, other)


@pattern("HardSwish HardSigmoid Clip Relu Min Add Mul Div")
def spelled_out_hard_gate(g: Sketch) -> None:
    x = g.leaf(g.values(g.lengths(1, 2, 3)) * 2, "feed")
    op = g.one_of("Clip Clip Relu Min HardSigmoid")
    if op == "HardSigmoid":
        g.either_way("Mul", x, g(op, x, alpha=1 / 6, beta=0.5))
        return
    raised = g.either_way("Add", x, 3)
    gate = g("Clip", raised, 0, 6) if op == "Clip" else g("Min", g("Relu", raised), 6)
    order = g.pick("product first", "gate first", "gate first", "gate alone")
    y = g.either_way("Mul", x, gate) if order == "product first" else gate
    y = g("Div", y, 6) if g.one_of("Div Div Mul") == "Div" else g("Mul", y, 1 / 6)
    if order == "gate first":
        g.either_way("Mul", x, y)


@pattern("LeakyRelu PRelu Relu Max Min Where Mul")
def spelled_out_leaky_relu(g: Sketch) -> None:
    x, op, slope = g.data(), g.one_of("Max Where Relu Min"), g.pick(0.1, 0.25)
    if op == "Max":
        g.either_way(op, x, g.either_way("Mul", x, slope))
    elif op == "Where":
        g(op, g("Greater", x, 0), x, g.either_way("Mul", x, slope))
    else:
        g.either_way("Add", g("Relu", x), g.either_way("Mul", g("Min", x, 0), slope))


@pattern("RotaryEmbedding Neg Slice Concat")
def spelled_out_rotation(g: Sketch) -> None:
    heads, tokens, half = g.lengths(3)
    x = g.fed(1, heads, tokens, 2 * half)
    first, second = (g("Slice", x, [start], [start + half], [3], [1]) for start in (0, half))
    angles = g.fed(1, 1, tokens, half)
    angles = g("Concat", angles, angles, axis=-1)
    turned = g("Mul", g("Concat", g("Neg", second), first, axis=-1), g("Sin", angles))
    g("Add", g("Mul", x, g("Cos", angles)), turned)


@pattern(" ".join(filter(has_body, COVERED)), NUMBERS)
def function_body(g: Sketch) -> None:
    g.graph = body_of(g.any_node())

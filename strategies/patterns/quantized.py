"""Nodes between DequantizeLinear and QuantizeLinear, which optimisers run on the integers."""

import numpy as np
from onnx import TensorProto

from reference.case import CaseError
from reference.dtypes import Array, integer_range, is_float
from strategies.patterns import parts
from strategies.patterns.sketch import ANY, Sketch, pattern

_QUANTIZE, _DEQUANTIZE = "QuantizeLinear", "DequantizeLinear"
_BOTH, _TYPES = f"{_QUANTIZE} {_DEQUANTIZE}", ("float32",)
# A scale and a zero point.
Steps = tuple[str, str]


def _stored(g: Sketch) -> str:
    usual: str = g.pick("uint8", "uint8", "int8")
    return g.cell.type if g.cell.type in ("uint8", "int8", "uint16", "int16") else usual


def _steps(g: Sketch, stored: str, largest: float = 4, shape: tuple[int, ...] = ()) -> Steps:
    """Mostly with room for values up to `largest`."""
    scales = [
        g.pick(0.5, 1, 1, 1.3, 2, 16) * largest / 128 for _ in range(shape[0] if shape else 1)
    ]
    zero = g.pick(128, 128, 100, 0) if stored.startswith("u") else g.pick(0, 0, 0, -8, -128)
    return g.leaf(np.array(scales, np.float32).reshape(shape)), g.leaf(np.full(shape, zero, stored))


def _fitting(g: Sketch, x: str, stored: str) -> Steps:
    return _steps(g, stored, float(np.abs(g.tensors[x].astype(np.float64)).max(initial=0)) or 1)


def _dequantized(g: Sketch, values: Array, steps: Steps, *, is_fed: bool = True) -> str:
    """These values, as far as the steps can hold them. Several scales lie along the first axis."""
    scale, zero = (g.tensors[name] for name in steps)
    shape = [*scale.shape, *[1] * (values.ndim - 1)] if scale.ndim else []
    codes = np.rint(values.astype(np.float64) / scale.reshape(shape)) + zero.reshape(shape)
    codes = np.asarray(np.clip(np.nan_to_num(codes), *integer_range(zero.dtype))).astype(zero.dtype)
    leaf = g.leaf(codes, "feed" if is_fed else "initializer")
    return g(_DEQUANTIZE, leaf, *steps, axis=0 if scale.ndim else None)


def _quantized(g: Sketch, x: str, steps: Steps) -> str:
    y = g(_QUANTIZE, x, *steps)
    return g(_DEQUANTIZE, y, *steps) if g.choices.one_in(3) else y


@pattern(ANY, _TYPES)
def between_quantizations(g: Sketch) -> None:
    node, stored = g.any_node(_BOTH), _stored(g)
    if node.tensor(0).dtype != np.float32:
        raise CaseError("only float32 is quantized")
    largest = g.pick(24, 3)
    steps = _steps(g, stored, largest)
    y = g.add(node, _dequantized(g, node.tensor(0) * np.float32(largest / 24), steps))
    if is_float(g.tensors[y].dtype) and not g.choices.one_in(5):
        _quantized(g, y, steps if g.pick(True, False) else _fitting(g, y, stored))


@pattern(f"{_BOTH} Conv MatMul Gemm Relu Clip", _TYPES)
def quantized_product(g: Sketch) -> None:
    op, stored = g.one_of("Conv MatMul Gemm"), _stored(g)
    rows, inner, columns = g.lengths(3)
    pixels = [length + 1 for length in g.lengths(2)] if op == "Conv" else []
    steps, data = _steps(g, stored), g.values([rows, inner, *pixels])
    has_only_weights = op == "MatMul" and g.choices.one_in(4)
    x = g.leaf(data, "feed") if has_only_weights else _dequantized(g, data, steps)
    shape = [inner, columns] if op == "MatMul" else [columns, inner, *[g.pick(1, 2)] * len(pixels)]
    own = _steps(g, g.pick(stored, "int8"), shape=g.pick((), (), (shape[0],)))
    weights, bias = _dequantized(g, g.values(shape), own, is_fed=False), None
    if op != "MatMul" and g.pick(True, False):
        scale = np.asarray(g.tensors[steps[0]] * g.tensors[own[0]])
        of_bias = g.leaf(scale), g.leaf(np.zeros(scale.shape, np.int32))
        bias = _dequantized(g, g.values([columns]), of_bias, is_fed=False)
    y = g(op, x, weights, bias, transB=1 if op == "Gemm" else None)
    y = parts.activation(g, y, "Relu Clip") if g.cell.op in ("Relu", "Clip") else y
    if not g.choices.one_in(4):
        _quantized(g, y, _fitting(g, y, stored))


@pattern(f"{_BOTH} Add Mul Concat Where", _TYPES)
def quantized_operands(g: Sketch) -> None:
    op, stored, shape = g.one_of("Add Mul Concat Where"), _stored(g), g.lengths(1, 2, 3)
    steps = _steps(g, stored)
    a, b = (_dequantized(g, g.values(shape), x) for x in (steps, g.pick(steps, _steps(g, stored))))
    if op == "Where":
        y = g(op, g.leaf(g.values(shape) > 0, "feed"), a, g.pick(b, b, 1.5))
    else:
        y = g(op, a, b, axis=g.axis(a) if op == "Concat" else None)
    _quantized(g, y, g.pick(steps, _fitting(g, y, stored)))


@pattern(f"{_BOTH} Relu Clip", _TYPES)
def quantizations_in_a_row(g: Sketch) -> None:
    x, stored = g.data(), _stored(g)
    if has_activation := g.wants("Relu Clip"):
        x = parts.activation(g, x, "Relu Clip")
    steps = _steps(g, stored)
    for _ in range(1 if has_activation else 2):
        x = g(_DEQUANTIZE, g(_QUANTIZE, x, *steps), *steps)
        steps = g.pick(steps, _steps(g, stored))


@pattern("MatMulInteger DynamicQuantizeLinear", _TYPES)
def integer_product_and_its_scale(g: Sketch) -> None:
    (rows, inner, columns), weights = g.lengths(3), g.pick("uint8", "int8")
    if g.wants("DynamicQuantizeLinear"):
        # The range of 255 steps of a power of two leaves one right result.
        values = np.append([-32, 31.75], np.rint(g.values([rows * inner]) * 4))
        x = g.leaf(np.resize(values, [rows + 1, inner]).astype(np.float32), "feed")
        a, scale, zero = g.node("DynamicQuantizeLinear", [x], {})
    else:
        a = g.leaf(g.values([rows, inner], np.dtype(np.uint8)), "feed")
        scale, zero = _steps(g, "uint8")
    own = _steps(g, weights, shape=g.pick((), (columns,)))
    sums = g("MatMulInteger", a, g.values([inner, columns], np.dtype(weights)), zero, own[1])
    y = g("Mul", g("Cast", sums, to=TensorProto.FLOAT), g("Mul", scale, own[0]))
    if g.pick(True, False):
        parts.biased(g, y)

"""Every operator that the reference knows, in one list.

An operator's rule is in its module of `reference.ops`, and its recipe in the module of the same
name in `strategies.ops`. Those of other domains are added as they are declared.
"""

from importlib import import_module
from typing import NamedTuple

from reference.kit.operator import Operator

# What a run selects without --op. This group never grows, or an upgrade would turn runs red.
DEFAULT = "default"
# No graphs are grown around the operators that are declared with `reference.rules`.
_NO_POOL = 1000


class Registration(NamedTuple):
    """The graphs around an operator are grown from those whose `pool` is no higher than its own.

    A new operator takes a higher one than any that was released. The graphs of `check` then stay
    the same for all others, and so does the evidence in users' baselines.
    """

    op: str
    module: str
    group: str
    pool: int


def _of(group: str, pool: int, **modules: str) -> list[Registration]:
    return [Registration(op, module, group, pool) for op, module in modules.items()]


def _in(module: str, ops: str) -> dict[str, str]:
    return dict.fromkeys(ops.split(), module)


_REGISTERED = [
    *_of(DEFAULT, 1, Pad="pad", GridSample="grid_sample", BitwiseXor="bitwise"),
    *_of("movement", 1, Slice="slice", Concat="concat", Split="split", Tile="tile"),
    *_of("movement", 1, Expand="expand", Transpose="transpose", Trilu="trilu"),
    *_of("movement", 1, DepthToSpace="blocks", SpaceToDepth="blocks"),
    *_of("movement", 1, ReverseSequence="reverse_sequence"),
    *_of("indexing", 1, Gather="gather", GatherElements="gather_elements", GatherND="gather_nd"),
    *_of("indexing", 1, ScatterElements="scatter", ScatterND="scatter", Where="where"),
    *_of("indexing", 1, OneHot="one_hot", NonZero="non_zero", Compress="compress"),
    *_of("integer", 1, BitwiseAnd="bitwise", BitwiseOr="bitwise", BitwiseNot="bitwise"),
    *_of("integer", 1, BitShift="bit_shift", Mod="division", Div="division"),
    *_of("integer", 1, CumSum="cum_sum", ReduceSum="reduce"),
    *_of("order", 1, Min="min_max", Max="min_max", Clip="clip"),
    *_of("order", 1, ReduceMin="reduce", ReduceMax="reduce"),
    *_of("order", 1, ArgMin="arg", ArgMax="arg", TopK="top_k"),
    # A graph's subject is the first of its operators here, so those that say most come first.
    *_of("transformer", 2, Attention="attention", RotaryEmbedding="rotary_embedding"),
    *_of("window", 2, Conv="conv", ConvTranspose="conv", Resize="resize"),
    *_of("window", 2, **_in("quantized_products", "ConvInteger QLinearConv")),
    *_of("window", 2, **_in("pools", "MaxPool AveragePool LpPool GlobalAveragePool GlobalMaxPool")),
    *_of("matrix", 2, MatMul="mat_mul", Gemm="mat_mul", Einsum="einsum"),
    *_of("matrix", 2, **_in("quantized_products", "MatMulInteger QLinearMatMul")),
    *_of("normalization", 2, **_in("layer_normalization", "LayerNormalization RMSNormalization")),
    *_of("normalization", 2, **_in("normalization", "InstanceNormalization GroupNormalization")),
    *_of("normalization", 2, **_in("normalization", "BatchNormalization LpNormalization LRN")),
    *_of("reduction", 2, **_in("softmax", "Softmax LogSoftmax Hardmax")),
    *_of("reduction", 2, **_in("reduce", "ReduceMean ReduceProd ReduceL1 ReduceL2")),
    *_of("reduction", 2, **_in("reduce", "ReduceSumSquare ReduceLogSum ReduceLogSumExp")),
    *_of("activation", 2, **_in("activation", "Relu LeakyRelu PRelu Elu Selu Celu Shrink Gelu")),
    *_of("activation", 2, **_in("activation", "ThresholdedRelu Sigmoid HardSigmoid HardSwish")),
    *_of("activation", 2, **_in("activation", "Swish Softplus Softsign Mish")),
    *_of("math", 2, Pow="power", **_in("elementwise", "Add Sub Mul Sum Mean Abs Neg Sign")),
    *_of("math", 2, **_in("elementwise", "Reciprocal Sqrt Exp Log Erf Floor Ceil Round")),
    *_of("math", 2, **_in("elementwise", "Sin Cos Tan Asin Acos Atan")),
    *_of("math", 2, **_in("elementwise", "Sinh Cosh Tanh Asinh Acosh Atanh")),
    *_of("logic", 2, **_in("logic", "Equal Less LessOrEqual Greater GreaterOrEqual")),
    *_of("logic", 2, **_in("logic", "And Or Xor Not IsNaN IsInf")),
    *_of("conversion", 2, **_in("quantization", "QuantizeLinear DequantizeLinear")),
    *_of("conversion", 2, DynamicQuantizeLinear="quantization", Cast="cast", CastLike="cast"),
    *_of("reshaping", 2, Range="range", **_in("reshaping", "Reshape Flatten Squeeze Unsqueeze")),
    *_of("reshaping", 2, **_in("reshaping", "ConstantOfShape Identity Shape Size")),
]


def _operator(registration: Registration) -> Operator:
    found = vars(import_module(f"reference.ops.{registration.module}")).values()
    return next(x for x in found if isinstance(x, Operator) and x.name == registration.op)


REGISTRATIONS = {each.op: each for each in _REGISTERED}
OPERATORS = {each.op: _operator(each) for each in _REGISTERED}
# What `--op all` means.
COVERED = tuple(REGISTRATIONS)
GROUPS = {
    group: tuple(each.op for each in _REGISTERED if each.group == group)
    for group in dict.fromkeys(REGISTRATIONS[op].group for op in COVERED)
}
DEFAULT_OPERATORS = GROUPS.pop(DEFAULT)


def add(operator: Operator) -> None:
    """One of another domain. It is no part of `all`, and its group is its domain's last word."""
    op, group = operator.name, operator.name.split(".")[-2].lower()
    if group in ("all", DEFAULT) or group in (
        x.lower() for y in _REGISTERED for x in (y.op, y.group)
    ):
        group = f"domain.{group}"
    REGISTRATIONS[op], OPERATORS[op] = Registration(op, "", group, _NO_POOL), operator
    GROUPS[group] = (*GROUPS.get(group, ()), op)


def pool_of(op: str) -> tuple[str, ...]:
    """The operators from which the graphs around this one are grown."""
    own = REGISTRATIONS[op].pool
    return tuple(each for each in COVERED if REGISTRATIONS[each].pool <= own)

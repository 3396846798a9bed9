"""Every operator that the reference knows, in one list.

An operator's rule is in its module of `reference.ops`, and its recipe in the module of the same
name in `strategies.ops`.
"""

from importlib import import_module
from typing import NamedTuple

from reference.kit.operator import Operator

# What a run selects without --op. This group never grows, or an upgrade would turn runs red.
DEFAULT = "default"
# These operators are judged only in some forms so far, and so cannot be selected.
_PARTIAL = ""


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
    *_of("math", 2, Add="elementwise", Exp="elementwise"),
    *_of("reduction", 2, Softmax="softmax"),
    *_of("normalization", 2, LayerNormalization="layer_normalization"),
    *_of("matrix", 2, MatMul="mat_mul"),
    *_of("window", 2, Conv="conv"),
    *_of(_PARTIAL, 3, MaxPool="pools", AveragePool="pools"),
    *_of(
        _PARTIAL, 3, Cast="conversion", QuantizeLinear="conversion", DequantizeLinear="conversion"
    ),
    *_of(_PARTIAL, 3, Identity="reshaping", Shape="reshaping", Size="reshaping"),
    *_of(_PARTIAL, 3, Reshape="reshaping", Flatten="reshaping", Squeeze="reshaping"),
    *_of(_PARTIAL, 3, Unsqueeze="reshaping", ConstantOfShape="reshaping"),
    *_of(_PARTIAL, 3, Sub="elementwise", Mul="elementwise", Neg="elementwise", Equal="elementwise"),
]


def _operator(registration: Registration) -> Operator:
    found = vars(import_module(f"reference.ops.{registration.module}")).values()
    return next(x for x in found if isinstance(x, Operator) and x.name == registration.op)


REGISTRATIONS = {each.op: each for each in _REGISTERED}
OPERATORS = {each.op: _operator(each) for each in _REGISTERED}
# Those that can be selected, which are what `--op all` means.
COVERED = tuple(each.op for each in _REGISTERED if each.group)
GROUPS = {
    group: tuple(each.op for each in _REGISTERED if each.group == group)
    for group in dict.fromkeys(REGISTRATIONS[op].group for op in COVERED)
}
DEFAULT_OPERATORS = GROUPS.pop(DEFAULT)


def pool_of(op: str) -> tuple[str, ...]:
    """The operators from which the graphs around this one are grown."""
    own = REGISTRATIONS[op].pool
    return tuple(each.op for each in REGISTRATIONS.values() if each.group and each.pool <= own)

"""MatMulNBits."""

from typing import Any

import numpy as np

from reference.rules import (
    Choice,
    Input,
    Invalid,
    Length,
    NotCovered,
    Number,
    Tensor,
    either,
    off_by,
    operator,
)

_BLOCKS = "ceil(K / block_size)"
_PACKED = f"ceil({_BLOCKS} * bits / 8)"
# By accuracy_level: how far A may be off, as a share of each element.
_ROUNDINGS = {2: 2.0**-11, 3: 2.0**-8}
_INT8 = 4


def _unpacked(packed: Any, bits: int) -> Any:
    """For each row, its numbers. The first is in the lowest bits of a byte."""
    shifts = np.arange(0, 8, bits, dtype=np.uint8)
    return ((packed[..., None] >> shifts) & (2**bits - 1)).reshape(len(packed), -1)


def _error_of(a: Any, block_of: Any, accuracy_level: int) -> Any:
    """In int8, each block of A has a scale that takes its largest magnitude to 127."""
    if accuracy_level != _INT8:
        return np.abs(a) * _ROUNDINGS.get(accuracy_level, 0)
    starts = np.flatnonzero(np.diff(block_of, prepend=-1))
    return np.maximum.reduceat(np.abs(a), starts, axis=-1)[..., block_of] / 127 * 0.501


@operator(
    "com.microsoft.MatMulNBits",
    inputs={
        "A": "[..., K]",
        "B": f"uint8[N, {_BLOCKS}, block_size * bits / 8]",
        "scales": Input(f"[N, {_BLOCKS}]", f"[N * {_BLOCKS}]"),
        "zero_points": Input(
            *(f"uint8[N, {_PACKED}]", f"uint8[N * {_PACKED}]"),
            *(f"[N, {_BLOCKS}]", f"[N * {_BLOCKS}]"),
            optional=True,
        ),
        "g_idx": NotCovered(),
        "bias": Input("[N]", optional=True),
    },
    outputs={"Y": "[..., N]"},
    attributes={
        "K": Length("K"),
        "N": Length("N"),
        "block_size": Number(32, 16, 64, 128, 256, required=True),
        "bits": Choice(4, 8, 2),
        "accuracy_level": Choice(0, 1, 2, 3, 4),
        "weight_prepacked": NotCovered(0),
    },
    types=("float32", "float16", "bfloat16"),
    independent=("N",),
)
def mat_mul_n_bits(
    A: Tensor,
    B: Any,
    scales: Tensor,
    zero_points: Any,
    bias: Tensor | None,
    K: int,
    N: int,
    block_size: int,
    bits: int,
    accuracy_level: int,
) -> Tensor:
    """Y is A times the transpose of (B - zero_points) * scales, plus the bias. Each block of K has
    its own scale and zero point, which is 2^(bits - 1) by default. accuracy_level lets A be rounded
    to 16 bits, or each block of it to int8."""
    if block_size < 16 or block_size.bit_count() > 1:
        raise Invalid("a block_size that is no power of 2 from 16 on")
    block_of = np.arange(K) // block_size
    zero: Any = 2 ** (bits - 1)
    if isinstance(zero_points, Tensor):
        zero = zero_points.reshape(N, -1)[:, block_of]
    elif zero_points is not None:
        zero = _unpacked(zero_points.reshape(N, -1), bits)[:, block_of].astype(int)
    numbers, scale = _unpacked(B, bits)[:, :K].astype(int), scales.reshape(N, -1)[:, block_of]
    # A kernel may fold the zero point into an offset, and add that after it has multiplied.
    weights = either(scale * (numbers - zero), scale * numbers - scale * zero)
    y = off_by(A, _error_of(A.values, block_of, accuracy_level)) @ weights.transpose()
    return y if bias is None else y + bias

"""The operators: one module and one .cu file each."""

from gpu_impl.ops import bitwise_xor, div, grid_sample, pad

OPERATORS = {
    "BitwiseXor": bitwise_xor.OPERATOR,
    "Div": div.OPERATOR,
    "GridSample": grid_sample.OPERATOR,
    "Pad": pad.OPERATOR,
}

"""The operators that cases are built for."""

from strategies.ops import bitwise_xor, pad
from strategies.ops.grid_sample import build as grid_sample

FAMILIES = {each.op: each for each in (pad.FAMILY, grid_sample.FAMILY, bitwise_xor.FAMILY)}

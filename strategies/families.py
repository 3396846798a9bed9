"""The operators that cases are built for."""

from strategies import bitwise_xor, grid_sample, pad

FAMILIES = {each.op: each for each in (pad.FAMILY, grid_sample.FAMILY, bitwise_xor.FAMILY)}

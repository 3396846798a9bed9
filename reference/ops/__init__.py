"""The operators that the reference knows."""

from reference.ops import bitwise_xor, gather_elements, pad, slice, top_k
from reference.ops.grid_sample import rule as grid_sample

# What a run selects without --op. This never grows, or an upgrade would turn users' runs red.
_DEFAULT = (pad.pad, grid_sample.grid_sample, bitwise_xor.bitwise_xor)
_FURTHER = (slice.slice_, gather_elements.gather_elements, top_k.top_k)

OPERATORS = {each.name: each for each in (*_DEFAULT, *_FURTHER)}
DEFAULT_OPERATORS = tuple(each.name for each in _DEFAULT)

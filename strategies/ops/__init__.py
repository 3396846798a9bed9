"""The operators that cases are drawn for."""

from strategies.ops import bitwise_xor, gather_elements, pad, slice, top_k
from strategies.ops.grid_sample import build as grid_sample
from strategies.recipe import Recipe

_MODULES = (pad, grid_sample, bitwise_xor, slice, gather_elements, top_k)
RECIPES: dict[str, Recipe] = {each.RECIPE.op: each.RECIPE for each in _MODULES}

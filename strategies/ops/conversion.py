"""Cast and Q/DQ. They are drawn only beside other nodes so far, and edited as usual."""

from strategies.recipe import Recipe

RECIPES = tuple(map(Recipe, ("Cast", "QuantizeLinear", "DequantizeLinear")))

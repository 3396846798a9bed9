"""Operators that read or change a shape. They are drawn only beside other nodes so far."""

from strategies.recipe import Recipe

_MEASURING = ("Shape", "Size")
_RESHAPING = ("Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "ConstantOfShape")
RECIPES = tuple(map(Recipe, (*_MEASURING, *_RESHAPING)))

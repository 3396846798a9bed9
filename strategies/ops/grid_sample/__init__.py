"""GridSample."""

from strategies.ops.grid_sample.build import RECIPES

__all__ = ["RECIPES"]

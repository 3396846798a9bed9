"""GridSample."""

from reference.ops.grid_sample.rule import grid_sample

__all__ = ["grid_sample"]

"""ScatterElements and ScatterND."""

from reference.ops.scatter.rule import scatter_elements, scatter_nd

__all__ = ["scatter_elements", "scatter_nd"]

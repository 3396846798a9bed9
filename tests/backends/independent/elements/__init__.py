"""Elementwise operators, reductions, conversions, and the operators on shapes."""

from . import (
    activations,
    arithmetic,
    casts,
    functions,
    lines,
    logic,
    power,
    quantization,
    reductions,
    shapes,
    sources,
)

OPS = {
    **arithmetic.OPS,
    **power.OPS,
    **functions.OPS,
    **logic.OPS,
    **activations.OPS,
    **reductions.OPS,
    **lines.OPS,
    **casts.OPS,
    **quantization.OPS,
    **shapes.OPS,
    **sources.OPS,
}

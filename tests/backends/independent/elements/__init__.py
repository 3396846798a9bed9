"""More operators."""

OPS = {}

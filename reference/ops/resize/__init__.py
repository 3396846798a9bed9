"""Resize."""

from reference.ops.resize.rule import resize

__all__ = ["resize"]

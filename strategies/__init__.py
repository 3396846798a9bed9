"""What to try: Hypothesis strategies for Pad, GridSample and BitwiseXor.

`cases` is the public face. Submodules are internal.
"""

from strategies.drawing import cases

__all__ = ["cases"]

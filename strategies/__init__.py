"""What to try: Hypothesis strategies for Pad, GridSample and BitwiseXor.

`cases` is the public face. Submodules are internal.
"""

from strategies.forms import cases

__all__ = ["cases"]

"""What to try: Hypothesis strategies for ONNX operators.

`cases` is the public face. Submodules are internal.
"""

from strategies.public import cases

__all__ = ["cases"]

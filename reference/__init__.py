"""What is right: Pad, GridSample and BitwiseXor in pure NumPy.

The names listed here are the public face. Submodules are internal.
"""

from reference.answer import Answer
from reference.case import Case, CaseError
from reference.model import from_model, to_model
from reference.operators import evaluate

__all__ = ["Answer", "Case", "CaseError", "evaluate", "from_model", "to_model"]

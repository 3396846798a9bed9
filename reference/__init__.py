"""What is right: ONNX operators in pure NumPy.

The names listed here are the public face. Submodules are internal.
"""

from reference import microsoft  # noqa: F401  (it declares its operators)
from reference.answer import Answer
from reference.case import Case, CaseError
from reference.graph.evaluation import evaluate
from reference.graph.model import to_model
from reference.graph.parsing import from_model

__all__ = ["Answer", "Case", "CaseError", "evaluate", "from_model", "to_model"]

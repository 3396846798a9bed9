"""A correct backend that shares no code with the reference, and works as kernels do.

It exists to expose false alarms. So wherever the semantics leave a choice, it takes a reading that
is allowed but not the obvious one; each function's docstring says which.
"""

from .graph import OPS, run
from .indexing import gather_elements
from .movement import slice_
from .order import top_k
from .padding import pad
from .sampling import grid_sample

__all__ = ["OPS", "gather_elements", "grid_sample", "pad", "run", "slice_", "top_k"]

"""BitwiseXor. The sign makes no difference, so there is one kernel for each width."""

from gpu_impl.elementwise import Elementwise, as_operator
from gpu_impl.validation import INTEGERS, since

BITWISE_XOR = Elementwise(
    name="BitwiseXor",
    source="bitwise_xor.cu",
    opsets=range(18, 26),
    types=since(18, INTEGERS),
    element=lambda dtype: f"u{8 * dtype.itemsize}",
)
OPERATOR = as_operator(BITWISE_XOR)

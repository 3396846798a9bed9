"""Integer Div. It is here for the graph `state ^ (state / 2048)`, and is not public."""

from gpu_impl.elementwise import Elementwise, as_operator
from gpu_impl.validation import INTEGERS, since

DIV = Elementwise(
    name="Div",
    source="div.cu",
    opsets=range(14, 26),
    types=since(14, INTEGERS),
    element=lambda dtype: f"{dtype.kind}{8 * dtype.itemsize}",
)
OPERATOR = as_operator(DIV)

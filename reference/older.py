"""How opsets 11-17 spell a node, where that differs from later ones.

A Case always has the later spelling, so that one rule and one recipe serve every version.
`reference.graph.spelling` translates to and from a model.
"""

_REDUCES = ("Min", "Max", "Mean", "Prod", "L1", "L2", "SumSquare", "LogSum", "LogSumExp")
# The attribute that became an operator's second input, and the opset in which it did.
_BECAME_INPUTS = {
    **{f"Reduce{each}": ("axes", 18) for each in _REDUCES},
    **dict.fromkeys(("ReduceSum", "Squeeze", "Unsqueeze"), ("axes", 13)),
    "Split": ("split", 13),
}
# The attribute that the number of outputs once stood for.
_COUNTS = {"Split": ("num_outputs", 18)}
# The inputs for which an empty tensor once had to stand, if they were not wanted.
_ONCE_REQUIRED = {"Resize": ((1, 2), 13)}


def attribute_for_input(op: str, opset: int) -> str:
    """The name of the attribute that this opset has in place of the second input, or ""."""
    name, since = _BECAME_INPUTS.get(op, ("", 0))
    return name if opset < since else ""


def implied_count(op: str, opset: int) -> str:
    name, since = _COUNTS.get(op, ("", 0))
    return name if opset < since else ""


def empty_if_omitted(op: str, opset: int) -> tuple[int, ...]:
    places, since = _ONCE_REQUIRED.get(op, ((), 0))
    return places if opset < since else ()

from harness.conformance.session import Parity
from reference.cells import Cell


def test_conformance(parity: Parity, cell: Cell) -> None:
    """The fixed cases of one operator, opset, type and mode."""
    parity.check(cell)


def test_fuzz(parity: Parity, turn: int) -> None:
    """One turn of a Hypothesis search over all selected cells."""
    parity.fuzz(turn)

from harness.conformance.session import Parity
from reference.cells import Cell


def test_conformance(parity: Parity, cell: Cell) -> None:
    """The fixed cases of one operator, opset, type and mode."""
    parity.check(cell)


def test_fuzz(parity: Parity, part: int) -> None:
    """One part of a Hypothesis search over all selected cells."""
    parity.fuzz(part)


def test_huge(parity: Parity, huge_op: str) -> None:
    """One operator's cases past 2^31 and 2^32 elements."""
    parity.check_huge(huge_op)

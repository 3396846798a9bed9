"""The matrix of operator, opset, type and mode."""

from functools import cache
from typing import NamedTuple

from reference.case import OPSETS, Case
from reference.operators import OPERATORS, mode_of
from reference.schema import exists, schema


class Cell(NamedTuple):
    """`mode` is "" for an operator that has none."""

    op: str
    opset: int
    type: str
    mode: str

    def __str__(self) -> str:
        return f"{self.op}-opset{self.opset}-{self.type}-{self.mode}".removesuffix("-")

    @classmethod
    def parse(cls, text: str) -> "Cell":
        op, opset, type_, *mode = text.split("-", 3)
        return cls(op, int(opset.removeprefix("opset")), type_, "".join(mode))


def cell_of(case: Case) -> Cell:
    return Cell(case.op, case.opset, case.type, mode_of(case))


@cache
def cells(op: str) -> tuple[Cell, ...]:
    return tuple(
        Cell(op, opset, type_, mode)
        for opset in OPSETS
        if exists(op, opset)
        for type_ in schema(op, opset).inputs[0].types
        for mode in OPERATORS[op].modes(opset) or [""]
    )

"""Trilu."""

from typing import Any, NamedTuple

import numpy as np

from reference.answer import SILENCE, Answer, Rule
from reference.dtypes import Array, zeros
from reference.kit import Node, operator
from reference.roles import Data, Option, Sheet, Single, Table

TRIANGLE = Rule(
    "defined",
    "a triangle",
    "An element is kept, bit for bit, if its column minus its row is at least k (upper) or at most "
    "k (lower). All others are zero, however far outside the matrix k is.",
)
NO_MATRIX = Rule("invalid", "a rank below 2", "The input is a matrix, or a batch of them.")
NO_ZERO = Rule(
    "unspecified",
    "strings",
    "The text names no zero for strings, so the case may be refused. A result must use the empty "
    "string.",
    SILENCE,
)


class Side(NamedTuple):
    """One axis. `k` counts only on the last."""

    length: int
    k: int = 0


class Diagonal(Single):
    def read(self, sheet: Sheet, name: str, index: int, array: Array) -> Rule | None:
        if sheet.rows and array.size == 1:
            sheet.rows[-1]["k"] = array.item()
        return super().read(sheet, name, index, array)

    def entries(self, table: Table[Any]) -> list[int]:
        return [table.rows[-1].k if table.rows else 0]


@operator("Trilu", Side, input=Data(), k=Diagonal("diagonal"), upper=Option((1, 0)))
def trilu(node: Node[Side]) -> Answer:
    if len(node.rows) < 2:
        return Answer(NO_MATRIX)
    (height, _), (width, k) = node.rows[-2:]
    offsets = np.arange(width) - np.arange(height)[:, None]
    is_kept = offsets >= k if node.attribute("upper") else offsets <= k
    output = np.where(is_kept, node.data, zeros((), node.data.dtype))
    return Answer(NO_ZERO if output.dtype.kind == "O" else TRIANGLE, (output,))

"""Trilu."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from reference.answer import OWN_CHOICE, Answer, Rule
from reference.dtypes import Array, zeros
from reference.kit.lazy import Formula, Lazy
from reference.kit.operator import Flow, Node, operator
from reference.kit.roles import Data, Option, Sheet, Single, Table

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
    OWN_CHOICE,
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


def _is_kept(node: Node[Side], row: Array, column: Array) -> Array:
    k = node.rows[-1].k
    return column - row >= k if node.attribute("upper") else column - row <= k


def _pointwise(node: Node[Side], inputs: Mapping[int, Formula]) -> list[Lazy]:
    data, zero = inputs[0], zeros((), node.data.dtype)
    return [Lazy(data.shape, lambda at: np.where(_is_kept(node, *at[-2:]), data.at(at), zero))]


@operator(
    "Trilu",
    Side,
    flow=Flow.MOVES,
    pointwise=_pointwise,
    input=Data(),
    k=Diagonal("diagonal"),
    upper=Option((1, 0)),
)
def trilu(node: Node[Side]) -> Answer:
    if len(node.rows) < 2:
        return Answer(NO_MATRIX)
    height, width = node.data.shape[-2:]
    is_kept = _is_kept(node, np.arange(height)[:, None], np.arange(width))
    output = np.where(is_kept, node.data, zeros((), node.data.dtype))
    return Answer(NO_ZERO if output.dtype.kind == "O" else TRIANGLE, (output,))

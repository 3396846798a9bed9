"""DepthToSpace and SpaceToDepth."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from reference.answer import Answer, Rule
from reference.case import MAX_ELEMENTS, Case, check_limits
from reference.kit.lazy import Formula, Index, Lazy, moved
from reference.kit.operator import Flow, Node, operator
from reference.kit.roles import Data, Derived, Mode, Table

TO_SPACE = Rule(
    "defined",
    "depth moved to space",
    "The channels are split as (block row, block column, channel) in DCR mode, and as (channel, "
    "block row, block column) in CRD mode. Elements are copied bit for bit.",
)
TO_DEPTH = Rule(
    "defined",
    "space moved to depth",
    "The output's channels run over (block row, block column, channel). Elements are copied bit "
    "for bit.",
)
BAD_BLOCKS = Rule(
    "invalid",
    "blocks that do not fit",
    "The input is [N, C, H, W], blocksize is positive, and what is cut into blocks is a whole "
    "number of them.",
)


class Blocks(NamedTuple):
    """One of N, C, H and W, in whole blocks. `size` counts only on the first."""

    length: int
    size: int = 1


def block_size(table: Table[Blocks]) -> int:
    return table.rows[0].size if table.rows else 1


@dataclass(frozen=True)
class Image(Data):
    """Each axis is longer than its row by the block size to one of `powers`."""

    powers: tuple[int, ...] = field(kw_only=True)

    def shape(self, table: Table[Any], index: int) -> list[int]:
        size, powers = max(block_size(table), 1), iter(self.powers)
        return [length * size ** next(powers, 0) for length in super().shape(table, index)]


def _layout(image: Image, case: Case) -> Table[Blocks] | Rule:
    shape, size = case.tensor(0).shape, case.attributes["blocksize"]
    if len(shape) != 4 or not 1 <= size <= MAX_ELEMENTS:
        return BAD_BLOCKS
    counts = [divmod(n, size**power) for n, power in zip(shape, image.powers, strict=True)]
    if any(rest for _, rest in counts):
        return BAD_BLOCKS
    first, *others = (count for count, _ in counts)
    return Table((Blocks(first, size), *map(Blocks, others)), ())


def _lengths(node: Node[Blocks]) -> list[int]:
    lengths, size = [row.length for row in node.rows], block_size(node)
    check_limits([*lengths, size, size], "the output")
    return [*lengths, size]


_DEEP, _WIDE = Image(powers=(0, 2, 0, 0)), Image(powers=(0, 0, 1, 1))


def _pointwise_to_space(node: Node[Blocks], inputs: Mapping[int, Formula]) -> list[Lazy]:
    size, channels = block_size(node), node.rows[1].length

    def source(index: Index) -> Index:
        n, c, h, w = index
        block = h % size * size + w % size
        depth = block * channels + c if node.attribute("mode") == "DCR" else c * size**2 + block
        return [n, depth, h // size, w // size]

    return moved(inputs[0], _WIDE.shape(node, 0), source)


def _pointwise_to_depth(node: Node[Blocks], inputs: Mapping[int, Formula]) -> list[Lazy]:
    size, channels = block_size(node), node.rows[1].length

    def source(index: Index) -> Index:
        n, depth, h, w = index
        block, c = divmod(depth, channels)
        return [n, c, h * size + block // size, w * size + block % size]

    return moved(inputs[0], _DEEP.shape(node, 0), source)


@operator(
    "DepthToSpace",
    Blocks,
    flow=Flow.MOVES,
    layout=partial(_layout, _DEEP),
    pointwise=_pointwise_to_space,
    input=_DEEP,
    blocksize=Derived(block_size),
    mode=Mode(lambda opset: {"dcr": "DCR", "crd": "CRD"}),
)
def depth_to_space(node: Node[Blocks]) -> Answer:
    n, c, h, w, size = _lengths(node)
    if node.attribute("mode") == "DCR":
        moved = node.data.reshape(n, size, size, c, h, w).transpose(0, 3, 4, 1, 5, 2)
    else:
        moved = node.data.reshape(n, c, size, size, h, w).transpose(0, 1, 4, 2, 5, 3)
    return Answer(TO_SPACE, (moved.copy().reshape(n, c, h * size, w * size),))


@operator(
    "SpaceToDepth",
    Blocks,
    flow=Flow.MOVES,
    layout=partial(_layout, _WIDE),
    pointwise=_pointwise_to_depth,
    input=_WIDE,
    blocksize=Derived(block_size),
)
def space_to_depth(node: Node[Blocks]) -> Answer:
    n, c, h, w, size = _lengths(node)
    moved = node.data.reshape(n, c, h, size, w, size).transpose(0, 3, 5, 1, 2, 4)
    return Answer(TO_DEPTH, (moved.copy().reshape(n, c * size * size, h, w),))

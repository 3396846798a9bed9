"""Shapes for a node whose operator has named dimensions, such as MatMul or Conv."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from harness.run.audit.guessing import SHORTENED, Guess
from reference.case import Case
from reference.kit.dimensions import Dimensions, Shaped
from reference.kit.operator import Node
from reference.registry import OPERATORS
from strategies.generic import contents

# A window must still fit into an image that is shortened.
_SHORTEST_IMAGE = 32


def blanks(guess: Guess) -> Iterator[Case]:
    """The node with blank data. A free axis may have to be as long as another input's."""
    given = [index for index, each in enumerate(guess.node.operands) if each is not None]
    ranks = [len(each.shape) for each in guess.node.operands if each and each.shape]
    shapes = [guess.shape(index, max(ranks, default=2)) for index in given]
    known = {length for shape in shapes for length in shape if length}
    groups = guess.node.attributes.get("group", 1)
    options = dict.fromkeys([guess.length, *sorted(known | {n * groups for n in known})])
    free = sum(length is None for shape in shapes for length in shape)
    fillings = product(options, repeat=free) if free <= 4 else ([n] * free for n in options)
    first = None
    for lengths in map(iter, fillings):
        whole = ([next(lengths) if n is None else n for n in shape] for shape in shapes)
        case = guess.case({i: guess.blank(i, shape) for i, shape in zip(given, whole, strict=True)})
        first = first or case
        if node := contents.node_of(case):
            yield _shortened(guess, node)
            return
    yield from filter(None, [first])


def _shortened(guess: Guess, node: Node[None]) -> Case:
    """The longest dimensions are halved. Those that attributes depend on stay as they are."""
    found, roles = node.dimensions, OPERATORS[node.case.op].inputs(node.case, Shaped)
    while sum(math.prod(role.shape(found, index)) for index, role, _ in roles) > guess.most // 8:
        if (shorter := _with_longest_halved(found)) == found:
            break
        found = shorter
        guess.notes.append(SHORTENED)
    return node.operator.write_dimensions(
        node.case, found, lambda i, _, shape: guess.blank(i, shape)
    )


def _with_longest_halved(found: Dimensions) -> Dimensions:
    lengths = {name: length for name, length in found.lengths.items() if name != "groups"}
    image = [length for length in found.lists.get("image", ()) if length > _SHORTEST_IMAGE]
    longest = max(
        [*lengths.values(), *image, *(n for each in found.batches.values() for n in each)]
    )

    def halved(length: int) -> int:
        return (length + 1) // 2 if length == longest else length

    lists = {"image": tuple(map(halved, found.lists["image"]))} if longest in image else {}
    return replace(
        found,
        lengths={**found.lengths, **{name: halved(length) for name, length in lengths.items()}},
        lists={**found.lists, **lists},
        batches={index: tuple(map(halved, each)) for index, each in found.batches.items()},
    )

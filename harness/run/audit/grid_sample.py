"""Shapes for a GridSample node, where the model leaves them open or has them too large."""

from collections.abc import Iterator

from harness.run.audit.guessing import Guess
from reference.case import Case


def blanks(guess: Guess) -> Iterator[Case]:
    ranks = [len(s) for index in (0, 1) if (s := guess.operand(index).shape) is not None]
    x, grid = (guess.shape(index, (*ranks, 4)[0]) for index in (0, 1))
    if len(x) > 2 and len(grid) > 2:
        x[0], grid[0] = (grid[0] if x[0] is None else x[0]), (x[0] if grid[0] is None else grid[0])
        grid[-1] = len(x) - 2 if grid[-1] is None else grid[-1]
    image, points = ([guess.length if n is None else n for n in each] for each in (x, grid))
    if len(x) > 2 and len(grid) > 2 and image[0] == points[0]:
        output = guess.fit(image[:2] + points[1:-1], guess.most // 2 ** len(x))
        image = guess.fit(output[:2] + image[2:], guess.most, keep=(0, 1))
        points = [output[0], *output[2:], points[-1]]
    yield guess.case({0: guess.blank(0, image), 1: guess.blank(1, points)})

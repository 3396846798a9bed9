"""Types and shapes for a node's inputs, where the model leaves them open or has them too large."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from harness.run.audit.nodes import Node, Operand
from harness.verdict.examiner import usual_cell
from reference.case import Case, CaseError, check_limits
from reference.dtypes import Array, DType, dtype_of, type_name
from reference.operators import input_names
from reference.ops import pad
from strategies import shapes
from strategies.values import placeholder

_MOST_ELEMENTS = 2**20
# How far out a generated grid goes.
REACH = 8

Shape = list[int | None]


@dataclass(frozen=True)
class Trial:
    """One choice for all that is unknown. `notes` collects the assumptions."""

    node: Node
    length: int
    rng: np.random.Generator
    notes: list[str]

    def operand(self, index: int) -> Operand | None:
        return self.node.operands[index] if index < len(self.node.operands) else None

    def required(self, index: int) -> Operand:
        if (operand := self.operand(index)) is None:
            raise CaseError(f"it lacks its input {index}")
        return operand

    def name(self, index: int) -> str:
        return input_names(Case(self.node.op, self.node.opset, (None,) * (index + 1)))[index]

    def dtype(self, index: int, like: Operand | None = None) -> DType:
        for operand in (self.required(index), like):
            if operand and operand.dtype is not None:
                return operand.dtype
        usual = dtype_of(usual_cell(self.node.op).type)
        self.notes.append(f"{self.name(index)} has no known type; took {type_name(usual)}")
        return usual

    def shape(self, index: int, rank: int) -> Shape:
        known = self.required(index).shape
        if known is None:
            self.notes.append(f"{self.name(index)} has no known shape; took rank {rank}")
        elif free := [str(axis) for axis, length in enumerate(known) if length is None]:
            self.notes.append(
                f"{self.name(index)} has symbolic axis {', '.join(free)}; tried several lengths"
            )
        return [None] * rank if known is None else list(known)

    def settle(self, shape: Shape) -> list[int]:
        return [self.length if each is None else each for each in shape]

    def fit(
        self, lengths: list[int], keep: tuple[int, ...] = (), most: int = _MOST_ELEMENTS
    ) -> list[int]:
        if (fitted := shapes.fit(lengths, most, keep)) != lengths:
            self.notes.append("its tensors are large; tested with the longest axes shortened")
        return fitted


def _broadcasting(trial: Trial) -> list[Array | None]:
    operands = [trial.required(0), trial.required(1)]
    rank = max((len(each.shape) for each in operands if each.shape is not None), default=2)
    known = [trial.shape(index, rank) for index in (0, 1)]
    aligned = [[1] * (rank - len(each)) + each for each in known]
    output = [
        next((n for n in pair if n not in (1, None)), 1 if pair == (1, 1) else trial.length)
        for pair in zip(*aligned, strict=True)
    ]
    full = trial.settle(output)
    fitted = trial.fit(full)
    tensors: list[Array | None] = []
    for index, shape in enumerate(known):
        pairs = zip(shape, full[rank - len(shape) :], fitted[rank - len(shape) :], strict=True)
        lengths = [short if n in (None, whole) else n or 0 for n, whole, short in pairs]
        tensors.append(placeholder(trial.dtype(index, operands[1 - index]), lengths))
    return tensors


def _grid_sample(trial: Trial) -> list[Array | None]:
    ranks = [len(s) for index in (0, 1) if (s := trial.required(index).shape) is not None]
    x, grid = (trial.shape(index, (*ranks, 4)[0]) for index in (0, 1))
    if len(x) > 2 and len(grid) > 2:
        x[0], grid[0] = (grid[0] if x[0] is None else x[0]), (x[0] if grid[0] is None else grid[0])
        grid[-1] = len(x) - 2 if grid[-1] is None else grid[-1]
    image, points = trial.settle(x), trial.settle(grid)
    if len(x) > 2 and len(grid) > 2 and image[0] == points[0]:
        output = trial.fit(image[:2] + points[1:-1], most=_MOST_ELEMENTS // 2 ** len(x))
        image = trial.fit(output[:2] + image[2:], keep=(0, 1))
        points = [output[0], *output[2:], points[-1]]
    if trial.required(1).value is None:
        trial.notes.append(f"the grid is not constant; tried finite coordinates up to ±{REACH}")
    return [placeholder(trial.dtype(0), image), placeholder(trial.dtype(1), points)]


def _pad(trial: Trial) -> list[Array | None]:
    pads = trial.required(pad.PADS)
    constant, axes = trial.operand(pad.CONSTANT), trial.operand(pad.AXES)
    count = pads.shape[0] // 2 if pads.shape and pads.shape[0] is not None else None
    named = None if axes is None else axes.value
    least_rank = 4 if named is None else max([4, *(max(a + 1, -a) for a in named.ravel().tolist())])
    shape = trial.shape(pad.DATA, count if axes is None and count else least_rank)
    if axes is not None and named is None:
        count = count or (axes.shape[0] if axes.shape else None) or 1
        named = np.arange(len(shape))[-count:].astype(
            np.int64 if axes.dtype is None else axes.dtype
        )
        trial.notes.append("axes is computed at run time; took the last axes")
    amounts = pads.value
    if amounts is None:
        trial.notes.append("pads is computed at run time; tried pads of 0 to 3 that fit their axes")
        places = range(len(shape)) if named is None else named.ravel().tolist()
        lengths = [shape[at] if -len(shape) <= at < len(shape) else 1 for at in places]
        room = [2 if n is None else max(min(n - 1, 3), 0) for n in lengths]
        # Only the last three axes are padded, or the output would be huge.
        room = [0 if at < len(room) - 3 else n for at, n in enumerate(room)]
        amounts = trial.rng.integers(0, np.array(room * 2, np.int64) + 1)
    dtype = trial.dtype(pad.DATA, constant)
    fill = None
    if constant is not None:
        fill_shape = [length or 1 for length in constant.shape or ()]
        fill = placeholder(trial.dtype(pad.CONSTANT, Operand(dtype)), fill_shape)
    inputs = [placeholder(dtype, [0]), amounts, fill, named]
    inputs[0] = placeholder(dtype, _pad_lengths(trial, shape, Case("Pad", 19, tuple(inputs))))
    return inputs


def _pad_lengths(trial: Trial, shape: Shape, case: Case) -> list[int]:
    """A free or shortened axis stays long enough for its pads."""
    found = pad.extents(case, [2**40] * len(shape))
    least = [1] * len(shape)
    if isinstance(found, list):
        is_repeating = trial.node.attributes.get("mode") in ("reflect", "wrap")
        least = [each.length - each.kept + each.growth * is_repeating + 1 for each in found]
    full = [max(trial.length, low) if n is None else n for n, low in zip(shape, least, strict=True)]
    lengths = [
        max(n, min(low, whole)) for n, low, whole in zip(trial.fit(full), least, full, strict=True)
    ]
    check_limits(lengths, "its input")
    return lengths


_OPERANDS: Mapping[str, Callable[[Trial], list[Array | None]]] = {
    "Pad": _pad,
    "GridSample": _grid_sample,
}


def skeleton(trial: Trial) -> list[Array | None]:
    """The node's inputs. Those that hold data have only their shape and type."""
    return _OPERANDS.get(trial.node.op, _broadcasting)(trial)

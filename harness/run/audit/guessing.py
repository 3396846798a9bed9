"""What has to be assumed of a node, and the notes that say so."""

from collections.abc import Mapping
from dataclasses import dataclass

from harness.run.audit.nodes import Node, Operand
from reference.case import MAX_RANK, Case, CaseError, nominal_size
from reference.cells import usual_cell
from reference.dtypes import Array, DType, dtype_of, hollow
from reference.graph.structure import optional_outputs
from reference.schema import input_name, schema
from strategies import shapes
from strategies.choices import Choices

MOST_ELEMENTS = 2**20
SHORTENED = "its tensors are large; tested with all axes shortened, and then all but one"


@dataclass(frozen=True)
class Guess:
    """One choice for all that is unknown: a free axis has `length`, if that fits.

    `notes` collects the assumptions. Tensors of more than `most` elements are shortened, except for
    the axis `whole`.
    """

    node: Node
    length: int
    choices: Choices
    notes: list[str]
    whole: int = -1
    most: int = MOST_ELEMENTS

    def operand(self, index: int) -> Operand:
        if index >= len(self.node.operands) or (operand := self.node.operands[index]) is None:
            raise CaseError(f"it lacks its input {index}")
        return operand

    def note(self, index: int, text: str) -> None:
        self.notes.append(f"{input_name(self.node.op, index)} {text}")

    def dtype(self, index: int) -> DType:
        """An input's type, or that of another which must share it."""
        found, own = schema(self.node.op), schema(self.node.op).input(index)
        if own is None:
            raise CaseError(f"it has an input {index}, which the schema lacks")
        for at, operand in [(index, self.operand(index)), *enumerate(self.node.operands)]:
            is_same = (other := found.input(at)) and other.type_parameter == own.type_parameter
            if is_same and operand and operand.dtype is not None:
                return operand.dtype
        usual = usual_cell(self.node.op).type
        name = usual if usual in own.types else own.types[-1]
        self.note(index, f"has no known type; took {name}")
        return dtype_of(name)

    def shape(self, index: int, rank: int) -> list[int | None]:
        known = self.operand(index).shape
        if known is None:
            self.note(index, "has no known shape; guessed its rank and lengths")
        elif free := [str(axis) for axis, length in enumerate(known) if length is None]:
            self.note(index, f"has symbolic axis {', '.join(free)}; tried several lengths")
        return [None] * rank if known is None else list(known)

    def fit(self, lengths: list[int], most: int, keep: tuple[int, ...] = ()) -> list[int]:
        if (fitted := shapes.fit(lengths, most, (*keep, self.whole))) != lengths:
            self.notes.append(SHORTENED)
        return fitted

    def blank(self, index: int, shape: list[int]) -> Array:
        """NumPy cannot even describe a much larger tensor."""
        if len(shape) > MAX_RANK:
            raise CaseError(f"its rank is past the limit of {MAX_RANK}")
        if nominal_size(shape) > 2**56:
            raise CaseError(f"its input has the shape {shape}, past the limit of 2^56 elements")
        return hollow(self.dtype(index), shape)

    def case(self, inputs: Mapping[int, Array]) -> Case:
        node = self.node
        is_symbolic = any(each and each.is_symbolic for each in node.operands)
        optional = optional_outputs(node.op, node.outputs)
        empty = Case(node.op, node.opset, (), node.attributes, (), is_symbolic, optional)
        return empty.with_inputs(inputs)

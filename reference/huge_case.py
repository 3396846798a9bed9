"""A case that is too large for the reference, and is judged at some places of its outputs."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from reference.answer import Answer, Rule
from reference.case import Case, CaseError
from reference.dtypes import Array, hollow
from reference.graph.model import StoredModel, feeds_of, model_of
from reference.graph.parsing import from_model
from reference.kit.lazy import Formula, Lazy
from reference.registry import OPERATORS
from reference.schema import input_name, violation
from reference.traits import Traits, Weight

ANY_SIZE = Rule(
    "defined",
    "a huge tensor",
    "A length has 64 bits, and no operator's result depends on how large its tensors are.",
)
# What can grow, as traits name it.
MEASURES = INPUT, OUTPUT, AXIS = "an input", "an output", "an axis"
# No machine holds more, and below this no index overflows in our own arithmetic.
MOST_POWER = 40
_AT_EACH_END, _BESIDE_A_POWER, _RANDOM, _RANDOM_PAST_A_POWER = 256, 32, 4096, 1024

# For each output, the flat places at which it is judged.
Places = tuple[Array, ...]


def size_trait(measure: str, power: int) -> str:
    return f"{measure} past 2^{power} elements"


SIZE_TRAITS = frozenset(size_trait(each, n) for each in MEASURES for n in range(MOST_POWER + 1))


def power_below(count: int) -> int:
    """The exponent of the greatest power of two that `count` is past. -1 if there is none."""
    return (count - 1).bit_length() - 1 if count else -1


@dataclass(frozen=True, eq=False)
class HugeCase:
    """A lone, defined node. An input that has a pattern is a Formula, and is hollow in `blank`.

    A copy of a hollow tensor would take gigabytes, so nothing may read its elements.
    """

    blank: Case
    patterns: Mapping[int, Array]

    @classmethod
    def of(cls, blank: Case, patterns: Mapping[int, Array]) -> "HugeCase":
        """An input that is no longer than its pattern becomes an ordinary tensor."""
        formulas = {at: Formula(blank.tensor(at).shape, each) for at, each in patterns.items()}
        long = {at: each for at, each in patterns.items() if each.size < blank.tensor(at).size}
        short = {
            at: each.whole() if each.pattern.size else blank.tensor(at)
            for at, each in formulas.items()
            if at not in long
        }
        return cls(replace(blank.with_inputs(short), symbolic=False), long)

    @cached_property
    def inputs(self) -> dict[int, Formula]:
        return {
            at: Formula(array.shape, self.patterns[at] if at in self.patterns else array.ravel())
            for at, array in self.blank.given()
        }

    @cached_property
    def outputs(self) -> Sequence[Lazy]:
        """Raises CaseError if they cannot be computed at single places."""
        operator = OPERATORS[self.blank.op]
        if operator.pointwise is None or self.blank.is_graph:
            raise CaseError(f"{operator.name} is not covered on huge tensors")
        if isinstance(node := violation(self.blank) or operator.read(self.blank), Rule):
            raise CaseError(f"the case has {node.name}")
        for each in self.inputs.values():
            _check_size(each.shape if each.pattern.size else [0])
        outputs = operator.pointwise(node, self.inputs)
        for output in outputs:
            _check_size(output.shape or [0])
        return outputs

    @cached_property
    def hollow_outputs(self) -> tuple[Array, ...]:
        dtype = self.blank.tensor(OPERATORS[self.blank.op].typed_by).dtype
        return tuple(hollow(dtype, each.shape) for each in self.outputs)

    @cached_property
    def sizes(self) -> dict[str, int]:
        """For each of MEASURES, the largest."""
        inputs, outputs = [array for _, array in self.blank.given()], self.hollow_outputs
        return {
            INPUT: max(each.size for each in inputs),
            OUTPUT: max(each.size for each in outputs),
            AXIS: max(length for each in (*inputs, *outputs) for length in each.shape),
        }

    @property
    def traits(self) -> Traits:
        return {
            size_trait(measure, power): Weight.STRUCTURAL
            for measure, count in self.sizes.items()
            for power in range(power_below(count) + 1)
        }

    @property
    def bytes_needed(self) -> int:
        inputs = [array for _, array in self.blank.given()]
        return sum(each.nbytes for each in (*inputs, *self.hollow_outputs))

    @cached_property
    def stored(self) -> StoredModel:
        """The model declares each input's real shape, and each feed is only a pattern."""
        patterns = self.blank.with_inputs({at: each.pattern for at, each in self.inputs.items()})
        return StoredModel(model_of(self.blank, self.hollow_outputs), feeds_of(patterns))

    def whole(self) -> Case:
        """For one that is small after all."""
        return self.blank.with_inputs({at: self.inputs[at].whole() for at in self.patterns})

    def places(self) -> Places:
        return tuple(_places(math.prod(each.shape)) for each in self.outputs)

    def answer(self, places: Places) -> Answer:
        """Each of its outputs has only the elements at these places."""
        pairs = zip(self.outputs, places, strict=True)
        asked = [(each, np.unravel_index(flat, each.shape)) for each, flat in pairs]
        first, index = asked[0]
        values = tuple(each.at(at) for each, at in asked)
        return Answer(ANY_SIZE, values, tolerance=first.tolerance(index))


def fed_shapes(stored: StoredModel) -> dict[str, tuple[int, ...]]:
    return {
        each.name: tuple(dim.dim_value for dim in each.type.tensor_type.shape.dim)
        for each in stored.model.graph.input
    }


def from_stored(stored: StoredModel) -> HugeCase:
    feeds = {}
    for name, shape in fed_shapes(stored).items():
        pattern = stored.feeds[name]
        is_whole = pattern.size == math.prod(shape)
        feeds[name] = pattern.reshape(shape) if is_whole else hollow(pattern.dtype, shape)
    blank = from_model(stored.model, feeds)
    names = {at: input_name(blank.op, at) for at, _ in blank.given() if blank.source(at) == "feed"}
    return HugeCase.of(blank, {at: stored.feeds[name].ravel() for at, name in names.items()})


def _check_size(shape: Sequence[int]) -> None:
    if 0 in shape:
        raise CaseError("a huge case has no empty tensor, and no scalar output")
    if math.prod(shape) > 2**MOST_POWER:
        raise CaseError(f"a tensor is past the limit of 2^{MOST_POWER} elements")


def _places(size: int) -> Array:
    """The ends, the places around each power of two, and a random sample."""
    rng, last = np.random.default_rng(size), max(power_below(size), 0)
    around = np.arange(-_BESIDE_A_POWER, _BESIDE_A_POWER)
    chosen = np.concatenate(
        [
            np.arange(_AT_EACH_END),
            np.arange(size - _AT_EACH_END, size),
            *(2**power + around for power in range(last + 1)),
            rng.integers(size, size=_RANDOM),
            rng.integers(min(2**last, size - 1), size, _RANDOM_PAST_A_POWER),
        ]
    )
    return np.unique(chosen[(chosen >= 0) & (chosen < size)])

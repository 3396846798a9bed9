"""What the reference says of a case."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Literal

from reference.dtypes import Array

Kind = Literal["defined", "invalid", "unspecified"]
Outputs = tuple[Array, ...]

TEXT = "the operator's text"
SCHEMA = "the operator's schema"
OFFICIAL_TESTS = "ONNX's official node tests"
AGREEMENT = "the agreement of the main runtimes"
SILENCE = "the silence of the operator's text"
OWN_CHOICE = "our own choice, since the operator's text is silent"


@dataclass(frozen=True)
class Rule:
    """`name` is a noun phrase for the cases that it governs. `basis` is what it rests on."""

    kind: Kind
    name: str
    text: str
    basis: str = TEXT


class Tolerance(ABC):
    """What another runtime may return where the text allows more results than can be listed."""

    @abstractmethod
    def accepts(self, actual: Outputs) -> Outputs:
        """For outputs of the right shapes and types, a mask of the allowed elements of each."""

    @property
    def is_only_flushing(self) -> bool:
        """Whether there would be one right result if no subnormal could count as zero."""
        return False

    def deviation(self, actual: Outputs) -> str | None:
        """The well-known mistake that accounts for every rejected element, if there is one."""
        return None

    def interval(self, output: int) -> tuple[Array, Array] | None:
        """Inclusive float64 limits, shaped like the output's `components`. NaN is no limit."""
        return None

    def choices(self, output: int, flat_index: int) -> Array | None:
        """Where there is no interval: the values allowed for one element, or None for any."""
        return None


@dataclass(frozen=True, eq=False)
class Answer:
    """`outputs` is empty where the reference refuses. `readings` are other allowed outputs."""

    rule: Rule
    outputs: Outputs = ()
    readings: tuple[Outputs, ...] = ()
    tolerance: Tolerance | None = None

    @property
    def kind(self) -> Kind:
        return self.rule.kind

    @property
    def reason(self) -> str:
        return self.rule.text

    @property
    def output(self) -> Array | None:
        """The first output, which for most operators is the only one."""
        return self.outputs[0] if self.outputs else None

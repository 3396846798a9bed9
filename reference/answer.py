"""What the reference says of a case, and what an operator's module must provide."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal, Protocol

from reference.case import Case
from reference.dtypes import Array

Kind = Literal["defined", "invalid", "unspecified"]

TEXT = "the operator's text"
SCHEMA = "the operator's schema"
OFFICIAL_TESTS = "ONNX's official node tests"
AGREEMENT = "the agreement of the main runtimes"
SILENCE = "the silence of the operator's text"


@dataclass(frozen=True)
class Rule:
    """`name` is a noun phrase for the cases that it governs. `basis` is what it rests on."""

    kind: Kind
    name: str
    text: str
    basis: str = TEXT


class Leeway(Protocol):
    """What another runtime may return where the text fixes no order of arithmetic."""

    def accepts(self, actual: Array) -> Array:
        """For each element of an output of the right shape and type, whether it is allowed."""

    def diagnose(self, actual: Array) -> str | None:
        """The known deviation that explains every rejected element, if there is one."""

    def interval(self) -> tuple[Array, Array] | None:
        """Inclusive float64 limits, shaped like `components(output)`. NaN marks an open one."""

    def choices(self, flat_index: int) -> Array | None:
        """Where there is no interval: the values allowed for one element, or None for any."""


@dataclass(frozen=True, eq=False)
class Answer:
    """`output` is None where the reference refuses. `readings` are other allowed outputs."""

    rule: Rule
    output: Array | None = None
    readings: tuple[Array, ...] = ()
    leeway: Leeway | None = None

    @property
    def kind(self) -> Kind:
        return self.rule.kind

    @property
    def reason(self) -> str:
        return self.rule.text


def _no_modes(opset: int) -> Mapping[str, str]:
    return {}


@dataclass(frozen=True)
class Operator:
    """`evaluate` gets a single node whose types and attribute names fit the schema.

    `data_inputs` are the inputs that hold data rather than settings. `modes` maps each mode at an
    opset to its spelling there, with the default first.
    """

    name: str
    evaluate: Callable[[Case], Answer]
    data_inputs: tuple[int, ...]
    modes: Callable[[int], Mapping[str, str]] = _no_modes

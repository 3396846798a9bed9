"""What the reference says of a case."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Literal

from reference.dtypes import Array
from reference.intervals.interval import Interval
from reference.intervals.precision import Allowance

Kind = Literal["defined", "invalid", "unspecified"]
Outputs = tuple[Array, ...]

TEXT = "the operator's text"
SCHEMA = "the operator's schema"
OFFICIAL_TESTS = "ONNX's official node tests"
AGREEMENT = "the agreement of the main runtimes"
SILENCE = "the silence of the operator's text"
OWN_CHOICE = "our own choice, since the operator's text is silent"
TEXT_AND_TOLERANCE = f"{TEXT}, and for the tolerance on our own choice"

# The deviation of a result that only narrower arithmetic explains.
PRECISION_ONLY = "is off by a matter of precision only"

# The name and kind of each rule there is. A baseline may name any of them as a trait.
RULE_NAMES: set[tuple[str, Kind]] = set()


@dataclass(frozen=True)
class Rule:
    """`name` is a noun phrase for the cases that it governs. `basis` is what it rests on."""

    kind: Kind
    name: str
    text: str
    basis: str = TEXT

    def __post_init__(self) -> None:
        RULE_NAMES.add((self.name, self.kind))

    @property
    def is_too_wide(self) -> bool:
        return self.name == TOO_WIDE.name

    @property
    def forbids_refusal(self) -> bool:
        """Wide intervals are a limit of ours, and give a target no reason to refuse a case."""
        return self.kind == "defined" or self is TOO_WIDE


_NO_PASS = (
    "On these values, correct kernels may differ by a tenth of the largest output in most "
    "elements. A result outside the intervals is wrong, but one inside them is no pass."
)
TOO_WIDE = Rule(
    "unspecified",
    "intervals too wide to tell",
    f"{_NO_PASS} The case is valid, so it must not be refused.",
    TEXT_AND_TOLERANCE,
)
_TOO_WIDE_AND_OPEN = replace(
    TOO_WIDE, text=f"{_NO_PASS} The case is in an open corner, so it may be refused."
)


def governing(first: Rule, second: Rule) -> Rule:
    """The rule of a case to which both apply. The second is an unspecified one."""
    if not (first.is_too_wide or second.is_too_wide):
        return second
    return TOO_WIDE if first.forbids_refusal and second.forbids_refusal else _TOO_WIDE_AND_OPEN


class Tolerance(ABC):
    """What another runtime may return where the text allows more results than can be listed."""

    # Whether the outputs are only right or wrong together.
    is_joint = False
    # Whether it allows nothing but the reference's values, with either sign for a zero.
    is_exact = False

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

    def interval(self, output: int) -> Interval | None:
        """If it allows ranges of values: those, shaped like the output's `components`."""
        return None

    def hull(self, output: int) -> Interval | None:
        """An interval that holds all that it allows, for a node that computes with the output."""
        return self.interval(output)

    def choices(self, output: int, flat_index: int) -> Array | None:
        """Where there is no interval: the values allowed for one element, or None for any."""
        return None


@dataclass(frozen=True, eq=False)
class Answer:
    """`outputs` is empty where the reference refuses. `readings` are other allowed outputs.

    `allowances` are those that make a difference to the tolerance.
    """

    rule: Rule
    outputs: Outputs = ()
    readings: tuple[Outputs, ...] = ()
    tolerance: Tolerance | None = None
    allowances: frozenset[Allowance] = frozenset()

    @property
    def kind(self) -> Kind:
        return self.rule.kind

    @property
    def must_run(self) -> bool:
        """Without outputs, the later nodes of a graph are not known to be valid."""
        return self.rule.forbids_refusal and bool(self.outputs)

    @property
    def reason(self) -> str:
        return self.rule.text

    @property
    def output(self) -> Array | None:
        """The first output, which for most operators is the only one."""
        return self.outputs[0] if self.outputs else None

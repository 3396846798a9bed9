"""The bits of the first wrong element, under those of its operands."""

from collections.abc import Sequence
from itertools import groupby

from reference.compare import fits
from reference.dtypes import bit_width, bits, element_at
from reference.kit.roles import Data, Scalar
from reference.registry import OPERATORS
from reference.schema import input_name
from reports.record.finding import Finding
from reports.render.ops.origins import wrong_output
from reports.render.pictures import Index, Notes


def notes(finding: Finding, at: Index) -> Notes:
    case, expected, actual = finding.case, finding.answer.outputs, finding.actual
    if not (fits(actual, expected) and expected[0].size) or wrong_output(finding):
        return Notes()
    role = OPERATORS[case.op].role
    operands = [(i, array) for i, array in case.given() if isinstance(role(i), Data | Scalar)]
    focus = {index: _place_in(array.shape, at) for index, array in operands}
    elements = [(input_name(case.op, i), element_at(array, focus[i])) for i, array in operands]
    elements += [("expected", element_at(expected[0], at)), ("actual", element_at(actual[0], at))]
    digits = [(name, f"{int(bits(e)):0{bit_width(e.dtype)}b}") for name, e in elements]
    differs = [a != b for a, b in zip(digits[-2][1], digits[-1][1], strict=True)]
    return Notes(
        focus,
        {
            i: lambda index, there=there: "tap" if index == there else ""
            for i, there in focus.items()
        },
        legend={"tap": "the operands of the first wrong element"},
        bit_rows=[(name, _runs(text, differs)) for name, text in digits],
    )


def _place_in(shape: Sequence[int], at: Index) -> Index:
    """The element of an operand that is broadcast to the output's `at`."""
    padded = (0,) * len(shape) + at
    return tuple(min(i, n - 1) for i, n in zip(padded[len(at) :], shape, strict=True))


def _runs(digits: str, differs: Sequence[bool]) -> list[tuple[str, bool]]:
    """Digits in bytes, joined where they agree or differ together. Another width has no marks."""
    differs = differs if len(differs) == len(digits) else [False] * len(digits)
    spaced = [f" {digit}" if n and n % 8 == 0 else digit for n, digit in enumerate(digits)]
    groups = groupby(zip(spaced, differs, strict=True), lambda pair: pair[1])
    return [("".join(digit for digit, _ in group), is_wrong) for is_wrong, group in groups]

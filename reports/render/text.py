"""A case, and where an output differs from what it should be, as text."""

import json
import re
from dataclasses import dataclass

import numpy as np

from reference.answer import Answer
from reference.case import Case
from reference.compare import wrong_elements
from reference.dtypes import Array, bit_width, bits, components, element_at, is_float, type_name
from reference.operators import input_names
from reports.record.finding import Finding
from reports.render import wording

_MOST_SHOWN = 48
_UNUSUAL = re.compile(r"[^\n\t -~]")


def show_value(element: Array) -> str:
    """One element, given as a 0-d array, in the fewest digits that identify it."""
    if element.dtype.kind == "O":
        return json.dumps(element.item(), ensure_ascii=False)
    if is_float(element.dtype) and element.dtype.type not in (np.float16, np.float32, np.float64):
        with np.errstate(invalid="ignore"):
            return f"{float(element.astype(np.float32)):.4g}"
    return str(element[()]).strip("()")


def show_bits(element: Array) -> str:
    if element.dtype.kind == "O":
        return str(element.item()).encode(errors="replace").hex() or "empty"
    parts = components(element)
    digits = -(-bit_width(parts.dtype) // 4)
    return " ".join(f"0x{each:0{digits}x}" for each in bits(parts).tolist())


def show_tensor(array: Array) -> str:
    flat = array.ravel()
    shown = [show_value(flat[index, ...]) for index in range(min(len(flat), _MOST_SHOWN))]
    values = ", ".join(shown + ["..."] * (len(flat) > _MOST_SHOWN))
    return f"{type_name(array.dtype)}{list(array.shape)} = [{values}]"


def show_graph(case: Case) -> list[str]:
    """The node, and then its neighbours."""
    attributes = "".join(f", {name}={value}" for name, value in case.attributes.items())
    lines = [f"{case.op} at opset {case.opset}{attributes}{', symbolic shapes' * case.symbolic}"]
    if case.divided:
        lines.append(f"the second operand is Div({', '.join(input_names(case)[:2])})")
    for side, steps in (("before", case.before), ("after", case.after)):
        for step in steps:
            settings = [f"{name}={value}" for name, value in step.attributes.items()]
            lines.append(
                f"{side} it: {', '.join([step.op, *settings, *map(show_tensor, step.operands)])}"
            )
    return lines


def show_case(case: Case) -> list[str]:
    (node, *neighbours), names = show_graph(case), input_names(case)
    inputs = [f"{names[i]} ({case.source(i)}): {show_tensor(array)}" for i, array in case.given()]
    return [node, *(f"  {line}" for line in inputs + neighbours)]


@dataclass(frozen=True, eq=False)
class Difference:
    """For an output of the right shape and type: which elements are wrong, and the first."""

    wrong: Array
    first: tuple[int, ...]
    allowed: str


def difference(answer: Answer, actual: Array | None, *, exact: bool) -> Difference | None:
    expected = answer.output
    if expected is None or actual is None:
        return None
    if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        return None
    wrong = wrong_elements(answer, actual, exact=exact)
    if not wrong.any():
        return None
    flat = int(wrong.argmax())
    first = tuple(map(int, np.unravel_index(flat, wrong.shape)))
    allowed = ""
    if answer.leeway is not None and not exact:
        if limits := answer.leeway.interval():
            pairs = zip(limits[0][first].tolist(), limits[1][first].tolist(), strict=True)
            allowed = " and ".join(f"[{low:.17g}, {high:.17g}]" for low, high in pairs)
        elif (options := answer.leeway.choices(flat)) is not None:
            shown = dict.fromkeys(show_value(options[n, ...]) for n in range(min(len(options), 64)))
            allowed = " or ".join([*shown][:8]) + " or ..." * (len(shown) > 8)
    return Difference(wrong, first, allowed)


def show_outcome(answer: Answer, actual: Array | None, *, exact: bool) -> list[str]:
    lines = []
    if answer.output is not None:
        lines.append(f"expected: {show_tensor(answer.output)}")
    if actual is not None:
        lines.append(f"actual:   {show_tensor(actual)}")
    if found := difference(answer, actual, exact=exact):
        assert answer.output is not None and actual is not None
        lines.append(
            f"first difference at {list(found.first)} "
            f"({int(found.wrong.sum()):,} of {found.wrong.size:,} elements are wrong):"
        )
        for name, array in (("expected", answer.output), ("actual  ", actual)):
            element = element_at(array, found.first)
            lines.append(f"  {name} {show_value(element)}  bits {show_bits(element)}")
        if found.allowed:
            lines.append(f"  allowed  {found.allowed}")
    return lines


def show_evidence(finding: Finding) -> str:
    lines = show_case(finding.case)
    lines += show_outcome(finding.answer, finding.actual, exact=finding.target.is_exact)
    if finding.message:
        lines.append(f"the target said: {finding.message}")
    return "\n".join(lines)


def show_finding(finding: Finding, folder: str | None = None) -> str:
    """All that a terminal or a test log shows of a finding."""
    lines = [wording.depends_on(each) for each in finding.causes[:3]]
    lines += [*wording.remarks(finding), *show_evidence(finding).splitlines()]
    if finding.verdict == "crash":
        lines += [f"stderr: {line}" for line in finding.stderr.strip().splitlines()[:6]]
    lines.append(f"rule: {wording.rule(finding)}")
    if folder:
        lines.append(f"replay: {wording.replay_command(finding, folder)}")
    heading = f"{finding.verdict}: {wording.title(finding.causes)}"
    return printable("\n  ".join([heading, *lines]))


def printable(text: str) -> str:
    """Control characters from a target or a tensor must not reach a terminal or an XML file."""
    return _UNUSUAL.sub(lambda m: m[0] if m[0].isprintable() else ascii(m[0])[1:-1], text)

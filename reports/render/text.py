"""A finding as text."""

import re
from itertools import pairwise

from reference.answer import Outputs
from reference.case import Case, CaseError
from reference.dtypes import element_at
from reference.graph.parsing import from_model
from reference.kit.operator import Flow
from reference.registry import OPERATORS
from reports.record.finding import Finding
from reports.render import huge_text, rules, titles, wording
from reports.render.commands import replay_command
from reports.render.provenance import provenance
from reports.render.tensors import (
    Difference,
    difference,
    misfit,
    output_label,
    show_case,
    show_outcome,
    worst_error,
)

_MOST_RUNS_SHOWN = 3
_TRACEBACK = "Traceback (most recent call last):"
_UNUSUAL = re.compile(r"[^\n\t -~]")


def _misplaced(case: Case, found: Difference, actual: Outputs) -> str:
    if case.is_graph or OPERATORS[case.op].flow is not Flow.MOVES:
        return ""
    got = element_at(actual[found.output], found.first)
    name = output_label("Output", found.output, actual) + (
        str([*found.first]) if found.first else ""
    )
    return f"{name} {provenance(case, found.output, found.first, got)}"


def what_is_wrong(finding: Finding) -> str:
    """One sentence on the finding's outputs, where their tensors do not speak for themselves."""
    if finding.foreign or finding.verdict != "mismatch":
        return ""
    if finding.huge:
        return huge_text.misfit(finding)
    answer, actual = finding.answer, finding.actual
    found = difference(answer, actual, exact=finding.target.is_exact)
    if found is None:
        return misfit(answer.outputs, actual)
    worst = "" if finding.target.is_exact else worst_error(answer, actual, found)
    return worst or _misplaced(finding.case, found, actual)


def show_past(finding: Finding) -> list[str]:
    lines, runs = [], (*finding.past, finding.stored)
    for run, following in pairwise(runs[: _MOST_RUNS_SHOWN + 1]):
        try:
            lines += show_case(from_model(run.model, run.feeds))
        except CaseError:  # It was a probe of another operator.
            lines.append(run.model.graph.name)
        is_same = run.model == following.model
        lines.append("then, on the same loaded model:" if is_same else "then, on another model:")
    more = len(finding.past) - _MOST_RUNS_SHOWN
    return [*lines, f"{wording.count(more, 'more run')}, and then:"] if more > 0 else lines


def show_evidence(finding: Finding) -> str:
    if finding.foreign:
        return f"This release does not know {finding.op}. Give its --rules, or upgrade."
    if finding.huge:
        lines = huge_text.show_huge(finding)
    else:
        lines = [*show_past(finding), *show_case(finding.case)]
        lines += show_outcome(finding.answer, finding.actual, exact=finding.target.is_exact)
    if sentence := what_is_wrong(finding):
        lines.append(sentence)
    if finding.message:
        lines.append(f"the target said: {finding.message}")
    return "\n".join(lines)


def show_finding(finding: Finding, folder: str | None = None) -> str:
    """All that a terminal or a test log shows of a finding."""
    failing = f"; {wording.count(finding.failing, 'failing case')}" if finding.failing else ""
    lines = [f"severity: {finding.severity} ({wording.LEVELS[finding.severity]}){failing}"]
    lines += titles.ways_in(finding.causes)[:3]
    lines += [*wording.remarks(finding), *show_evidence(finding).splitlines()]
    if finding.verdict == "crash":
        lines += [f"stderr: {line}" for line in finding.stderr.strip().splitlines()[:6]]
    elif _TRACEBACK in finding.stderr:
        lines += finding.stderr[finding.stderr.rindex(_TRACEBACK) :].strip().splitlines()
    lines.append(f"rule: {rules.rule(finding)}")
    if folder:
        lines.append(f"replay: {replay_command(finding, folder)}")
    return printable("\n  ".join([titles.heading(finding), *lines]))


def printable(text: str) -> str:
    """Control characters from a target or a tensor must not reach a terminal or an XML file."""
    return _UNUSUAL.sub(lambda m: m[0] if m[0].isprintable() else ascii(m[0])[1:-1], text)

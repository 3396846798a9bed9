"""The rows of a list of findings. Those that a reader would take for one fault share a row.

A row is only how they are shown. Each finding keeps its id, its case and its entry in a baseline.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from reference.registry import REGISTRATIONS
from reference.traits import Weight, is_size
from reports.record.finding import Finding
from reports.render import titles
from reports.render.wording import listing


@dataclass(frozen=True)
class Row:
    findings: Sequence[Finding]

    @property
    def first(self) -> Finding:
        return self.findings[0]

    @property
    def title(self) -> str:
        if self.first.verdict == "timeout":
            own = titles.title([cause for each in self.findings for cause in each.causes])
        else:
            own = titles.title(self.first.causes)
        _, *others = dict.fromkeys(each.op for each in self.findings)
        return f"{own} (also {listing(others)})" if others else own

    @property
    def failing(self) -> int:
        return sum(each.failing for each in self.findings)


def rows(findings: Iterable[Finding]) -> list[Row]:
    """In the order of their first findings."""
    groups: dict[Finding, list[Finding]] = {}
    signs: dict[Finding, set[object]] = {}
    for finding in findings:
        own = _signs(finding)
        first, *bridged = [each for each in groups if signs[each] & own] or [finding]
        for other in bridged:
            groups[first] += groups.pop(other)
            own |= signs[other]
        groups.setdefault(first, []).append(finding)
        signs.setdefault(first, set()).update(own)
    return list(map(Row, groups.values()))


def _signs(finding: Finding) -> set[object]:
    """Findings that share one of these share a row."""
    op, cause = finding.op, finding.causes[0]
    family = REGISTRATIONS[op].group if op in REGISTRATIONS else op
    scope = (finding.target.label, finding.is_known, finding.verdict)
    title = titles.title(finding.causes)
    signs: set[object] = {(scope, title)}
    # An error's words tell the faults of siblings apart, but they may name the operator.
    words = (title.replace(op, "", 1), cause.symptom.detail.replace(op, ""))
    signs.add((scope, family, words))
    if finding.verdict == "timeout":
        # Each try costs a timeout, so a hang's conditions are mostly those of its one case.
        telling = (x for x, weight in cause.needs.items() if weight > Weight.INCIDENTAL)
        signs.update((scope, family, name) for name in telling if not is_size(name))
    return signs

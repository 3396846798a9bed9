"""support.md: what a target supports, by operator, type and opset."""

from collections import Counter, defaultdict
from collections.abc import Mapping

from reports.record.run import Record
from reports.render import comparison, reach, support, wording
from reports.render.markdown import text


def support_table(record: Record) -> str:
    lines, changes = ["# Operator support", ""], comparison.labels(record)
    for part in record.by_target().values():
        heading = filter(None, [part.runs[0].build, wording.describe_target(part.runs[0].target)])
        lines += [f"## {text(': '.join(heading))}", ""]
        if notice := wording.notice(part.runs[0].target):
            lines += [notice, ""]
        overview = support.overview(part)
        lines += [f"- Selected: {text(each)}" for each in reach.selections(part)]
        lines += [f"- Reached: {reach.reached(overview)}"]
        lines += [
            f"- Found: {text(support.count_findings(part.findings, changes)) or 'nothing'}",
            "",
        ]
        lines += [*_overview(overview, changes), ""]
        if shallow := part.tally.counts["shallow"]:
            lines += [wording.SHALLOW.format(cells=wording.count(shallow, "cell")), ""]
        found, opsets = support.standings(part), support.opsets_shown(part)
        for op in (each.op for each in overview if each.cells or each.findings):
            lines += [f"### {op}", "", *_types(support.by_type(found, op), opsets), ""]
    lines += ["## Legend", ""]
    lines += [f"- {name}: {meaning}" for name, (_, meaning) in support.STATUSES.items()]
    lines += ["- An empty cell is a type that the opset lacks."]
    return "\n".join(lines) + "\n"


def _types(
    table: dict[str, dict[int, dict[str, support.Standing]]], opsets: tuple[int, ...]
) -> list[str]:
    # Most types fare alike, and share a row.
    types: dict[str, list[str]] = defaultdict(list)
    cases: dict[str, Counter[str]] = defaultdict(Counter)
    for type_, squares in table.items():
        row = " | ".join(_modes(squares.get(opset, {})) for opset in opsets)
        types[row].append(type_)
        for modes in squares.values():
            for standing in modes.values():
                cases[row].update(standing.cases)
    return [
        f"| Type | {' | '.join(map(str, opsets))} | Cases |",
        "|---" * (len(opsets) + 2) + "|",
        *(f"| {', '.join(types[row])} | {row} | {support.listed(cases[row])} |" for row in types),
    ]


def _overview(overview: list[support.Overview], changes: Mapping[str, str]) -> list[str]:
    rows = (
        (
            *(each.op, each.group, each.status, each.counts),
            text(support.count_findings(each.findings, changes)),
            text("; ".join(each.left_out)),
        )
        for each in overview
    )
    head = ["| Operator | Group | Status | Cells | Findings | Left out |", "|---" * 6 + "|"]
    return [*head, *(f"| {' | '.join(row)} |" for row in rows)]


def _modes(modes: dict[str, support.Standing]) -> str:
    groups: dict[str, list[str]] = {}
    for mode, standing in modes.items():
        groups.setdefault(standing.status, []).append(mode)
    if len(groups) > 1:
        return "; ".join(f"{status} ({', '.join(names)})" for status, names in groups.items())
    return "".join(groups)

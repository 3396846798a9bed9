"""support.md: what a target supports, by operator, type and opset."""

from reports.record.run import Record
from reports.render import support, wording
from reports.render.markdown import text


def support_table(record: Record) -> str:
    lines = ["# Operator support", ""]
    for part in record.by_target().values():
        lines += [f"## {text(wording.describe_target(part.runs[0].target))}", ""]
        if part.runs[0].target.name == "host":
            lines += [wording.HOST_NOTICE, ""]
        lines += [*_overview(part), ""]
        if shallow := part.tally.counts["shallow"]:
            lines += [f"{shallow:,} {wording.SHALLOW}", ""]
        found, opsets = support.standings(part), support.opsets_shown(part)
        for op in (each.op for each in support.overview(part) if each.cells or each.findings):
            # Most types fare alike, and share a row.
            rows: dict[str, list[str]] = {}
            for type_, modes in support.by_type(found, op).items():
                row = " | ".join(_modes(modes.get(opset, {})) for opset in opsets)
                rows.setdefault(row, []).append(type_)
            lines += [f"### {op}", "", f"| Type | {' | '.join(map(str, opsets))} |"]
            lines.append("|---" * (len(opsets) + 1) + "|")
            lines += [*(f"| {', '.join(types)} | {row} |" for row, types in rows.items()), ""]
    lines += ["## Legend", ""]
    lines += [f"- {name}: {meaning}" for name, (_, meaning) in support.STATUSES.items()]
    lines += ["- An empty cell is a type that the opset lacks."]
    return "\n".join(lines) + "\n"


def _overview(record: Record) -> list[str]:
    rows = (
        (each.op, each.group, each.status, each.counts, each.found, text("; ".join(each.left_out)))
        for each in support.overview(record)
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

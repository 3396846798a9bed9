"""Markdown: a bug report for a finding, and a run's job summary and support table."""

import re

from reports.record.finding import Finding
from reports.record.run import Record
from reports.render import support, wording
from reports.render.text import printable, show_evidence

_MOST_LISTED = 50


def text(value: str) -> str:
    """Text that no renderer takes for markup, a link or a mention, also within a table."""
    flat = " ".join(printable(value).split())
    return re.sub(
        r"[\\`*\[\]<>&|#~!@$]|(?<!\w)_|_(?!\w)|:(?=//)", lambda m: f"&#{ord(m[0])};", flat
    )


def block(value: str, language: str = "text") -> str:
    """A fence longer than any run of backticks within it."""
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", value)), default=0))
    return f"{fence}{language}\n{printable(value)}\n{fence}"


def bug_report(finding: Finding, repro: str) -> str:
    parts = [
        f"# {text(wording.title(finding.causes))}",
        f"**Target:** {text(wording.describe_target(finding.target))}",
        f"**Verdict:** {text(finding.verdict)}. {text(' '.join(wording.remarks(finding)))}",
        "## What happens",
        block(show_evidence(finding)),
        *([block(finding.stderr.strip())] if finding.stderr.strip() else []),
        "## Why it is wrong",
        text(wording.rule(finding)),
        "## What it depends on",
        "\n".join(f"- {text(wording.depends_on(each))}" for each in finding.causes),
        "## To reproduce",
        "This script exits non-zero while the fault is there.",
        block(repro.rstrip(), "python") if len(repro) < 20_000 else "Attach `repro.py`.",
    ]
    return "\n\n".join(parts) + "\n"


def job_summary(record: Record) -> str:
    lines = ["## onnx-parity", "", f"**{text(wording.result(record))}**", ""]
    targets = dict.fromkeys(wording.describe_target(run.target) for run in record.runs)
    notes = [*targets, wording.verdict_counts(record), *wording.caveats(record)]
    lines += [f"- {text(each)}" for each in notes if each]
    rows = [
        (
            "known" if each.is_known else "**new**",
            text(each.id),
            text(wording.title(each.causes)),
            text(each.reason or wording.depends_on(each.causes[0])),
        )
        for each in record.findings
    ]
    rows += [("fixed", text(f.id), text(f.title), text(f.reason)) for f in record.fixed]
    if rows:
        lines += ["", "| | Finding | What | Conditions, or reason |", "|---|---|---|---|"]
        lines += [f"| {' | '.join(row)} |" for row in rows[:_MOST_LISTED]]
    if len(rows) > _MOST_LISTED:
        lines += ["", f"The report has {len(rows) - _MOST_LISTED} more."]
    return "\n".join(lines) + "\n"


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

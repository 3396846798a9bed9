"""summary.md: a run in brief, for a CI job or a pull request."""

from collections.abc import Sequence

from reports.record import changes
from reports.record.run import Record
from reports.render import audit, comparison, results, titles, wording
from reports.render.markdown import block, text
from reports.render.rows import rows as rows_of
from reports.render.text import show_evidence

_MOST_LISTED, _MOST_CASES_SHOWN, _LONGEST_CASE = 50, 5, 4000


def job_summary(record: Record) -> str:
    lines = ["## onnx-parity", "", f"**{text(results.result(record))}**", ""]
    lines += [line for each in audit.counts(record) for line in (text(each), "")]
    lines += _nodes(record)
    lines += _builds(record) if record.builds else _findings(record)
    levels = dict.fromkeys(each.severity for each in record.findings)
    lines += ["", *(f"- **{each}**: {wording.LEVELS[each]}" for each in levels)] if levels else []
    return "\n".join(lines) + "\n"


def _notes(record: Record, first: Sequence[str]) -> list[str]:
    notes = [*first, *results.verdict_counts(record), *results.caveats(record)]
    notes += results.details(record)
    return [f"- {text(each)}" for each in notes if each]


def _table(head: Sequence[str], rule: str, rows: Sequence[Sequence[str]]) -> list[str]:
    first, *lines = (f"| {' | '.join(row)} |" for row in (head, *rows[:_MOST_LISTED]))
    more = len(rows) - _MOST_LISTED
    return [first, rule, *lines, *(["", f"The report has {more} more."] if more > 0 else [])]


def _nodes(record: Record) -> list[str]:
    """Those of an audit that are not right."""
    lines = []
    for is_generated in (False, True):
        rows = [
            (text(row.subject), row.node.status, text(f"{row.node.detail} {row.node.message}"))
            for row in audit.rows(record, generated=is_generated)
            if not row.is_right
        ]
        if rows:
            lines += [f"{audit.GENERATED}:", ""] if is_generated else []
            lines += [*_table(("Node", "Result", "Why"), "|---|---|---|", rows), ""]
    return lines


def _findings(record: Record) -> list[str]:
    lines = [text(titles.worst(record)), ""] if record.new else []
    targets = dict.fromkeys(wording.describe_target(run.target) for run in record.runs)
    lines += _notes(record, list(targets))
    is_mixed = len(record.by_target()) > 1
    rows = [
        (
            "known" if row.first.is_known else f"**{results.novelty(record)}**",
            row.first.severity,
            text(", ".join(each.id for each in row.findings)),
            text(row.title + (f", on {row.first.target.label}" if is_mixed else "")),
            text(row.first.reason or titles.depends_on(row.first.causes[0])),
            f"{row.failing:,}",
        )
        for row in rows_of(record.findings)
    ]
    rows += [("fixed", "", text(f.id), text(f.title), text(f.reason), "") for f in record.fixed]
    head = ("", "Severity", "Finding", "What", "Conditions, or reason", "Failing cases")
    table = _table(head, "|---|---|---|---|---|---:|", rows)
    return [*lines, "", wording.ORDER, "", *table] if rows else lines


def _builds(record: Record) -> list[str]:
    faults, lines = changes.faults(record), []
    head, *rows = ([text(each) for each in row] for row in comparison.rows(record, faults))
    new = record.new if record.is_comparison else []
    for row, fault in zip(rows, faults, strict=True):
        row[0] = f"**{row[0]}**" if fault.shown in new else row[0]
        row.append(text(fault.shown.id))
    if rows:
        lines += [*_table([*head, "Finding"], "|---" * (len(head) + 1) + "|", rows), ""]
    for finding in [each.shown for each in faults if each.shown in new][:_MOST_CASES_SHOWN]:
        case = block(show_evidence(finding)[:_LONGEST_CASE])
        lines += [f"### {text(titles.title(finding.causes))}", "", case, ""]
    lines += _notes(record, [*comparison.support_lines(record), *comparison.described(record)])
    return lines + [f"- **{c}**: {comparison.MEANINGS[c]}" for c in comparison.counts(faults)]

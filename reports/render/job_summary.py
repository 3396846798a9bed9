"""summary.md: a run in brief, for a CI job or a pull request."""

from reports.record.run import Record
from reports.render import results, titles, wording
from reports.render.markdown import text

_MOST_LISTED = 50


def job_summary(record: Record) -> str:
    lines = ["## onnx-parity", "", f"**{text(results.result(record))}**", ""]
    lines += [text(titles.worst(record)), ""] if record.new else []
    targets = dict.fromkeys(wording.describe_target(run.target) for run in record.runs)
    notes = [*targets, results.verdict_counts(record), *results.caveats(record)]
    lines += [f"- {text(each)}" for each in notes if each]
    rows = [
        (
            "known" if each.is_known else "**new**",
            each.severity,
            text(each.id),
            text(titles.title(each.causes)),
            text(each.reason or titles.depends_on(each.causes[0])),
            f"{each.failing:,}",
        )
        for each in record.findings
    ]
    rows += [("fixed", "", text(f.id), text(f.title), text(f.reason), "") for f in record.fixed]
    if rows:
        head = "| | Severity | Finding | What | Conditions, or reason | Failing cases |"
        lines += ["", wording.ORDER, "", head, "|---|---|---|---|---|---:|"]
        lines += [f"| {' | '.join(row)} |" for row in rows[:_MOST_LISTED]]
    if len(rows) > _MOST_LISTED:
        lines += ["", f"The report has {len(rows) - _MOST_LISTED} more."]
    levels = dict.fromkeys(each.severity for each in record.findings)
    lines += ["", *(f"- **{each}**: {wording.LEVELS[each]}" for each in levels)] if levels else []
    return "\n".join(lines) + "\n"

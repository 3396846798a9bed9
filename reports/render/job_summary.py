"""summary.md: a run in brief, for a CI job or a pull request."""

from reports.record.run import Record
from reports.render import wording
from reports.render.markdown import text

_MOST_LISTED = 50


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

"""issue.md: a finding as a bug report."""

from reports.record.finding import Finding
from reports.render import rules, titles, wording
from reports.render.markdown import block, text
from reports.render.text import show_evidence


def bug_report(finding: Finding, repro: str) -> str:
    parts = [
        f"# {text(titles.title(finding.causes))}",
        f"**Target:** {text(wording.describe_target(finding.target))}",
        f"**Verdict:** {text(finding.verdict)}. {text(' '.join(wording.remarks(finding)))}",
        "## What happens",
        block(show_evidence(finding)),
        *([block(finding.stderr.strip())] if finding.stderr.strip() else []),
        "## Why it is wrong",
        text(rules.rule(finding)),
        "## What it depends on",
        "\n".join(f"- {text(titles.depends_on(each))}" for each in finding.causes),
        "## To reproduce",
        "This script exits non-zero while the fault is there.",
        block(repro.rstrip(), "python") if len(repro) < 20_000 else "Attach `repro.py`.",
    ]
    return "\n\n".join(parts) + "\n"

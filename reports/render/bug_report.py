"""issue.md: a finding as a bug report."""

from reports.record.finding import Finding
from reports.render import rules, titles, wording
from reports.render.markdown import block, prose
from reports.render.text import show_evidence


def bug_report(finding: Finding, repro: str) -> str:
    parts = [
        f"# {prose(titles.title(finding.causes))}",
        f"**Target:** {prose(wording.describe_target(finding.target))}",
        f"**Severity:** {finding.severity} ({prose(wording.LEVELS[finding.severity])})",
        f"**Verdict:** {prose(finding.verdict)}. {prose(' '.join(wording.remarks(finding)))}",
        "## What happens",
        block(show_evidence(finding)),
        *([block(finding.stderr.strip())] if finding.stderr.strip() else []),
        "## Why it is wrong",
        prose(rules.rule(finding)),
        "## What it depends on",
        "\n".join(f"- {prose(each)}" for each in titles.ways_in(finding.causes)),
        "## To reproduce",
        *_to_reproduce(repro),
    ]
    return "\n\n".join(parts) + "\n"


def _to_reproduce(repro: str) -> list[str]:
    if not repro:
        return ["Attach `model.onnx` and `test_data_set_0`, which has its inputs and outputs."]
    return [
        "This script exits non-zero while the fault is there.",
        block(repro.rstrip(), "python") if len(repro) < 20_000 else "Attach `repro.py`.",
    ]

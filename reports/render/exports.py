"""The files that are made from a finding."""

from reports.record.finding import RUNNER, Finding
from reports.record.onnx_folder import EXPORTS
from reports.render.bug_report import bug_report
from reports.render.optester import optester
from reports.render.repro import repro
from reports.render.short_repro import short_repro


def of_finding(finding: Finding) -> dict[str, bytes]:
    if finding.foreign:
        return {}
    script = "" if finding.target.kind == RUNNER else repro(finding)
    quoted = script and (short_repro(finding) or script)
    texts = (script, optester(finding), bug_report(finding, quoted))
    return {name: t.encode(errors="replace") for name, t in zip(EXPORTS, texts, strict=True) if t}

"""The files that are made from a finding and from a run."""

from collections.abc import Callable, Mapping

from reports.record.finding import Finding
from reports.record.onnx_folder import EXPORTS
from reports.record.run import Record
from reports.render.bug_report import bug_report
from reports.render.job_summary import job_summary
from reports.render.junit import junit
from reports.render.optester import optester
from reports.render.page import page
from reports.render.repro import repro
from reports.render.support_table import support_table

FOR_RUN: Mapping[str, Callable[[Record], str]] = {
    "index.html": page,
    "junit.xml": junit,
    "summary.md": job_summary,
    "support.md": support_table,
}


def of_finding(finding: Finding) -> dict[str, bytes]:
    if finding.foreign:
        return {}
    script = repro(finding)
    texts = (script, optester(finding), bug_report(finding, script))
    return {name: t.encode(errors="replace") for name, t in zip(EXPORTS, texts, strict=True)}

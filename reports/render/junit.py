"""JUnit XML: a test case for each cell that was tried, and one for each finding."""

from pathlib import Path
from xml.etree import ElementTree

from reports.record.run import Record
from reports.record.status import conclude
from reports.render import support, titles, wording
from reports.render.text import printable, show_finding


def junit(record: Record, folder: Path) -> str:
    root = ElementTree.Element("testsuites", name="onnx-parity")
    conclusion = conclude(record)
    problems, objections = conclusion.problems, conclusion.objections
    for label, part in record.by_target().items():
        suite = ElementTree.SubElement(root, "testsuite", name=printable(label))
        description = printable(wording.describe_target(part.runs[0].target))
        properties = ElementTree.SubElement(suite, "properties")
        ElementTree.SubElement(properties, "property", name="target", value=description)
        for finding in part.findings:
            case = ElementTree.SubElement(suite, "testcase", classname="findings", name=finding.id)
            title = printable(titles.title(finding.causes))
            tag = "failure" if finding in conclusion.failures else "skipped"
            detail = ElementTree.SubElement(
                case, tag, message=title, type=printable(finding.verdict)
            )
            detail.text = show_finding(finding, str(folder / finding.path))
        for cell, standing in support.standings(part).items():
            if standing.status not in support.UNTRIED:
                case = ElementTree.SubElement(suite, "testcase", classname=cell.op, name=str(cell))
                # A fault fails once, under its finding, and not again in each of its cells.
                if standing.status not in ("pass", "partial"):
                    names = "".join(
                        f", see {each.id}" for each in (standing.findings or standing.suspects)[:3]
                    )
                    ElementTree.SubElement(case, "skipped", message=standing.status + names)
        for number, problem in enumerate(problems, 1):
            case = ElementTree.SubElement(
                suite, "testcase", classname="run", name=f"problem {number}"
            )
            ElementTree.SubElement(case, "error", message=printable(problem))
        for number, objection in enumerate(objections, 1):
            case = ElementTree.SubElement(
                suite, "testcase", classname="run", name=f"stored output {number}"
            )
            ElementTree.SubElement(case, "failure", message=printable(objection))
        problems = (
            objections
        ) = []  # They concern the whole record, so only the first suite has them.
        suite.set("time", f"{sum(run.seconds for run in part.runs):.3f}")
        tags = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
        for name, tag in tags.items():
            suite.set(name, str(len(list(suite.iter(tag)))))
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode", xml_declaration=True) + "\n"

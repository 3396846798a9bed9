"""The texts of a finding that open and copy inside the page."""

from dataclasses import dataclass

from reports.record.finding import Finding
from reports.record.onnx_folder import EXPORTS
from reports.render import exports
from reports.render.text import printable, show_evidence

SCRIPT = EXPORTS[0]
_PURPOSES = ("a script that shows the fault", "a C++ test for ONNX Runtime", "a bug report")


@dataclass(frozen=True)
class Attachment:
    """Its text is `parts` with the finding's script between them, so that the page has that once.

    One that is too large for the page has no parts: half a file would be a trap.
    """

    name: str
    purpose: str
    parts: tuple[str, ...]
    size: int
    # Where the whole of it is, in the finding's folder.
    file: str


def attachments(finding: Finding, most: int) -> list[Attachment]:
    """`most` is the number of characters that each may have."""
    files = finding.foreign or exports.of_finding(finding)
    texts = {name: files[name].decode(errors="replace") for name in EXPORTS if name in files}
    script = texts.get(SCRIPT, "").rstrip()

    def attach(name: str, purpose: str, text: str, file: str) -> Attachment:
        parts = text.split(script) if script and name != SCRIPT else [text]
        return Attachment(name, purpose, tuple(parts) if len(text) <= most else (), len(text), file)

    found = [
        attach(name, purpose, texts[name], name)
        for name, purpose in zip(EXPORTS, _PURPOSES, strict=True)
        if name in texts
    ]
    found.append(attach("The case as text", "", printable(show_evidence(finding)), "model.onnx"))
    if finding.stderr:
        found.append(attach("stderr", "", printable(finding.stderr), "finding.json"))
    return found

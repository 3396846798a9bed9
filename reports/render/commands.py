"""The commands that a report tells its reader to run."""

import shlex

from reports.record.finding import Finding


def replay_command(finding: Finding, folder: str) -> str:
    flags = {
        "accepted-invalid": ["--strict"],
        "unsupported": ["--require-device"],
        "fallback": ["--require-device"],
    }.get(finding.verdict, [])
    return shlex.join(["onnx-parity", "replay", folder, *finding.target.arguments, *flags])

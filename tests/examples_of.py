"""Runs the examples of a page of the manual here, with whichever install this Python has.

A fence marked `file=NAME` is saved under that name, one marked `run` is run as Python, and one
marked `exit=N` is run in a shell and must end with that status.
"""

import re
import shlex
import subprocess
import sys
from pathlib import Path

FENCE = re.compile(r"^```\w+ (file=|exit=|run)(\S*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PYTHON = shlex.quote(sys.executable)
COMMANDS = (
    f'onnx-parity() {{ {PYTHON} -m harness "$@"; }}; pytest() {{ {PYTHON} -m pytest "$@"; }}\n'
)

if __name__ == "__main__":
    for kind, value, text in FENCE.findall(Path(sys.argv[1]).read_text()):
        if kind == "file=":
            Path(value).write_text(text)
            continue
        words = [sys.executable, "-c", text] if kind == "run" else ["bash", "-ec", COMMANDS + text]
        status = subprocess.run(words).returncode
        assert status == int(value or 0), f"This ended with {status}:\n{text}"

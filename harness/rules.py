"""Loading the operators that a user has declared: from files, and from installed packages."""

import sys
from collections.abc import Sequence
from functools import cache
from importlib import metadata
from pathlib import Path

from harness.errors import UsageError
from reference.cells import usual_cell
from reference.declared.mistakes import located
from reference.declared.operators import DECLARATIONS
from strategies.ops import RECIPES

ENTRY_POINTS = "onnx_parity.rules"


def load_rules(files: Sequence[str]) -> None:
    """Each new operator is tried on its plainest case, so that most mistakes show at once."""
    before = set(DECLARATIONS)
    _load_installed()
    for file in files:
        _load_file(str(Path(file).resolve()))
    for op in (each for each in DECLARATIONS if each not in before):
        RECIPES[op].plainest(usual_cell(op))


@cache
def _load_installed() -> None:
    for entry in metadata.entry_points(group=ENTRY_POINTS):
        with located(f"the entry point {entry.name} ({entry.value})"):
            entry.load()


@cache
def _load_file(file: str) -> None:
    if not Path(file).is_file():
        raise UsageError(f"the file of rules {file} does not exist; check the path")
    count = len(DECLARATIONS)
    sys.path.append(str(Path(file).parent))
    with located(file):
        exec(
            compile(Path(file).read_bytes(), file, "exec"), {"__name__": "rules", "__file__": file}
        )
    if len(DECLARATIONS) == count:
        raise UsageError(f"{file} declares no operator; see docs/rules.md")

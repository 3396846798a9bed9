"""Reading a folder of cases, and what a runner has put beside each."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from harness.errors import UsageError
from harness.target.outcome import Outcome, Status
from reference.case import Case
from reference.graph.model import StoredModel
from reference.graph.parsing import from_model
from reports.record import onnx_folder
from reports.record.files import FormatError, converted, parse_versioned, reading
from reports.record.manifest import FORMAT, MANIFEST, Manifest
from reports.record.onnx_folder import MODEL
from reports.record.run import Selected

ERROR = "error.txt"
_MOST_TEXT = 4000
# The first that an error's text has decides.
_STATUSES: dict[str, Status] = {
    r"\A\s*crash": "crash",
    r"\A\s*timeout": "timeout",
    r"not[ _]implemented": "unsupported",
}


@dataclass(frozen=True, eq=False)
class Answered:
    """Without an `outcome`, the `problem` says why there is none."""

    folder: Path
    case: Case
    stored: StoredModel
    outcome: Outcome | None
    problem: str = ""


def manifest_of(folder: Path) -> Manifest:
    """That of an export. For a finding, or a folder of such, it lists what is there."""
    if (folder / MANIFEST).exists():
        with reading(folder / MANIFEST, "export the cases again"):
            document = parse_versioned((folder / MANIFEST).read_bytes(), folder, FORMAT)
            return converted(document, Manifest)
    models = [*folder.glob(MODEL), *folder.glob(f"*/{MODEL}")]
    if not models or not all((each.parent / "finding.json").exists() for each in models):
        raise UsageError(f"{folder} has no {MANIFEST}; give the folder that `export` wrote, whole")
    counts = {
        str(x.parent.relative_to(folder)): len([*x.parent.glob("test_data_set_*")]) for x in models
    }
    return Manifest(selection=Selected(), data_sets=counts)


def answers_in(folder: Path, count: int) -> Iterator[Answered]:
    """Those of one model, which was exported with so many data sets."""
    with reading(folder, "bring back the whole folder that `export` wrote"):
        paths = [folder / MODEL, *folder.glob("test_data_set_*/input_*.pb")]
        files = {each.relative_to(folder).as_posix(): each.read_bytes() for each in paths}
        sets = onnx_folder.data_sets(files)
        if len(sets) != count:
            raise ValueError(f"it has {len(sets)} of its {count} data sets")
        cases = [from_model(each.stored.model, each.stored.feeds) for each in sets]
    for each, case in zip(sets, cases, strict=True):
        try:
            yield Answered(folder / each.name, case, each.stored, _outcome(folder / each.name))
        except FormatError as error:
            yield Answered(folder / each.name, case, each.stored, None, str(error))


def _outcome(folder: Path) -> Outcome | None:
    """Raises FormatError for an answer that cannot be read."""
    actual, error = list(folder.glob("actual_*.pb")), folder / ERROR
    if error.exists() and actual:
        raise FormatError(f"{folder} has both {ERROR} and outputs; a runner must remove the older")
    if error.exists():
        text = error.read_text("utf-8-sig", errors="replace").strip()[:_MOST_TEXT]
        found = (status for words, status in _STATUSES.items() if re.search(words, text, re.I))
        return Outcome(next(found, "error"), message=text)
    outputs = []
    for path in (folder / f"actual_{number}.pb" for number in range(len(actual))):
        with reading(path, "it must be a whole TensorProto"):
            outputs.append(onnx_folder.parse_tensor(path.read_bytes()))
    return Outcome("output", tuple(outputs)) if outputs else None

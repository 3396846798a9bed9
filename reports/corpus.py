"""Findings kept across runs: a folder of finding folders, each named after its case."""

from pathlib import Path

from reference.case import fingerprint
from reports import run_directory
from reports.record.files import FormatError
from reports.record.finding import Finding


def read(folder: Path) -> list[Finding]:
    """The findings whose operator is known. A folder that is not there yet is made."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise FormatError(
            f"cannot keep a corpus in {folder}: {error.strerror}; name another directory"
        ) from error
    found = (run_directory.read_finding(f, folder) for f in run_directory.finding_folders(folder))
    return [each for each in found if not each.foreign]


def add(folder: Path, finding: Finding) -> None:
    place = folder / f"{finding.op.lower()}-{fingerprint(finding.case)[:12]}"
    try:
        if not place.exists():
            run_directory.write_finding(place, finding)
    except OSError:
        if not place.exists():  # Otherwise a shard that shares the corpus was first.
            raise

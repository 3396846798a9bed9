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
    # A run may be written inside its corpus.
    places = [f for f in run_directory.finding_folders(folder) if not _is_run(f)]
    found = (run_directory.read_finding(each, folder) for each in places)
    return [each for each in found if not each.foreign]


def _is_run(folder: Path) -> bool:
    is_finding = (folder / "finding.json").exists()
    return not is_finding and any(folder.rglob(run_directory.SUMMARY))


def place_of(folder: Path, finding: Finding) -> Path:
    return folder / f"{finding.op.lower()}-{fingerprint(finding.case)[:12]}"


def add(folder: Path, finding: Finding) -> Path | None:
    """Returns the finding's place, unless its case was there already."""
    place = place_of(folder, finding)
    try:
        if not place.exists():
            run_directory.write_finding(place, finding)
            return place
    except OSError:
        if not place.exists():  # Otherwise a shard that shares the corpus was first.
            raise
    return None

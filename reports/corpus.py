"""Findings kept across runs: a folder of finding folders, each named after its case."""

import contextlib
from collections.abc import Callable, Iterable
from pathlib import Path

from reference.case import fingerprint
from reports import run_directory
from reports.record.files import FormatError
from reports.record.finding import UNSHRUNK, Finding


def read(folder: Path) -> list[Finding]:
    """The findings that a search can run. A folder that is not there yet is made."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise FormatError(
            f"cannot keep a corpus in {folder}: {error.strerror}; name another directory"
        ) from error
    return list(_contents(folder).values())


def _contents(folder: Path) -> dict[Path, Finding]:
    # A run may be written inside its corpus.
    places = [f for f in run_directory.finding_folders(folder) if not _is_run(f)]
    found = {each: run_directory.read_finding(each, folder) for each in places}
    return {place: each for place, each in found.items() if not (each.foreign or each.huge)}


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


def drop_superseded(folder: Path, findings: Iterable[Finding]) -> None:
    """Remove the unshrunk failures for which the corpus now has one of these findings."""
    shrunk = [f for f in findings if f.is_shrunk and place_of(folder, f).exists()]
    # Another shard that shares the corpus may be doing the same.
    with contextlib.suppress(OSError, FormatError):
        for place, old in _contents(folder).items() if shrunk else ():
            if UNSHRUNK in old.id and (new := next(filter(_accounts_for(old), shrunk), None)):
                if place == place_of(folder, new):
                    run_directory.write_finding(place, new)
                else:
                    run_directory.remove_finding(place)


def _accounts_for(old: Finding) -> Callable[[Finding], bool]:
    return lambda new: (
        new.target.label == old.target.label
        and any(
            cause.failure == old.causes[0].failure and cause.is_met(old.traits, old.settings)
            for cause in new.causes
        )
    )

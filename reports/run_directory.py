"""A run on disk. At every moment it is one that `read` accepts, whenever the writer is killed."""

import contextlib
import fcntl
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import asdict, replace
from itertools import chain, count
from pathlib import Path
from typing import Any

from reference.case import fingerprint
from reports.record import changes, evidence, identity, onnx_folder, upgrade
from reports.record import finding as findings
from reports.record.builds import parse_origin
from reports.record.files import (
    FormatError,
    parse_versioned,
    read_within,
    reading,
    write_atomically,
    writing,
)
from reports.record.finding import Finding
from reports.record.run import FORMAT as SUMMARY_FORMAT
from reports.record.run import Record, in_order, parse_run
from reports.record.status import conclude
from reports.render import exports
from reports.render.job_summary import job_summary
from reports.render.junit import junit
from reports.render.page import page
from reports.render.support_table import support_table

SUMMARY, EVIDENCE = "summary.json", "evidence.json"
FINDINGS, KEPT = "findings", "kept"
# Each is made from the record and the run's folder, which the replay commands name.
_REPORTS: Mapping[str, Callable[[Record, Path], str]] = {
    "index.html": page,
    "junit.xml": junit,
    "summary.md": lambda record, _: job_summary(record),
    "support.md": lambda record, _: support_table(record),
}

_OURS = (SUMMARY, EVIDENCE, *_REPORTS, FINDINGS, KEPT)


def check_usable(folder: Path, inputs: Iterable[Path] = ()) -> None:
    """`folder` must be new, empty or an earlier run, and hold none of `inputs`."""
    remedy = "name a new or empty directory with --out"
    for path in inputs:
        if path.resolve().is_relative_to(folder.resolve()):
            raise FormatError(f"writing to {folder} would overwrite {path}; {remedy}")
    try:
        nearest = next(each for each in (folder, *folder.absolute().parents) if each.exists())
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise FormatError(f"cannot write to {folder}: {error.strerror}; {remedy}") from error
    if folder.is_dir():
        os.close(lock(folder))
    if (folder / SUMMARY).exists():
        with reading(folder / SUMMARY, remedy):
            _read_summary(folder)
        # A link would have us write somewhere else.
        strangers = [folder / name for name in _OURS if (folder / name).is_symlink()]
    else:
        # A run that was killed at its very start has left half a summary.
        files = (each for each in folder.rglob("*") if each.is_symlink() or not each.is_dir())
        strangers = [each for each in files if each.name != f".{SUMMARY}.partial"]
    for path in strangers:
        raise FormatError(
            f"{folder} holds {path.relative_to(folder)}, which no run wrote; {remedy}"
        )


def lock(folder: Path) -> int:
    """Claim a folder until the descriptor is closed or the process ends, however it ends."""
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError as error:
        os.close(descriptor)
        raise FormatError(
            f"another run is writing to {folder}; wait, or give another --out"
        ) from error
    except OSError:  # Some network file systems have no locks.
        pass
    return descriptor


@contextlib.contextmanager
def claimed(folder: Path, record: Record) -> Iterator[None]:
    """Begin a run, and keep others out of its folder."""
    descriptor = lock(folder)
    try:
        _begin(folder, record)
        yield
    finally:
        os.close(descriptor)


def _begin(folder: Path, record: Record) -> None:
    """Start a run in a usable folder. An earlier run's findings, and edited reports, are kept."""
    # The summary is written last, so a report that is newer has been edited.
    written = (folder / SUMMARY).stat().st_mtime if (folder / SUMMARY).exists() else 0
    write_summary(folder, Record(record.runs, ()))
    for path in (folder / name for name in (EVIDENCE, *_REPORTS) if (folder / name).exists()):
        if path.stat().st_mtime > written:
            path.rename(_free_place(folder, path))
        else:
            path.unlink()
    for path in sorted((folder / FINDINGS).glob("*")):
        path.rename(_free_place(folder, path))


def _free_place(folder: Path, path: Path) -> Path:
    """Where to keep a file or folder of the run."""
    (folder / KEPT).mkdir(exist_ok=True)
    names = chain([path.name], (f"{path.stem}-{number}{path.suffix}" for number in count(2)))
    return next(p for name in names if not os.path.lexists(p := folder / KEPT / name))


def earlier_findings(folder: Path) -> list[Finding]:
    """Those of the last run there and of the runs before it, the gravest first."""
    return list(
        in_order([*_readable(folder / FINDINGS).values(), *_readable(folder / KEPT).values()])
    )


def _readable(parent: Path) -> dict[Path, Finding]:
    """A folder that is no finding, or no longer one, is somebody's own."""
    found = {}
    for place in finding_folders(parent):
        with contextlib.suppress(FormatError):
            found[place] = read_finding(place, parent)
    return found


def _is_as_written(place: Path, finding: Finding) -> bool:
    files = (each for each in place.rglob("*") if not each.is_dir())
    present = {each.relative_to(place).as_posix(): each for each in files}
    written = _files_of(finding)
    return present.keys() == written.keys() and all(
        present[name].read_bytes() == data for name, data in written.items()
    )


def _drop_settled(folder: Path, record: Record, passing: Collection[str]) -> None:
    """Remove the kept findings that the run has again or has seen pass, unless they were edited."""
    for place, old in _readable(folder / KEPT).items():
        is_again = any(identity.replaces(each, old) for each in record.findings)
        is_fixed = not old.foreign and not old.huge and fingerprint(old.case) in passing
        is_ours = any(run.target.arguments == old.target.arguments for run in record.runs)
        if (
            is_ours
            and (is_again or is_fixed)
            and not place.is_symlink()
            and _is_as_written(place, old)
        ):
            remove_finding(place)
    with contextlib.suppress(OSError):  # It stays if it is not empty.
        (folder / KEPT).rmdir()


def kept_notice(folder: Path) -> str:
    """Empty if nothing is kept."""
    if not any((folder / KEPT).glob("*")):
        return ""
    return (
        f"Earlier findings that this run did not settle, and edited files, are in {folder / KEPT}."
    )


def write_summary(folder: Path, record: Record) -> None:
    conclusion = conclude(record)
    summary = record.summary() | {"status": conclusion.status, "problems": conclusion.problems}
    if record.builds:
        summary["builds"] = record.builds
        summary["faults"] = [
            {
                "change": each.change,
                "steps": each.steps,
                "fates": each.fates,
                "findings": [finding.id for finding in each.findings],
            }
            for each in changes.faults(record)
        ]
    write_atomically(folder / SUMMARY, json.dumps(summary, indent=1) + "\n")


def _read_summary(folder: Path) -> dict[str, Any]:
    path = folder / SUMMARY
    document = parse_versioned(read_within(folder, path), path, SUMMARY_FORMAT)
    upgrade.summary(document)
    return document


def _files_of(finding: Finding) -> dict[str, bytes]:
    return findings.to_files(finding) | exports.of_finding(finding)


def put(folder: Path, finding: Finding) -> None:
    """Write a finding of the run that is going on there."""
    _keep_edits(folder, folder / finding.path)
    write_finding(folder / finding.path, finding)


def take_out(folder: Path, finding: Finding) -> None:
    _keep_edits(folder, folder / finding.path)
    remove_finding(folder / finding.path)


def _keep_edits(folder: Path, place: Path) -> None:
    """A long run's findings may be worked on before it ends."""
    if place.exists():
        with contextlib.suppress(FormatError):
            if _is_as_written(place, read_finding(place, folder)):
                return
        shutil.copytree(place, _free_place(folder, place), symlinks=True)


def write_finding(place: Path, finding: Finding) -> None:
    """Folders cannot be swapped at once, so a whole copy always stands under one of two names."""
    partial = place.with_name(f".{place.name}.{os.getpid()}")
    for name, data in _files_of(finding).items():
        with writing(place / name):
            (partial / name).parent.mkdir(parents=True, exist_ok=True)
            (partial / name).write_bytes(data)
    if place.exists():
        partial = partial.rename(place.with_name(f"{place.name}.new"))
        remove_finding(place)
    partial.rename(place)


def remove_finding(place: Path) -> None:
    shutil.rmtree(place.rename(place.with_name(f".{place.name}.removed")))


def finish(folder: Path, record: Record, passing: Collection[str] = ()) -> None:
    """Write the final record's findings and reports. `passing` are fingerprints of earlier ones."""
    for finding in record.findings:
        put(folder, finding)
    _write_reports(folder, record)
    _drop_settled(folder, record, passing)


def _write_reports(folder: Path, record: Record) -> None:
    document = {"format": evidence.FORMAT, "runs": [asdict(run.evidence) for run in record.runs]}
    write_atomically(folder / EVIDENCE, json.dumps(document, indent=0) + "\n")
    for name, render in _REPORTS.items():
        write_atomically(folder / name, render(record, folder))
    # It comes last, so that a run which fails to write the rest is not recorded as complete.
    write_summary(folder, record)


def write(folder: Path, record: Record) -> None:
    with claimed(folder, record):
        finish(folder, record)


def finding_folders(parent: Path) -> list[Path]:
    return sorted(each for each in parent.glob("[!.]*") if each.is_dir())


def read_finding(folder: Path, root: Path) -> Finding:
    with reading(f"the finding {folder}", "fetch it again, or remove it"):
        read_within(root, folder / "finding.json")
        return findings.from_files(onnx_folder.read_folder(folder), folder)


def read(folder: Path) -> Record:
    with reading(folder / SUMMARY, "give the --out directory of a run"):
        summary = _read_summary(folder)
        runs = tuple(map(parse_run, summary["runs"]))
        listed = [each["id"] for each in summary["findings"]]
        if not runs:
            raise ValueError("it lists no run")
        builds = len(Record(runs, ()).builds)
        origins = {f["id"]: parse_origin(f, builds) for f in summary["findings"] if builds}
    if (folder / EVIDENCE).exists():
        with reading(folder / EVIDENCE, "fetch the whole run again"):
            data = read_within(folder, folder / EVIDENCE)
            stored = parse_versioned(data, EVIDENCE, evidence.FORMAT)
            parts = (evidence.parse_evidence(each, stored["format"]) for each in stored["runs"])
            runs = tuple(replace(run, evidence=x) for run, x in zip(runs, parts, strict=True))
    found = (read_finding(each, folder) for each in finding_folders(folder / FINDINGS))
    by_id = {each.id: each for each in found}
    if missing := [name for name in listed if name not in by_id]:
        raise FormatError(f"{folder} lacks its finding {missing[0]}; fetch the whole run again")
    # Only the summary says of which build a finding is.
    kept = (each for each in by_id.values() if each.id in origins or not builds)
    return Record(runs, in_order(kept), origins=origins)


def refresh(folder: Path, record: Record) -> None:
    """Complete a run where it lies, without a moment in which a finding is gone."""
    for finding in record.findings:
        spare = folder / f"{finding.path}.new"
        if spare.exists() and (folder / finding.path).exists():
            remove_finding(spare)
        elif spare.exists():
            spare.rename(folder / finding.path)
    _write_reports(folder, record)

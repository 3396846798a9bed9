"""A run on disk. At every moment it is one that `read` accepts, whenever the writer is killed."""

import fcntl
import json
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from reports.record import changes, onnx_folder
from reports.record import finding as findings
from reports.record.builds import parse_origin
from reports.record.evidence import parse_evidence
from reports.record.files import (
    FormatError,
    parse_versioned,
    read_within,
    reading,
    write_atomically,
    writing,
)
from reports.record.finding import Finding
from reports.record.run import Record, in_order, parse_run
from reports.render import exports
from reports.render.job_summary import job_summary
from reports.render.junit import junit
from reports.render.page import page
from reports.render.support_table import support_table

SUMMARY, EVIDENCE = "summary.json", "evidence.json"
_NEWEST_SUMMARY = 2
# Each is made from the record and the run's folder, which the replay commands name.
_REPORTS: Mapping[str, Callable[[Record, Path], str]] = {
    "index.html": page,
    "junit.xml": junit,
    "summary.md": lambda record, _: job_summary(record),
    "support.md": lambda record, _: support_table(record),
}

_FINDING_FILES = "|".join(map(re.escape, ["finding.json", *onnx_folder.EXPORTS]))
_RUN_FILES = "|".join(map(re.escape, [SUMMARY, EVIDENCE, *_REPORTS]))
_OURS = re.compile(
    rf"\.?({_RUN_FILES})(\.partial)?"
    rf"|findings/[^/]+/(\.?({_FINDING_FILES})(\.partial)?|actual\w*\.pb"
    r"|(earlier_\d+/)?(model\.onnx|test_data_set_\d+/\w+\.pb))"
)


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
    for path in folder.rglob("*"):
        name = path.relative_to(folder).as_posix()
        if path.is_symlink() or not (path.is_dir() or _OURS.fullmatch(name)):
            raise FormatError(f"{folder} holds {name}, which no run wrote; {remedy}")
    if any(path.is_file() for path in folder.rglob("*")):
        with reading(folder / SUMMARY, remedy):
            _read_summary(folder)["runs"]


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


def begin(folder: Path, record: Record) -> None:
    """Replace the earlier run in a usable folder, if there is one."""
    write_summary(folder, Record(record.runs, ()))
    for name in (EVIDENCE, *_REPORTS):
        (folder / name).unlink(missing_ok=True)
    if (folder / "findings").exists():
        shutil.rmtree(folder / "findings")


def write_summary(folder: Path, record: Record) -> None:
    summary = record.summary()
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
    return parse_versioned(read_within(folder, path), path, _NEWEST_SUMMARY)


def write_finding(place: Path, finding: Finding) -> None:
    """Folders cannot be swapped at once, so a whole copy always stands under one of two names."""
    partial = place.with_name(f".{place.name}.{os.getpid()}")
    for name, data in (findings.to_files(finding) | exports.of_finding(finding)).items():
        with writing(place / name):
            (partial / name).parent.mkdir(parents=True, exist_ok=True)
            (partial / name).write_bytes(data)
    if place.exists():
        partial = partial.rename(place.with_name(f"{place.name}.new"))
        remove_finding(place)
    partial.rename(place)


def remove_finding(place: Path) -> None:
    shutil.rmtree(place.rename(place.with_name(f".{place.name}.removed")))


def finish(folder: Path, record: Record) -> None:
    """Bring the counts up to date in a run whose findings are written, and add the reports."""
    for finding in record.findings:
        write_atomically(folder / finding.path / "finding.json", findings.to_json(finding))
    evidence = {"format": 1, "runs": [asdict(run.evidence) for run in record.runs]}
    write_atomically(folder / EVIDENCE, json.dumps(evidence, indent=0) + "\n")
    for name, render in _REPORTS.items():
        write_atomically(folder / name, render(record, folder))
    # It comes last, so that a run which fails to write the rest is not recorded as complete.
    write_summary(folder, record)


def write(folder: Path, record: Record) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    begin(folder, record)
    for finding in record.findings:
        write_finding(folder / finding.path, finding)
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
            each_run = parse_versioned(read_within(folder, folder / EVIDENCE), EVIDENCE)["runs"]
            pairs = zip(runs, map(parse_evidence, each_run), strict=True)
            runs = tuple(replace(run, evidence=evidence) for run, evidence in pairs)
    found = (read_finding(each, folder) for each in finding_folders(folder / "findings"))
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
    finish(folder, record)

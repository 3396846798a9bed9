"""What the jobs of one run tell each other, so that only one of them works out each fault."""

import fcntl
import os
import pickle
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.deadline import Deadline
from reports.record.baseline import Entry
from reports.record.cause import Cause, Failure, digest
from reports.record.finding import Finding

# A new cause, the baseline's entry that it belongs to, its finding, and the type that failed.
Note = tuple[Cause, Entry | None, Finding, str]

_POLL_SECONDS = 0.02


class Board:
    """`folder` is private to the run. With None, the job is on its own."""

    def __init__(self, folder: Path | None, deadline: Deadline) -> None:
        self._folder, self._deadline = folder, deadline
        self._read: set[Path] = set()

    def post(self, note: Note) -> None:
        if self._folder:
            path = self._folder / f"{os.getpid()}-{id(self)}-{len(self._read)}.note"
            path.with_suffix(".part").write_bytes(pickle.dumps(note))
            self._read.add(path.with_suffix(".part").rename(path))

    def news(self) -> list[Note]:
        """What the other jobs have posted since the last call."""
        paths = set(self._folder.glob("*.note")) - self._read if self._folder else set()
        self._read |= paths
        return [pickle.loads(each.read_bytes()) for each in sorted(paths)]

    @contextmanager
    def turn(self, failure: Failure, *, wait: bool) -> Iterator[bool]:
        """Whether this job now has such failures to itself. Waiting may raise OutOfTime."""
        if self._folder is None:
            yield True
            return
        with (self._folder / f"{digest(repr(failure))}.turn").open("w") as file:
            while not (is_ours := _lock(file.fileno())) and wait:
                self._deadline.check()
                time.sleep(_POLL_SECONDS)
            yield is_ours


def _lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True

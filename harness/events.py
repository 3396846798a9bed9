"""What a runner tells the keeper of the record, who may be in another process or far away."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from reports.record.audited import AuditedNode
from reports.record.builds import Origin
from reports.record.evidence import Evidence
from reports.record.finding import Finding, TargetInfo
from reports.record.run import HugeRun, Tally


@dataclass(frozen=True)
class Started:
    target: TargetInfo


@dataclass(frozen=True)
class Progress:
    """What happened since the last one. `hits` counts failing cases by cause key and cell.

    `samples` counts some of the cases that met a cause, by its key and "pass" or "fail".
    `passing` has the ids of the baseline's entries whose reproducer passed, and the fingerprints of
    the earlier findings' cases that did.
    """

    tally: Tally
    hits: Mapping[tuple[str, str], int]
    samples: Mapping[tuple[str, str], int]
    passing: tuple[str, ...]
    evidence: Evidence


@dataclass(frozen=True)
class Pending:
    """A failure that is about to be shrunk, so that it survives if the run does not.

    The same runner's next Pending or Found replaces it. None withdraws it.
    """

    finding: Finding | None


@dataclass(frozen=True)
class Found:
    finding: Finding


@dataclass(frozen=True)
class Gap:
    """What to report if no defined case of this operator ever runs on the device."""

    finding: Finding


@dataclass(frozen=True)
class Audited:
    """`causes` are the keys of the faults that the node's cases met. A later event for the same
    `place` in the model replaces this one, unless only one of them is on generated values."""

    place: int
    node: AuditedNode
    causes: tuple[str, ...]
    is_generated: bool = False


@dataclass(frozen=True)
class Noted:
    """A sentence on what the run did, which every report shows."""

    text: str


@dataclass(frozen=True)
class Tried:
    """How a huge case fared, or why it was not run."""

    run: HugeRun


@dataclass(frozen=True)
class Unproven:
    """The run proves nothing, for this reason."""

    problem: str


@dataclass(frozen=True)
class Objected:
    """A fault that can have no finding, such as a stored output that the reference rejects."""

    text: str


@dataclass(frozen=True)
class Said:
    """A line for the user that is no part of the record."""

    text: str


@dataclass(frozen=True)
class OfBuild:
    """In a comparison, an event of the build at this place."""

    build: int
    event: "Event"


@dataclass(frozen=True)
class Replayed:
    """A finding's case was run on every build. A regression comes again as its counts grow."""

    finding: Finding
    origin: Origin


@dataclass(frozen=True)
class Excused:
    """The reproducer of this entry of the baseline is a regression in this build."""

    build: int
    entry: str


@dataclass(frozen=True)
class SupportChanged:
    """A case of the cell passes on this build and is a gap on the one before, or the reverse."""

    build: int
    cell: str
    is_gained: bool


Event = (Started | Progress | Pending | Found | Gap | Audited | Tried | Unproven | Said) | (
    Noted | Objected | OfBuild | Replayed | Excused | SupportChanged
)
Emit = Callable[[Event], None]

"""What changed from build to build: each fault once, and support."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from reports.record import identity, severity
from reports.record.builds import FAILS, FATES, FLAKY, GAP, OTHER, PASSES
from reports.record.cause import GAP_VERDICTS
from reports.record.finding import Finding
from reports.record.run import Record

NOT_REPLAYED = "not replayed"
# Runs that were made apart had different cases, so they show only where a fault was met.
FOUND, NOT_FOUND, NOT_TRIED = "found", "not found", "not tried"
INTRODUCED, LOST, EXPOSED, HIDDEN = "introduced", "support lost", "exposed", "hidden"
FIXED, PARTLY_FIXED, UNCHANGED = "fixed", "partly fixed", "unchanged"
FIRST_FOUND, NO_LONGER_FOUND, FOUND_ON_ALL = "first found", "no longer found", "found on all"
# In the order of a report.
CHANGES = (
    *(INTRODUCED, LOST, NOT_REPLAYED, EXPOSED, FIRST_FOUND, FIXED, PARTLY_FIXED, HIDDEN),
    *(NO_LONGER_FOUND, FLAKY, UNCHANGED, FOUND_ON_ALL, FOUND),
)
_STEPS = {
    (FAILS, PASSES): FIXED,
    (GAP, FAILS): EXPOSED,
    (OTHER, FAILS): EXPOSED,
    (FAILS, GAP): HIDDEN,
    (FAILS, OTHER): HIDDEN,
    (NOT_FOUND, FOUND): FIRST_FOUND,
    (FOUND, NOT_FOUND): NO_LONGER_FOUND,
}


@dataclass(frozen=True)
class Fault:
    """Its findings on all builds, the one to show first. `fates` has an entry for each build, and
    `steps` what changed, by the build in which it did. `widened_in` names the builds that brought
    it under a fault of the build before."""

    findings: tuple[Finding, ...]
    fates: tuple[str, ...]
    steps: Mapping[str, str]
    widened_in: tuple[str, ...]

    @property
    def shown(self) -> Finding:
        return self.findings[0]

    @property
    def change(self) -> str:
        """The one that matters most."""
        if self.steps:
            return min(self.steps.values(), key=CHANGES.index)
        if FOUND in self.fates:
            return FOUND_ON_ALL if set(self.fates) == {FOUND} else FOUND
        if set(self.fates) <= {FAILS, FLAKY}:
            return UNCHANGED
        return next((each for each in (NOT_REPLAYED, FLAKY) if each in self.fates), UNCHANGED)


def faults(record: Record) -> list[Fault]:
    """Nothing, unless the record is of several builds."""
    if not record.builds:
        return []
    parts = list(record.by_target().values())
    found = [
        _fault(record, parts, group, alike)
        for alike in _groups(record, parts)
        for group in _split(record, alike)
    ]

    def place(fault: Fault) -> tuple[int, bool, int, int, str]:
        shown, change = fault.shown, CHANGES.index(fault.change)
        return change, shown.is_known, severity.rank(shown.severity), -shown.failing, shown.id

    return sorted(found, key=place)


def _groups(record: Record, parts: Sequence[Record]) -> list[list[Finding]]:
    by_id, target = {each.id: each for each in record.findings}, record.runs[0].target
    alike = [[replace(f, target=target, is_known=False) for f in part.findings] for part in parts]
    groups: list[list[Finding]] = []
    for group in ([by_id[f.id] for f in each] for each in identity.grouped(alike).values()):
        if earlier := next((e for e in groups if _are_one(record, e, group)), None):
            earlier += group
        else:
            groups.append(group)
    return groups


def _are_one(record: Record, one: Sequence[Finding], other: Sequence[Finding]) -> bool:
    """Builds may word one error differently, or have one fault under narrower conditions. Then the
    case of each fails on the other's build, and one of them lies under the other."""

    def fails_there_too(a: Finding, b: Finding) -> bool:
        fates, build = record.origins[a.id].fates, record.origins[b.id].build
        return fates[build : build + 1] == (FAILS,)

    def builds_of(group: Sequence[Finding]) -> set[int]:
        """A regression beside other findings does not count, since `_split` takes it out."""
        origins = [record.origins[each.id] for each in group]
        others = [each for each in origins if not each.is_regression]
        return {each.build for each in others or origins}

    shared = ((a, b) for a in one for b in other if fails_there_too(a, b) and fails_there_too(b, a))
    is_nested = any(_lies_under(a, b) or _lies_under(b, a) for a, b in shared)
    return is_nested and builds_of(one).isdisjoint(builds_of(other))


def _lies_under(one: Finding, other: Finding) -> bool:
    """Whether the case of one meets the conditions of the other, and fails in the same way."""
    alike = (each for each in other.causes if (each.op, each.verdict) == (one.op, one.verdict))
    return any(each.is_met(one.traits, one.settings) for each in alike)


def _split(record: Record, group: Sequence[Finding]) -> Iterator[list[Finding]]:
    """A regression that looks like a fault of the build before is not that fault."""
    rest = list(group)
    for origin in (record.origins[each.id] for each in group):
        before = origin.build - 1
        own = [f for f in rest if record.origins[f.id].fates == origin.fates]
        if origin.is_regression and _fate(record, rest, before) != origin.fates[before]:
            rest = [each for each in rest if each not in own]
            yield from _split(record, own)
    if rest:
        yield rest


def _fate(record: Record, group: Sequence[Finding], build: int) -> str:
    fates: list[str] = []
    for finding in group:
        origin = record.origins[finding.id]
        unreplayed = (FLAKY if finding.is_flaky else FAILS) if origin.build == build else None
        fates += filter(None, [origin.fates[build] if origin.fates else unreplayed])
    return min(fates, key=FATES.index, default=NOT_REPLAYED)


def _sighting(part: Record, group: Sequence[Finding]) -> str:
    if any(each in part.findings for each in group):
        return FOUND
    cells = {cell for each in group for cell in each.cells}
    return NOT_FOUND if any(f"{cell} pass" in part.tally.cells for cell in cells) else NOT_TRIED


def _fault(
    record: Record, parts: Sequence[Record], group: Sequence[Finding], alike: Sequence[Finding]
) -> Fault:
    """`group` is one of the parts into which `alike` was split."""

    def precedence(each: Finding) -> tuple[bool, bool, int, bool, int]:
        origin = record.origins[each.id]
        level = severity.rank(each.severity) if origin.is_regression else 0
        return not origin.is_regression, each.is_known, level, not each.is_shrunk, -origin.build

    group = sorted(group, key=precedence)
    if record.is_comparison:
        fates = tuple(_fate(record, group, build) for build in range(len(parts)))
    else:
        fates = tuple(_sighting(part, group) for part in parts)
    steps = {
        record.builds[build]: change
        for build, pair in enumerate(pairwise(fates), 1)
        if (change := _step(record, group, build, pair))
    }
    if group[0].verdict in GAP_VERDICTS:
        fates = tuple(GAP if each == FAILS else each for each in fates)
    related = [each for each in record.findings if each in alike or _lies_under(group[0], each)]
    widened_in = tuple(
        name
        for before, name in enumerate(record.builds[1:])
        if steps.get(name) == INTRODUCED and _fate(record, related, before) == FAILS
    )
    return Fault(tuple(group), fates, steps, widened_in)


def _step(record: Record, group: Sequence[Finding], build: int, fates: tuple[str, str]) -> str:
    origins = [record.origins[each.id] for each in group]
    if any(each.is_regression and each.build == build for each in origins):
        return LOST if group[0].verdict in GAP_VERDICTS else INTRODUCED
    is_better = any(each.fates[build - 1 : build + 1] == (FAILS, PASSES) for each in origins)
    return _STEPS.get(fates) or (PARTLY_FIXED if is_better else "")


@dataclass(frozen=True)
class Support:
    """The cells in which a build runs more, or less, on the device than the one before it."""

    build: str
    gained: tuple[str, ...]
    lost: tuple[str, ...]


def support(record: Record) -> list[Support]:
    """A comparison knows it case by case. Other runs know it of a cell's plainest case."""
    parts, found = record.by_target().values(), []
    for name, (old, new) in zip(record.builds[1:], pairwise(parts), strict=False):
        if record.is_comparison:
            gained = {cell for run in new.runs for cell in run.gained}
            lost = {cell for run in new.runs for cell in run.lost}
        else:
            gained, lost = _only_on(new, old), _only_on(old, new)
        found.append(Support(name, tuple(sorted(gained)), tuple(sorted(lost))))
    return found


def _only_on(one: Record, other: Record) -> set[str]:
    verdicts: dict[str, Counter[str]] = defaultdict(Counter)
    for key, count in other.tally.cells.items():
        cell, _, verdict = key.partition(" ")
        verdicts[cell][verdict] += count
    lacking = {cell for cell, own in verdicts.items() if own.keys() <= set(GAP_VERDICTS)}
    return lacking.intersection(one.tally.supported)

"""Merging stored records: shards of one search, several targets, or builds of one target."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from reports.record import builds, identity
from reports.record.builds import Origin
from reports.record.files import FormatError
from reports.record.finding import Finding, TargetInfo
from reports.record.run import Record, Run, in_order

Placed = tuple[Finding, Origin]


def merge_records(records: Sequence[Record]) -> Record:
    runs = tuple(run for each in records for run in each.runs)
    if any(each.is_comparison for each in records):
        _check_alike(records)
        placed = [[(f, each.origins[f.id]) for f in each.findings] for each in records]
        return records[0] if len(records) == 1 else of_builds(runs, merged_by_origin(placed))
    key = _build_key(runs)
    targets = {key(run.target): run.target for run in runs}
    kinds = {replace(each, version="").label for each in targets.values()}
    if len(targets) > 1 and len(kinds) == 1:
        places, names = list(targets), builds.names(list(targets.values()), is_ordered=False)
        runs = tuple(replace(run, build=names[places.index(key(run.target))]) for run in runs)
        placed = [[(f, Origin(places.index(key(f.target)))) for f in r.findings] for r in records]
        return of_builds(runs, merged_by_origin(placed))
    if len(records) == 1:
        return records[0]
    groups = identity.grouped([record.findings for record in records])
    runs = tuple(replace(run, build="") for run in runs)
    return Record(runs, in_order(map(identity.merged, groups.values())))


def _check_alike(records: Sequence[Record]) -> None:
    if not all(each.is_comparison for each in records):
        raise FormatError("a comparison cannot be merged with other runs; report them separately")
    if len(found := dict.fromkeys(", ".join(each.by_target()) for each in records)) > 1:
        raise FormatError(
            f"these comparisons are of different builds ({'; '.join(found)}); report them "
            "separately"
        )


def _build_key(runs: Sequence[Run]) -> Callable[[TargetInfo], tuple[str, str]]:
    """Shards run on several machines, where one build may lie at different paths."""
    is_sharded = any(run.shard for run in runs)
    return lambda target: (target.label, "" if is_sharded else builds.location(target))


def merged_by_origin(sources: Sequence[Sequence[Placed]]) -> list[Placed]:
    """Findings of one fault are joined only if they fared alike, so that no regression is lost."""
    found = []
    for origin in dict.fromkeys(origin for source in sources for _, origin in source):
        own = [[finding for finding, its in source if its == origin] for source in sources]
        found += [(identity.merged(group), origin) for group in identity.grouped(own).values()]
    return found


def of_builds(runs: Iterable[Run], placed: Iterable[Placed]) -> Record:
    """Builds give one fault the same id. A regression keeps it, or else the latest build."""
    findings: dict[str, Finding] = {}
    origins: dict[str, Origin] = {}
    for finding, origin in sorted(placed, key=lambda p: (not p[1].is_regression, -p[1].build)):
        name = identity.free_id(finding, findings)
        findings[name], origins[name] = replace(finding, id=name), origin
    return Record(tuple(runs), in_order(findings.values()), origins=origins)

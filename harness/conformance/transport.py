"""Events as plain data, for pytest-xdist's channel. Nothing that comes over it is unpickled."""

from dataclasses import asdict
from typing import Any

from harness.events import Event, Found, Gap, Pending, Progress, Started, Tried, Unproven
from reports.record.evidence import parse_evidence
from reports.record.finding import from_files, parse_target_info, to_files
from reports.record.run import HugeRun, parse_tally

_CARRIERS: dict[str, type[Found | Gap | Pending]] = {
    each.__name__: each for each in (Found, Gap, Pending)
}


def encode(event: Event) -> tuple[str, Any]:
    match event:
        case Started(target):
            body: Any = asdict(target)
        case Tried(run):
            body = asdict(run)
        case Unproven(problem):
            body = problem
        case Progress(tally, hits, samples, passing, evidence):
            body = (tally.to_json(), hits, samples, passing, asdict(evidence))
        case Found(finding) | Gap(finding) | Pending(finding):
            body = finding and to_files(finding)
        case _:
            raise TypeError(f"pytest has no use for {event}")
    return type(event).__name__, body


def decode(kind: str, body: Any) -> Event:
    if kind == "Started":
        return Started(parse_target_info(body))
    if kind == "Tried":
        return Tried(HugeRun(**body))
    if kind == "Unproven":
        return Unproven(str(body))
    if kind == "Progress":
        tally, hits, samples, passing, stored = body
        evidence = parse_evidence(stored)
        return Progress(parse_tally(tally), hits, samples, tuple(passing), evidence)
    return Pending(None) if body is None else _CARRIERS[kind](from_files(body, "a finding"))

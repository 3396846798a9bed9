"""index.html: one page that needs no other file and no network."""

import base64
import hashlib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import resources
from typing import Any

from markupsafe import Markup

from reference.cells import Cell
from reports.record.run import Record
from reports.render import support, wording
from reports.render.commands import replay_command
from reports.render.illustrations import illustrate
from reports.render.templating import environment
from reports.render.text import printable, show_evidence

_MOST_UNREACHED = 300


@dataclass(frozen=True)
class _Square:
    """One type and opset of a matrix. `key` finds its modes in the page's data."""

    key: str
    status: str


@dataclass(frozen=True)
class _Matrix:
    target: str
    rows: Sequence[tuple[str, Sequence[_Square | None]]]


def _matrices(record: Record) -> tuple[dict[str, list[_Matrix]], dict[str, Any]]:
    """For each operator a matrix for each target, and what a click on a square shows."""
    matrices: dict[str, list[_Matrix]] = defaultdict(list)
    details: dict[str, Any] = {}
    numbers = {each.id: number for number, each in enumerate(record.findings)}
    ops, columns = support.operators_shown(record), support.opsets_shown(record)
    for label, part in record.by_target().items():
        found = support.standings(part, record)
        for op in ops:
            rows = []
            for type_, opsets in support.by_type(found, op).items():
                squares: list[_Square | None] = []
                for opset in columns:
                    if modes := opsets.get(opset):
                        key = str(len(details))
                        details[key] = {
                            "name": f"{op}, {type_}, opset {opset}, on {label}",
                            "modes": [_mode(m, each, numbers) for m, each in modes.items()],
                        }
                        squares.append(_Square(key, support.together(modes.values()).status))
                    else:
                        squares.append(None)
                rows.append((type_, squares))
            matrices[op].append(_Matrix(label, rows))
    return matrices, details


def _mode(mode: str, standing: support.Standing, numbers: Mapping[str, int]) -> list[Any]:
    counts = ", ".join(f"{number:,} {verdict}" for verdict, number in standing.verdicts.items())
    findings = [numbers[each.id] for each in standing.findings]
    return [mode, standing.status, standing.obstacle or counts, findings]


def _overview(record: Record) -> dict[str, dict[str, dict[str, support.Overview]]]:
    """By group, then operator, then target."""
    found: dict[str, dict[str, dict[str, support.Overview]]] = defaultdict(dict)
    for op in support.operators_shown(record):
        found[support.GROUP_OF[op]][op] = {}
    for label, part in record.by_target().items():
        for each in support.overview(part):
            found[each.group][each.op][label] = each
    return found


def _coverage(record: Record) -> dict[str, Any]:
    statuses: Counter[str] = Counter()
    for part in record.by_target().values():
        statuses.update(each.support for each in support.standings(part).values())
    unreached = record.unreached
    return {"statuses": statuses, "unreached": unreached[:_MOST_UNREACHED], "total": len(unreached)}


def _occurrences(cells: Mapping[str, int]) -> str:
    parsed = [Cell.parse(each) for each in cells]
    if not parsed:
        return ""
    types, modes = sorted({c.type for c in parsed}), sorted({c.mode for c in parsed})
    where = [
        ", ".join(types),
        f"opsets {wording.ranges({c.opset for c in parsed})}",
        ", ".join(modes),
    ]
    return f"{wording.count(sum(cells.values()), 'failing case')}: {'; '.join(filter(None, where))}"


def _asset(name: str) -> str:
    return resources.files("reports.render").joinpath("templates", name).read_text(encoding="utf-8")


def page(record: Record) -> str:
    matrices, details = _matrices(record)
    script = _asset("page.js")
    return environment.get_template("page.html.jinja").render(
        record=record,
        matrices=matrices,
        details=details,
        coverage=_coverage(record),
        overview=_overview(record),
        opsets=support.opsets_shown(record),
        statuses=support.STATUSES,
        wording=wording,
        illustrate=illustrate,
        evidence=lambda finding: printable(show_evidence(finding)),
        occurrences=_occurrences,
        replay=lambda finding: replay_command(finding, finding.path),
        style=Markup(_asset("page.css")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )

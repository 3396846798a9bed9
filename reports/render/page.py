"""index.html: one page that needs no other file and no network."""

import base64
import hashlib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

from markupsafe import Markup

from reference.cells import Cell
from reports.record import builds, changes, severity
from reports.record.changes import Fault
from reports.record.finding import Finding
from reports.record.run import Record
from reports.record.status import conclude
from reports.render import audit, comparison, matrix, reach, rows, search_terms, support, wording
from reports.render.attachments import SCRIPT, Attachment, attachments
from reports.render.commands import replay_command
from reports.render.illustrations import Illustration, illustrate
from reports.render.templating import environment
from reports.render.text import printable, what_is_wrong

_MOST_UNREACHED = 300
# Shared among the findings: one alone may bring a reproducer of megabytes, and sixty may not.
_ATTACHED_CHARACTERS, _LEAST_SHARE = 6_000_000, 30_000
_SEVERITY_SIGNS = dict(zip(severity.LEVELS, "■▲◆≈●○", strict=True))


@dataclass(frozen=True)
class _Target:
    """What the header says of one target."""

    label: str
    record: Record
    overview: Sequence[support.Overview]


@dataclass(frozen=True)
class _Entry:
    """A finding, with all that the page shows of it. Of several builds, it stands for `fault`."""

    finding: Finding
    fault: Fault | None
    what_is_wrong: str
    picture: Illustration
    occurrences: str
    replay: str
    attachments: Sequence[Attachment]
    terms: search_terms.Terms

    @property
    def status(self) -> str:
        return self.fault.change if self.fault else "known" if self.finding.is_known else "new"

    @property
    def findings(self) -> Sequence[Finding]:
        return self.fault.findings if self.fault else [self.finding]


def _rows(record: Record) -> list[rows.Row]:
    """Of several builds, each fault has its own, since the builds may differ in each."""
    return [rows.Row([each.shown]) for each in changes.faults(record)] or rows.rows(record.findings)


def _entries(
    record: Record, shown: Sequence[Finding], folder: Path, opsets: tuple[int, ...]
) -> list[_Entry]:
    faults = {each.shown: each for each in changes.faults(record)}
    share = max(_ATTACHED_CHARACTERS // max(len(shown), 1), _LEAST_SHARE)
    ran = {label: search_terms.cells_that_ran(x) for label, x in record.by_target().items()}
    return [
        _Entry(
            each,
            faults.get(each),
            printable(what_is_wrong(each)),
            illustrate(each),
            _occurrences(each.cells),
            replay_command(each, str(folder / each.path)),
            attachments(each, share),
            search_terms.terms(each, opsets, ran[record.label_of(each)]),
        )
        for each in shown
    ]


def _occurrences(cells: Mapping[str, int]) -> str:
    parsed = [Cell.parse(each) for each in cells]
    if not parsed:
        return ""
    types, modes = sorted({c.type for c in parsed}), sorted({c.mode for c in parsed})
    where = [
        ", ".join(types),
        reach.name_opsets({c.opset for c in parsed}),
        ", ".join(modes),
    ]
    return f"{wording.count(sum(cells.values()), 'failing case')}: {'; '.join(filter(None, where))}"


def _overview(
    record: Record, targets: Sequence[_Target]
) -> dict[str, dict[str, dict[str, support.Overview]]]:
    """By group, then operator, then target."""
    found: dict[str, dict[str, dict[str, support.Overview]]] = defaultdict(dict)
    groups = support.group_of()
    for op in support.operators_shown(record):
        found[groups[op]][op] = {}
    for target in targets:
        for each in target.overview:
            found[each.group][each.op][target.label] = each
    return found


def _asset(name: str) -> str:
    return resources.files("reports.render").joinpath("templates", name).read_text(encoding="utf-8")


def page(record: Record, folder: Path) -> str:
    """`folder` is where the run lies, as the user named it."""
    parts, opsets = record.by_target(), support.opsets_shown(record)
    targets = [_Target(label, part, support.overview(part)) for label, part in parts.items()]
    listed, new = _rows(record), record.new
    entries = _entries(record, [each for row in listed for each in row.findings], folder, opsets)
    numbers = {f.id: number for number, entry in enumerate(entries) for f in entry.findings}
    matrices = matrix.matrices(record, numbers)
    squares = matrix.numbered(matrices)
    script = _asset("page.js")
    return environment.get_template("page.html.jinja").render(
        record=record,
        status=conclude(record).status,
        targets=targets,
        rows=listed,
        entries={each.finding: each for each in entries},
        changes=comparison.labels(record),
        new=[each.finding for each in entries if each.finding in new],
        anchors={name: entries[number].finding.id for name, number in numbers.items()},
        change_counts=comparison.counts([each.fault for each in entries if each.fault]),
        directory=printable(str(Path.cwd())),
        overview=_overview(record, targets),
        matrices=matrices,
        squares=squares,
        opsets=opsets,
        coverage=Counter(s.status for p in parts.values() for s in support.standings(p).values()),
        most_unreached=_MOST_UNREACHED,
        severity_signs=_SEVERITY_SIGNS,
        audit=audit,
        builds=builds,
        comparison=comparison,
        reach=reach,
        support=support,
        wording=wording,
        data={
            "squares": [each.modes for each in squares],
            "signs": support.STATUSES,
            "opsetsAndTypes": search_terms.opsets_and_types(),
            "script": SCRIPT,
        },
        style=Markup(_asset("page.css")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )

"""How an audited model's nodes fared, in plain words and as a chart."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from reports.record import audited
from reports.record.audited import AuditedNode
from reports.record.run import Record, Run
from reports.render.wording import count

GENERATED = "On generated values, which the model's own inputs did not lead to"
_ORDER = (*audited.WRONG_ONES, audited.FALLS_BACK, audited.UNSUPPORTED, audited.INVALID)
_WIDTH, _HEIGHT = 640, 120
# The chart runs from a thousandth of what is allowed to a thousand times as much.
_DECADES = 3
_TICKS = ((1e-3, "≤0.1%"), (0.03, "3%"), (1, "allowed"), (30, "30 times"), (1e3, "≥1,000"))


@dataclass(frozen=True)
class Row:
    """Nodes that fared alike, as the first of them and the names of all. `target` is empty unless
    the record has several."""

    node: AuditedNode
    names: Sequence[str]
    target: str

    @property
    def subject(self) -> str:
        others = f" and {len(self.names) - 1:,} more" if self.names[1:] else ""
        return f"{self.names[0]}{others} ({self.node.op}){self.target and f' on {self.target}'}"

    @property
    def line(self) -> str:
        return ": ".join(filter(None, [self.subject, self.node.status, self.node.detail]))

    @property
    def error(self) -> str:
        """The worst of its nodes', against what is allowed."""
        if (error := self.node.error) is None:
            return ""
        return (
            f"{error:.0%}" if error <= 1 else f"{error:,.3g} times" if error < 1e3 else "far more"
        )

    @property
    def is_right(self) -> bool:
        return self.node.status in audited.RIGHT_ONES


@dataclass(frozen=True)
class Chart:
    """`within` is a path with a dot for each right node. Each other dot has its place and label."""

    caption: str
    within: str
    beyond: Sequence[tuple[float, float, str]]
    ticks: Sequence[tuple[float, str]]
    nodes: int


def _audits(record: Record) -> list[Run]:
    return [run for run in record.runs if run.command == "audit" and run.nodes]


def counts(record: Record) -> list[str]:
    """A sentence for each audit in the record."""
    audits = [run for run in _audits(record) if run.is_complete]
    return [f"{_subject(run, is_merged=len(audits) > 1)}: {_counts(run.nodes)}." for run in audits]


def _subject(run: Run, *, is_merged: bool) -> str:
    return f"{run.model or 'The model'}{f' on {run.label}' if is_merged else ''}"


def _counts(nodes: Sequence[AuditedNode]) -> str:
    statuses = Counter(node.status for node in nodes)
    right = sum(statuses[each] for each in audited.RIGHT_ONES)
    wrong, imprecise, elsewhere = (statuses[each] for each in _ORDER[:3])
    rest = len(nodes) - right - wrong - imprecise - elsewhere
    text = (
        f"of {count(len(nodes), 'node')}, {right:,} right, {wrong:,} wrong, {imprecise:,} "
        f"imprecise, {elsewhere:,} falling back and {rest:,} not judged"
    )
    if not (work := sum(node.work for node in nodes)):
        return text
    # It is rounded down, so that 100% means all.
    permille = 1000 * sum(node.work for node in nodes if node.status in audited.JUDGED) // work
    return f"{text}; {permille / 10:g}% of the arithmetic judged"


def rows(record: Record, *, generated: bool = False) -> list[Row]:
    """Wrong nodes come first and right ones last, each in the order of the graph."""
    alike: dict[tuple[str, AuditedNode], list[AuditedNode]] = {}
    audits = _audits(record)
    for run in audits:
        is_mixed = len({each.model for each in audits}) > 1
        target = (_subject(run, is_merged=True) if is_mixed else run.label) if audits[1:] else ""
        for node in run.on_generated if generated else run.nodes:
            plain = replace(node, name="", work=0, error=None, assumptions=())
            alike.setdefault((target, plain), []).append(node)
    found = [_row(nodes, target) for (target, _), nodes in alike.items()]
    return sorted(found, key=_rank)


def _row(nodes: Sequence[AuditedNode], target: str) -> Row:
    errors = [node.error for node in nodes if node.error is not None]
    notes = tuple(dict.fromkeys(note for node in nodes for note in node.assumptions))
    first = replace(nodes[0], error=max(errors, default=None), assumptions=notes)
    return Row(first, [node.name for node in nodes], target)


def _rank(row: Row) -> int:
    status = row.node.status
    return _ORDER.index(status) if status in _ORDER else len(_ORDER) + row.is_right


def charts(record: Record) -> list[Chart]:
    audits = [run for run in _audits(record) if any(x.error is not None for x in run.nodes)]
    return [_chart(run, _subject(run, is_merged=True)) for run in audits]


def _chart(run: Run, caption: str) -> Chart:
    within, beyond = dict[str, None](), []
    for place, node in enumerate(run.nodes):
        if node.error is not None:
            x, y = round(_WIDTH * (place + 0.5) / len(run.nodes)), _height(node.error)
            if node.status in audited.WRONG_ONES:
                beyond.append((x, y, f"{node.name} ({node.op}): {node.status}"))
            else:
                within[f"M{x} {y}h0"] = None
    ticks = [(_height(each), label) for each, label in _TICKS]
    return Chart(caption, "".join(within), beyond, ticks, len(run.nodes))


def _height(error: float) -> int:
    decades = min(max(math.log10(error or 10**-_DECADES), -_DECADES), _DECADES)
    return round(_HEIGHT * (1 - decades / _DECADES) / 2)

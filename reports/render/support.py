"""The matrix of a record: what each operator, type, opset and mode did."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from reference.case import OPSETS
from reference.cells import Cell, cell_of, cells, uncovered
from reference.registry import DEFAULT_OPERATORS, GROUPS, REGISTRATIONS
from reference.scope import ALL_OPSETS
from reports.record.cause import GAP_VERDICTS, GAPS
from reports.record.finding import Finding
from reports.record.run import Record, Selected
from reports.render import wording

# Each status with its sign, which tells it from the others without colour, and its meaning.
STATUSES = {
    "fail": ("✗", "a finding that no baseline knows"),
    "known": ("!", "a known finding"),
    "suspect": ("✗?", "its own cases passed, but a finding's conditions cover it"),
    "partial": ("◐", "some cases pass, and others fall back or are unsupported"),
    "fallback": ("↓", "ran on another device"),
    "unsupported": ("∅", "not implemented"),
    "pass": ("✓", "right, on the device"),
    "partly covered": ("✓/", "right where it is judged, but the reference lacks some of its types"),
    "partly tried": ("✓?", "right where it was tried, but some of its cells had no defined case"),
    "not tried": ("·", "no defined case was run"),
    "not covered": ("/", "the reference does not judge this version or type"),
}
UNTRIED = ("not tried", "not covered")


def group_of() -> dict[str, str]:
    """Each operator's group, in the order in which operators are shown."""
    groups = {"default": DEFAULT_OPERATORS, **GROUPS}
    return {op: group for group, ops in groups.items() for op in ops}


@dataclass(frozen=True)
class Standing:
    """`verdicts` counts defined, lone nodes, and `failing` every case that met a finding.

    `obstacle` says why the cell is not covered, if it is not. The conditions of the findings in
    `suspects` cover it, though none of its cases met them.
    """

    verdicts: Mapping[str, int]
    findings: tuple[Finding, ...]
    failing: int = 0
    obstacle: str = ""
    suspects: tuple[Finding, ...] = ()

    @property
    def support(self) -> str:
        """The status without regard to findings: where the cases ran."""
        if self.obstacle:
            return "not covered"
        gaps = [name for name in GAPS if name in self.verdicts]
        if "opset-hole" in self.verdicts:
            gaps.append("unsupported")
        if "pass" in self.verdicts:
            return "partial" if gaps else "pass"
        return gaps[0] if gaps else "not tried"

    @property
    def status(self) -> str:
        is_failing = self.verdicts.keys() & {"mismatch", "crash", "timeout"}
        findings = self.findings
        if self.support in GAPS and not is_failing:
            # A model that does not load, or a bad rewrite, says nothing of a kernel that is absent.
            findings = tuple(f for f in findings if f.verdict in GAP_VERDICTS)
        if findings:
            return "known" if all(each.is_known for each in findings) else "fail"
        # A run that was killed has counted failures that it had not yet put under their finding.
        is_refused = "refused" in self.verdicts and self.support not in GAPS
        if is_failing or is_refused:
            return "fail"
        return "suspect" if self.suspects and "pass" in self.verdicts else self.support

    @property
    def cases(self) -> Counter[str]:
        """By verdict, with all that count against the cell as "fail"."""
        if self.status not in ("fail", "known"):
            return Counter(self.verdicts)
        failed = {"mismatch", "crash", "timeout", "refused"}
        failed.update(cause.verdict for each in self.findings for cause in each.causes)
        alone = sum(number for name, number in self.verdicts.items() if name in failed)
        others = {name: number for name, number in self.verdicts.items() if name not in failed}
        return Counter({"fail": max(self.failing, alone), **others})


def listed(counts: Mapping[str, int]) -> str:
    """For example: 3 fail, 18 pass."""
    return ", ".join(f"{number:,} {name}" for name, number in counts.items() if number)


def status_of_all(standings: Collection[Standing]) -> str:
    """Several cells pass only if each of them ran."""
    verdicts: Counter[str] = Counter()
    findings: dict[str, Finding] = {}
    for standing in standings:
        verdicts.update(standing.verdicts)
        findings |= {each.id: each for each in standing.findings}
    obstacle = min((each.obstacle for each in standings), default="")
    suspects = tuple(finding for each in standings for finding in each.suspects)
    status = Standing(verdicts, tuple(findings.values()), 0, obstacle, suspects).status
    has_untried = any(each.status == "not tried" for each in standings)
    return "partly tried" if status == "pass" and has_untried else status


def standings(record: Record, whole: Record | None = None) -> dict[Cell, Standing]:
    """For a record of one target, every cell of its operators and opsets, or of those of `whole`.

    Only defined, lone nodes count towards support. A finding marks every cell where it occurred,
    and that of its own case.
    """
    verdicts: dict[str, Counter[str]] = defaultdict(Counter)
    for key, count in record.tally.cells.items():
        cell, _, verdict = key.partition(" ")
        verdicts[cell][verdict] += count
    findings = defaultdict(list)
    failing: Counter[str] = Counter()
    for finding in record.findings:
        failing.update(finding.cells)
        own = [] if finding.foreign else [str(cell_of(finding.case))]
        for cell in dict.fromkeys([*finding.cells, *own]):
            findings[cell].append(finding)
    found, opsets = {}, opsets_shown(whole or record)
    for op in operators_shown(whole or record) or DEFAULT_OPERATORS:
        of_kernels = [f for f in record.findings if f.op == op and _is_of_a_kernel(f)]
        for each in cells(op, opsets):
            name = str(each)
            suspects = tuple(f for f in of_kernels if any(c.covers(each) for c in f.causes))
            found[each] = Standing(
                verdicts[name], tuple(findings[name]), failing[name], "", suspects
            )
        for each, why in uncovered(op, opsets).items():
            found[each] = Standing({}, (), obstacle=why)
    return found


def _is_of_a_kernel(finding: Finding) -> bool:
    """Whether it speaks of the cells that it covers. A gap speaks only of where it was seen."""
    return not finding.foreign and finding.verdict not in GAP_VERDICTS


def by_type(found: Mapping[Cell, Standing], op: str) -> dict[str, dict[int, dict[str, Standing]]]:
    """One operator's cells, by type, then opset, then mode."""
    table: dict[str, dict[int, dict[str, Standing]]] = defaultdict(lambda: defaultdict(dict))
    for cell, standing in found.items():
        if cell.op == op:
            table[cell.type][cell.opset][cell.mode] = standing
    return table


def operators_shown(record: Record) -> list[str]:
    """Those that were asked for or met, group by group."""
    shown = {key.partition("-")[0] for key in record.tally.cells} | {f.op for f in record.findings}
    shown.update(*(run.selection.operators for run in record.runs), *record.left_out.values())
    return [op for op in group_of() if op in shown]


def opsets_shown(record: Record) -> tuple[int, ...]:
    """The default ones, and any other that was asked for or met."""
    met = [key.partition(" ")[0] for key in record.tally.cells]
    met += [cell for finding in record.findings for cell in finding.cells]
    shown = {*OPSETS, *(Cell.parse(each).opset for each in met)}
    shown.update(*(run.selection.opsets for run in record.runs))
    return tuple(each for each in ALL_OPSETS if each in shown)


@dataclass(frozen=True)
class Overview:
    """How one operator fared on one target. `cells` counts those that were tried, by status, and
    `untried` those that were selected and not tried."""

    op: str
    cells: Mapping[str, int]
    untried: int
    findings: tuple[Finding, ...]
    left_out: tuple[str, ...]

    @property
    def group(self) -> str:
        return REGISTRATIONS[self.op].group

    @property
    def status(self) -> str:
        """The worst, where passes beside gaps count as "partial"."""
        if self.findings:
            return "known" if all(each.is_known for each in self.findings) else "fail"
        if "pass" in self.cells and self.cells.keys() & GAPS and "fail" not in self.cells:
            return "partial"
        if list(self.cells) == ["pass"] and self.untried:
            return "partly tried"
        if list(self.cells) == ["pass"] and self.uncovered:
            return "partly covered"
        return next(iter(self.cells), "not covered" if self.uncovered else "not tried")

    @property
    def uncovered(self) -> str:
        """For example: not covered on string."""
        return "; ".join(each for each in self.left_out if each.startswith("not covered"))

    @property
    def counts(self) -> str:
        return listed({**self.cells, "not tried": self.untried})


def count_findings(findings: Collection[Finding], changes: Mapping[str, str]) -> str:
    """Of several builds, `changes` says for each finding's id what became of it."""
    if changes:
        return listed(Counter(changes[each.id] for each in findings))
    known = sum(each.is_known for each in findings)
    numbers = {"new finding": len(findings) - known, "known finding": known}
    return ", ".join(wording.count(number, noun) for noun, number in numbers.items() if number)


def _is_selected(cell: Cell, selection: Selected) -> bool:
    """A run without a selection, such as an audit, is measured against every cell."""
    wanted = (selection.operators, selection.opsets, selection.types, selection.modes)
    return all(not some or value in some for value, some in zip(cell, wanted, strict=True))


def overview(record: Record) -> list[Overview]:
    """A line for each operator, for a record of one target."""
    tried: Counter[tuple[str, str]] = Counter()
    untried: Counter[str] = Counter()
    for cell, standing in standings(record).items():
        if (status := standing.status) not in UNTRIED:
            tried[cell.op, status] += 1
        elif status == "not tried":
            untried[cell.op] += any(_is_selected(cell, run.selection) for run in record.runs)
    return [
        Overview(
            op,
            {status: tried[op, status] for status in STATUSES if tried[op, status]},
            untried[op],
            tuple(each for each in record.findings if each.op == op),
            tuple(reason for reason, ops in record.left_out.items() if op in ops),
        )
        for op in operators_shown(record)
    ]

"""The matrix of a record: what each operator, type, opset and mode did."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from reference.case import OPSETS
from reference.cells import Cell, cells, uncovered
from reference.ops import DEFAULT_OPERATORS, GROUPS
from reference.scope import ALL_OPSETS
from reports.record.cause import GAPS
from reports.record.finding import Finding
from reports.record.run import Record
from reports.render import wording

# Each status with its sign, which tells it from the others without colour, and its meaning.
STATUSES = {
    "fail": ("✗", "a new finding"),
    "known": ("!", "a known finding"),
    "partial": ("◐", "some cases pass, and others fall back or are unsupported"),
    "fallback": ("↓", "ran on another device"),
    "unsupported": ("∅", "not implemented"),
    "pass": ("✓", "right, on the device"),
    "not tried": ("·", "no defined case was run"),
    "not covered": ("/", "the reference does not judge this version or type"),
}
# Each operator's group, in the order in which operators are shown.
GROUP_OF = {
    op: group for group, ops in {"default": DEFAULT_OPERATORS, **GROUPS}.items() for op in ops
}


@dataclass(frozen=True)
class Standing:
    """`obstacle` says why the cell is not covered, if it is not."""

    verdicts: Mapping[str, int]
    findings: tuple[Finding, ...]
    obstacle: str = ""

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
            findings = tuple(f for f in findings if f.verdict in (*GAPS, "opset-hole"))
        if findings:
            return "known" if all(each.is_known for each in findings) else "fail"
        # A run that was killed has counted failures that it had not yet put under their finding.
        is_refused = "refused" in self.verdicts and self.support not in GAPS
        return "fail" if is_failing or is_refused else self.support


def together(standings: Collection[Standing]) -> Standing:
    verdicts: Counter[str] = Counter()
    findings: dict[str, Finding] = {}
    for standing in standings:
        verdicts.update(standing.verdicts)
        findings |= {each.id: each for each in standing.findings}
    obstacle = min((each.obstacle for each in standings), default="")
    return Standing(verdicts, tuple(findings.values()), obstacle)


def standings(record: Record, whole: Record | None = None) -> dict[Cell, Standing]:
    """For a record of one target, every cell of its operators and opsets, or of those of `whole`.

    Only defined, lone nodes count towards support. A finding marks every cell where it occurred.
    """
    verdicts: dict[str, Counter[str]] = defaultdict(Counter)
    for key, count in record.tally.cells.items():
        cell, _, verdict = key.partition(" ")
        verdicts[cell][verdict] += count
    findings = defaultdict(list)
    for finding in record.findings:
        for cell in finding.cells:
            findings[cell].append(finding)
    found, opsets = {}, opsets_shown(whole or record)
    for op in operators_shown(whole or record) or DEFAULT_OPERATORS:
        for each in cells(op, opsets):
            found[each] = Standing(verdicts.get(str(each), {}), tuple(findings.get(str(each), ())))
        found |= {each: Standing({}, (), why) for each, why in uncovered(op, opsets).items()}
    return found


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
    return [op for op in GROUP_OF if op in shown]


def opsets_shown(record: Record) -> tuple[int, ...]:
    """The default ones, and any other that was asked for or met."""
    met = [key.partition(" ")[0] for key in record.tally.cells]
    met += [cell for finding in record.findings for cell in finding.cells]
    shown = {*OPSETS, *(Cell.parse(each).opset for each in met)}
    shown.update(*(run.selection.opsets for run in record.runs))
    return tuple(each for each in ALL_OPSETS if each in shown)


@dataclass(frozen=True)
class Overview:
    """How one operator fared on one target. `cells` counts those that were tried, by status."""

    op: str
    cells: Mapping[str, int]
    findings: tuple[Finding, ...]
    left_out: tuple[str, ...]

    @property
    def group(self) -> str:
        return GROUP_OF[self.op]

    @property
    def status(self) -> str:
        """The worst, where passes beside gaps count as "partial"."""
        if self.findings:
            return "known" if all(each.is_known for each in self.findings) else "fail"
        if "pass" in self.cells and self.cells.keys() & GAPS and "fail" not in self.cells:
            return "partial"
        is_uncovered = any(each.startswith("not covered") for each in self.left_out)
        return next(iter(self.cells), "not covered" if is_uncovered else "not tried")

    @property
    def counts(self) -> str:
        return ", ".join(f"{number:,} {status}" for status, number in self.cells.items())

    @property
    def found(self) -> str:
        known = sum(each.is_known for each in self.findings)
        numbers = {"new finding": len(self.findings) - known, "known finding": known}
        return ", ".join(wording.count(number, noun) for noun, number in numbers.items() if number)


def overview(record: Record) -> list[Overview]:
    """A line for each operator, for a record of one target."""
    tried = Counter((cell.op, each.status) for cell, each in standings(record).items())
    statuses = [each for each in STATUSES if each not in ("not tried", "not covered")]
    return [
        Overview(
            op,
            {status: tried[op, status] for status in statuses if tried[op, status]},
            tuple(each for each in record.findings if each.op == op),
            tuple(reason for reason, ops in record.left_out.items() if op in ops),
        )
        for op in operators_shown(record)
    ]

"""The matrix of a record: what each operator, type, opset and mode did."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from reference.cells import Cell, cells
from reference.ops import DEFAULT_OPERATORS, OPERATORS
from reports.record.cause import GAPS
from reports.record.finding import Finding
from reports.record.run import Record

# Each status with its sign, which tells it from the others without colour, and its meaning.
STATUSES = {
    "fail": ("✗", "a new finding"),
    "known": ("!", "a known finding"),
    "partial": ("◐", "some cases pass, and others fall back or are unsupported"),
    "fallback": ("↓", "ran on another device"),
    "unsupported": ("∅", "not implemented"),
    "pass": ("✓", "right, on the device"),
    "not tried": ("·", "no defined case was run"),
}


@dataclass(frozen=True)
class Standing:
    verdicts: Mapping[str, int]
    findings: tuple[Finding, ...]

    @property
    def support(self) -> str:
        """The status without regard to findings: where the cases ran."""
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


def together(standings: Iterable[Standing]) -> Standing:
    verdicts: Counter[str] = Counter()
    findings: dict[str, Finding] = {}
    for standing in standings:
        verdicts.update(standing.verdicts)
        findings |= {each.id: each for each in standing.findings}
    return Standing(verdicts, tuple(findings.values()))


def standings(record: Record, ops: Iterable[str] = ()) -> dict[Cell, Standing]:
    """For a record of one target: every cell of the default operators, those tried, and `ops`.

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
    return {
        cell: Standing(verdicts.get(str(cell), {}), tuple(findings.get(str(cell), ())))
        for op in dict.fromkeys([*DEFAULT_OPERATORS, *operators_tried(record), *ops])
        for cell in cells(op)
    }


def by_type(found: Mapping[Cell, Standing], op: str) -> dict[str, dict[int, dict[str, Standing]]]:
    """One operator's cells, by type, then opset, then mode."""
    table: dict[str, dict[int, dict[str, Standing]]] = defaultdict(lambda: defaultdict(dict))
    for cell, standing in found.items():
        if cell.op == op:
            table[cell.type][cell.opset][cell.mode] = standing
    return table


def operators_tried(record: Record) -> list[str]:
    tried = {key.partition("-")[0] for key in record.tally.cells} | {f.op for f in record.findings}
    return [op for op in OPERATORS if op in tried]

"""What `accept` does: a run's findings and evidence become part of a baseline."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from itertools import groupby

from harness.errors import UsageError
from harness.triage.witnesses import Keys, cover, keys_of
from reference.case import Case
from reference.cells import Cell
from reference.graph.evaluation import evaluate
from reference.registry import OPERATORS
from reference.traits import Setting, Traits
from reports.record import identity
from reports.record.baseline import Baseline, Entry, WrongResults, pack_reproducer
from reports.record.cause import GAP_VERDICTS, GAPS, Cause
from reports.record.evidence import op_of, parse_witness
from reports.record.finding import Finding
from reports.record.run import Record, Run
from strategies import profile

# For each cause: the passing witnesses nearest to it, and wrong results.
_NEAREST, _WRONG = 6, 8


def with_only(record: Record, name: str) -> Record:
    """The record as if this were its one finding, and another that broke evidence had not run."""
    own = [each for each in record.findings if each.id == name]
    if not own:
        raise UsageError(f"its run does not list {name}; copy the finding elsewhere to accept it")
    others = {each.op for each in record.new if each not in own and _breaks_evidence(each)}
    if _breaks_evidence(own[0]) and own[0].op in others:
        raise UsageError(
            f"other findings of {own[0].op} go against the same evidence as {name}; mend them "
            "first, or accept the whole run"
        )
    unaccepted = {each.op for each in record.new if each not in own}
    runs = (_without_wrong_results(_without(run, others), unaccepted) for run in record.runs)
    return replace(record, runs=tuple(runs), findings=(own[0],))


def _breaks_evidence(finding: Finding) -> bool:
    return finding.causes[0].symptom.is_unlike_baseline or finding.verdict in GAP_VERDICTS


def _without(run: Run, ops: Collection[str]) -> Run:
    """Of these operators, the baseline then keeps what it has."""

    def is_kept(cell: str) -> bool:
        return cell.partition("-")[0] not in ops

    cells = Counter({key: number for key, number in run.tally.cells.items() if is_kept(key)})
    checked = {cell: line for cell, line in run.evidence.checked.items() if is_kept(cell)}
    broken = tuple(each for each in run.evidence.broken if op_of(each) not in ops)
    evidence = replace(run.evidence, checked=checked, broken=broken)
    return replace(run, tally=replace(run.tally, cells=cells), evidence=evidence)


def _without_wrong_results(run: Run, ops: Collection[str]) -> Run:
    wrong = tuple((op, checksum) for op, checksum in run.evidence.wrong if op not in ops)
    return replace(run, evidence=replace(run.evidence, wrong=wrong))


def accepted(baseline: Baseline, record: Record, reason: str = "", *, drop_fixed: bool) -> Baseline:
    """`baseline` with the record's findings, support and evidence. Its entries stay, and so do
    their reasons, unless there is only one finding to give the `reason` to."""
    fixed = {each.id for each in record.fixed if drop_fixed}
    entries = {each.id: each for each in baseline.entries if each.id not in fixed}
    # To accept a regression is to drop the evidence against it. An entry would hide the next one.
    regressions = [f for f in record.new if f.causes[0].symptom.is_unlike_baseline]
    faults = [each for each in record.findings if each not in regressions]
    is_replay = any(run.command == "replay" for run in record.runs)
    # `judge` cannot prove a witness. Its evidence is which of the exported cases passed.
    is_judged = all(run.command == "judge" for run in record.runs) and record.evidence.checked
    has_evidence = record.evidence.witnesses or is_judged
    if is_replay or (record.tally.supported and not has_evidence):
        faults = list(map(_narrowed, faults))
    for finding in faults:
        same = (e for e in entries.values() if identity.is_same_entry(e.id, e.causes, finding))
        entry = next(same, Entry(identity.free_id(finding, entries), ()))
        causes = reduce(identity.joined, finding.causes, entry.causes)
        reproducer = entry.reproducer or pack_reproducer(finding)
        why = (entry.reason or reason) if record.findings[1:] else (reason or entry.reason)
        entries[entry.id] = replace(entry, causes=causes, reproducer=reproducer, reason=why)

    tally, evidence = record.tally, record.evidence
    # A cell in which nothing ran on the device any more has lost its support, with consent.
    outcomes = [key.split(" ") for key in tally.cells]
    lost = {cell for cell, verdict in outcomes if verdict in (*GAPS, "opset-hole")}
    lost |= {cell for each in record.new if each.verdict in GAPS for cell in each.cells}
    supported = {cell for cell in baseline.supported if str(cell) not in lost}
    supported |= set(map(Cell.parse, tally.supported))
    lines = {**baseline.checked, **evidence.checked}
    checked = {cell: line for cell, line in lines.items() if line}

    new = [cause for each in faults if not each.is_known for cause in each.causes]
    kept = [w for w in baseline.witnesses if w not in evidence.broken and not _meets(w, new)]
    known = [cause for entry in entries.values() for cause in entry.causes]
    witnesses = _chosen(dict.fromkeys([*kept, *evidence.witnesses]), known)
    ordered = tuple(entries[name] for name in sorted(entries))
    wrong = replace(baseline, entries=ordered).accepted_results() | set(evidence.wrong)
    return Baseline(
        ordered,
        frozenset(supported),
        checked,
        tuple(sorted(witnesses)),
        wrong=tuple(_rows(wrong, ordered)),
    )


def _rows(wrong: Iterable[tuple[str, str]], entries: Sequence[Entry]) -> Iterator[WrongResults]:
    for op, own in groupby(sorted(wrong), lambda each: each[0]):
        ids = tuple(each.id for each in entries if each.causes[0].op == op)
        yield WrongResults(op, ids, " ".join(checksum for _, checksum in own))


def _meets(witness: str, causes: Sequence[Cause]) -> bool:
    own = [cause for cause in causes if cause.op == op_of(witness) and cause.op in OPERATORS]
    return any(cause.is_met(*_profile(parse_witness(witness)[0])) for cause in own)


def _profile(case: Case) -> tuple[Traits, dict[str, Setting]]:
    return profile.traits(case, evaluate(case)), profile.settings(case)


def _narrowed(finding: Finding) -> Finding:
    """Without witnesses, as in a replay or a killed run, an entry could hide any other fault."""
    if finding.is_known or finding.foreign or finding.huge:
        return finding
    traits, settings = _profile(finding.case)
    where = {name: (value,) for name, value in settings.items()}
    causes = dict.fromkeys(each.failure for each in finding.causes)
    return replace(finding, causes=tuple(Cause(*each, traits, where) for each in causes))


def _chosen(witnesses: Iterable[str], causes: Sequence[Cause]) -> set[str]:
    """Jobs, shards and earlier runs bring much the same, so most can go."""
    chosen = {each for each in witnesses if op_of(each) not in OPERATORS}
    for op in OPERATORS:
        own = [cause for cause in causes if cause.op == op]
        passing: dict[str, Keys] = {}
        near: dict[tuple[str, bool], list[tuple[int, int, str]]] = defaultdict(list)
        for witness in (each for each in witnesses if op_of(each) == op):
            case, returned = parse_witness(witness)
            traits, settings = _profile(case)
            if not returned:
                passing[witness] = keys_of(witness, traits, settings, own)
            for cause in own:
                misses = len(cause.needs.keys() - traits) + (not cause.admits(settings))
                if not (returned and misses):
                    # Of wrong results the longest tell most, and of passes the shortest.
                    order = -len(witness) if returned else len(witness)
                    near[cause.key, bool(returned)].append((misses, order, witness))
        chosen.update(cover(passing))
        for (_, is_wrong), found in near.items():
            chosen.update(each[-1] for each in sorted(found)[: _WRONG if is_wrong else _NEAREST])
    return chosen

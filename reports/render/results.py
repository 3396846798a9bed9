"""How a whole run went, in plain words."""

from collections.abc import Mapping

from reference.intervals.precision import ALLOWANCES
from reports.record.run import NOT_RUN, HugeRun, Record, is_judged
from reports.record.status import INCONCLUSIVE, SKIPPED, TOO_SLOW, conclude
from reports.render import comparison
from reports.render.titles import title
from reports.render.wording import SHALLOW, count, listing, notice

# A search with fewer cases than this has not even met each kind of input once.
_FEW_CASES = 500
# By the exit status.
OUTCOMES = ("Passed", "Failed", "Incomplete")


def result(record: Record) -> str:
    """The outcome and its reason, in one sentence."""
    return f"{OUTCOMES[conclude(record).status]}: {reason(record)}"


def reason(record: Record) -> str:
    sentence = comparison.result(record) if record.builds else _found(record)
    problems = conclude(record).problems
    return f"{sentence}, but {listing(problems)}." if problems else f"{sentence}."


def _found(record: Record) -> str:
    tally, conclusion = record.tally, conclude(record)
    noun = "new finding" if novelty(record) == "new" else "finding"
    parts = [count(len(record.new), noun)] if record.new else []
    if number := len(conclusion.objections):
        verb = "disagrees" if number == 1 else "disagree"
        stored = f"{count(number, 'stored output')} {verb} with the reference"
        is_audit = any(run.command == "audit" and run.objections for run in record.runs)
        parts.append(f"{count(number, 'fault')} without a reproducer" if is_audit else stored)
    found = ", and ".join(parts) or f"no {noun}"
    counts = {"known": len(record.known), "fixed": len(record.fixed)}
    counts[f"milder than --fail-on {record.fail_on}"] = len(record.new) - len(conclusion.failures)
    others = [f"{number} {word}" for word, number in counts.items() if number]
    sentence = f"{found} in {count(tally.cases, 'case')} on {listing(list(record.by_target()))}"
    return f"{sentence} ({', '.join(others)})" if others else sentence


def novelty(record: Record) -> str:
    """The word for a finding that no baseline knows. One that is replayed is not new."""
    return "failing" if all(run.command == "replay" for run in record.runs) else "new"


def _counted(record: Record, texts: Mapping[str, str]) -> list[str]:
    counts = record.tally.counts
    return [
        text.format(cases=count(counts[name], "case"), cells=count(counts[name], "cell"))
        for name, text in texts.items()
        if counts[name]
    ]


def caveats(record: Record) -> list[str]:
    """What the run has left open, which whoever relies on it must know."""
    texts = {
        SKIPPED: "Not run, to avoid a known crash or hang: {cases}.",
        TOO_SLOW: "Not judged, as the target is too slow at that size: {cases}.",
        "unselected": "{cases} outside the selection failed in other ways while a finding was "
        "diagnosed. Select more types and modes to see how.",
        "stale": "The baseline has stale evidence for {cells}: it was made with other cases. Only "
        "its witnesses hold there, until you accept a new `check`.",
    }
    lines = list(conclude(record).objections)
    lines += dict.fromkeys(note for run in record.runs for note in run.notes)
    lines += [*comparison.open_failures(record), *_counted(record, texts)]
    if inconclusive := record.tally.verdicts[INCONCLUSIVE]:
        lines.append(f"Not judged, as the intervals are too wide: {count(inconclusive, 'case')}.")
    lines += [f"{huge_line(each)}." for each in record.huge if not is_judged(each.status)]
    lines += [f"{listing(ops)}: {reason}." for reason, ops in record.left_out.items()]
    for label, part in record.by_target().items():
        if part.never_ran:
            is_whole = all(run.is_complete for run in part.runs)
            how = "never ran" if is_whole else "not reached, or never ran"
            lines.append(f"{listing(part.never_ran)}: {how} on the device of {label}.")
    if record.builds and not record.is_comparison:
        lines.append(comparison.APART)
    # The builds of a comparison share their cases.
    parts = record.by_target().values() if record.is_comparison else [record]
    judged = min(each.tally.on_device.total() for each in parts)
    is_search = any(run.seed is not None and not run.selection.huge_power for run in record.runs)
    if 0 < judged < _FEW_CASES and is_search:
        lines.append(f"Warning: only {count(judged, 'defined case')} ran, too few to show much.")
    return lines + sorted({notice(run.target) for run in record.runs} - {""})


def details(record: Record) -> list[str]:
    """How the passes came about. A terminal shows these only if asked to."""
    counts = record.tally.counts
    texts = {
        "invalid refused": "Passed by being refused as invalid: {cases}.",
        "rewritten": "Folded or fused away, so that the node's kernel did not run: {cases}.",
        "packed": "Passed beside others in one model (--pack): {cases}.",
        "shallow": SHALLOW,
    }
    lines = _counted(record, texts)
    needed = {each.text: counts[f"allowance {each.id}"] for each in ALLOWANCES.values()}
    if some := [f"{text} ({number:,})" for text, number in needed.items() if number]:
        lines.append(f"Some passes needed an allowance: {listing(some)}.")
    if patterns := record.tally.patterns.values():
        fired, drawn = (sum(each) for each in zip(*patterns, strict=True))
        lines.append(
            f"The optimiser rewrote {fired:,} of {count(drawn, 'graph')} from patterns. "
            f"{sum(bool(n) for n, _ in patterns)} of {count(len(patterns), 'pattern')} fired."
        )
    if counts["bounded"]:
        share, results = counts["bounded identical"] / counts["bounded"], counts["bounded"]
        lines.append(f"Bit-identical: {share:.1%} of {count(results, 'result')} with a tolerance.")
    return lines


def huge_line(run: HugeRun) -> str:
    reason = f", as {run.detail}" if run.status == NOT_RUN else ""
    return f"{run.cell or run.op} with {run.what}: {run.status}{reason}"


def verdict_counts(record: Record) -> list[str]:
    if not record.builds:
        return [_verdicts(record)]
    return [f"{part.runs[0].build}: {_verdicts(part)}" for part in record.by_target().values()]


def _verdicts(record: Record) -> str:
    return ", ".join(f"{number:,} {name}" for name, number in record.tally.verdicts.most_common())


def closing_lines(record: Record, *, is_verbose: bool) -> list[str]:
    """What a log says between the new findings and the result."""
    known = [
        f"known: {each.id}: {title(each.causes)}" + (f" ({each.reason})" if each.reason else "")
        for each in record.known
    ]
    fixed = [f"fixed: {each.id}: {each.title}" for each in record.fixed]
    notes = [*verdict_counts(record), *(details(record) if is_verbose else ()), *caveats(record)]
    if record.builds:
        return [*fixed, *comparison.support_lines(record), *notes]
    return [*known, *fixed, *notes]

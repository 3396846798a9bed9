"""Findings and results in plain words, for every output to share."""

import re
from collections.abc import Iterable, Sequence
from itertools import groupby

from reference.cells import types
from reference.ops import OPERATORS
from reference.traits import Weight, wording_of
from reports.record import severity
from reports.record.cause import FLAKY, UNLIKE_BASELINE, Cause
from reports.record.finding import Finding, TargetInfo
from reports.record.run import Record

# A search with fewer cases than this has not even met each kind of input once.
_FEW_CASES = 500
HOST_NOTICE = "The host target runs the CUDA sources on the CPU. This is no evidence about a GPU."
SHALLOW = (
    "cells had only a few cases, and may pass in spite of a fault. The full set ran at the first "
    "opset of each version."
)
LEVELS = {
    severity.WRONG: "wrong results on ordinary input",
    severity.CRASH: "crashes and hangs",
    severity.EXTREME: "wrong results only at extremes, such as 1e19, -0.0 or a subnormal",
    severity.REFUSAL: "refusals of valid cases, or of too few invalid ones",
    severity.GAP: "gaps: cases that do not run on the device",
}
ORDER = "Findings are sorted by severity, and then by how many cases fail."


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def ranges(numbers: Iterable[int]) -> str:
    runs = [
        [number for _, number in group]
        for _, group in groupby(enumerate(sorted(numbers)), lambda pair: pair[1] - pair[0])
    ]
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def _and(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def nodes(op: str, names: Sequence[str]) -> str:
    others = f" and {len(names) - 1:,} more" if names[1:] else ""
    return f"{names[0]}{others} ({op})"


def _without_implied(needs: Iterable[str]) -> list[str]:
    """Drop "a negative pad" beside "a negative begin pad", and all but the last of a series."""
    series = {re.sub(r"[\d,]+", "", need): need for need in sorted(map(wording_of, needs), key=len)}
    words = {need: set(need.split()) for need in series.values()}
    return [need for need in words if not any(words[need] < other for other in words.values())]


def _setting(cause: Cause, name: str) -> str:
    values = cause.where[name]
    if name in ("opset", "rank") and all(isinstance(each, int) for each in values):
        return f"{name}{'s' if len(values) > 1 else ''} {ranges(map(int, values))}"
    if name == "type" and cause.op in OPERATORS:
        others = [t for t in types(cause.op) if t not in values]
        if 0 < len(others) < len(values):
            return f"any type but {_and(others)}"
    return f"{name}={'|'.join(map(str, values))}"


def depends_on(cause: Cause) -> str:
    """For example: needs mode=wrap and a negative begin pad; any type; opsets 19-25."""
    settings = [_setting(cause, name) for name in cause.where if name not in ("type", "opset")]
    needs = [*settings, *_without_implied(cause.needs)]
    rest = [_setting(cause, n) if n in cause.where else f"any {n}" for n in ("type", "opset")]
    verb = "seen with" if cause.is_one_case else "needs"
    return "; ".join([f"{verb} {_and(needs) or 'nothing special'}", *rest])


def title(causes: Sequence[Cause]) -> str:
    """The failure, with the telling conditions that all of its causes share."""
    first = causes[0]
    needs = [
        name
        for name, weight in first.needs.items()
        if weight > Weight.INCIDENTAL and all(name in each.needs for each in causes)
    ]
    settings = [
        _setting(first, name)
        for name, values in first.where.items()
        if (len(values) <= (1 if needs else 2) or (name == "rank" and not needs))
        and all(each.where.get(name) == values for each in causes)
        and (name == "mode" or not first.is_one_case)
    ]
    conditions = _and([*settings, *_without_implied(needs)][:4])
    # What follows a colon is an error's own words, which are shown with the case.
    brief = (
        "refuses a valid case"
        if first.symptom.startswith("raises ")
        else first.symptom.partition(": ")[0]
    )
    suffix = next((s for s in (UNLIKE_BASELINE, FLAKY) if first.symptom.endswith(s)), "")
    failure = f"{first.op} {brief.removesuffix(suffix)}{suffix}"
    return f"{failure} with {conditions}" if conditions else failure


def looseness(finding: Finding) -> str:
    failed, passed = finding.sampled
    return (
        "Its conditions do not separate failing from passing cases: "
        f"of {failed + passed:,} sampled cases that meet them, {passed:,} pass."
    )


def remarks(finding: Finding) -> list[str]:
    earlier = count(len(finding.past), "earlier run")
    candidates = {
        "Flaky: this case fails on some runs only.": finding.is_flaky,
        "This case was not shrunk, so its conditions are those of this one case.": (
            not finding.is_shrunk
        ),
        "Not every setting was varied in time, so it may need less (--shrink-time).": (
            not finding.is_diagnosed
        ),
        looseness(finding): finding.is_loose,
        f"It passes alone, and fails after {earlier}.": finding.past,
        "It goes away with graph optimisation off.": finding.needs_optimiser is True,
        "It stays with graph optimisation off.": finding.needs_optimiser is False,
        f"Known: {finding.reason or 'no reason given'}": finding.is_known,
        HOST_NOTICE: finding.target.name == "host",
    }
    return [text for text, applies in candidates.items() if applies]


def rule(finding: Finding) -> str:
    if finding.foreign:
        return "Not known to this release."
    found, is_fatal = finding.answer.rule, finding.verdict in ("crash", "timeout")
    always = " No case may crash or hang a runtime." if is_fatal else ""
    return f"The case is {found.kind}. {found.text}{always} This rests on {found.basis}."


def describe_target(target: TargetInfo) -> str:
    runtime = " ".join(filter(None, [target.runtime, target.version]))
    options = [f"{key}={value}" for key, value in target.options.items()]
    if target.optimization:
        options.append(f"optimization={target.optimization}")
    parts = ["" if runtime == target.name else runtime, target.provider, target.device, *options]
    return f"{target.name}: {', '.join(filter(None, parts))}"


def result(record: Record) -> str:
    """The outcome in one sentence."""
    tally = record.tally
    found = count(len(record.new), "new finding") if record.new else "No new finding"
    counts = {"known": len(record.known), "fixed": len(record.fixed)}
    others = [f"{number} {word}" for word, number in counts.items() if number]
    sentence = f"{found} in {count(tally.cases, 'case')} on {_and(list(record.by_target()))}"
    if others:
        sentence += f" ({', '.join(others)})"
    if record.problems:
        sentence += f", but {_and(record.problems)}"
    return f"{sentence}."


def caveats(record: Record) -> list[str]:
    """What the counts of verdicts do not say by themselves."""
    counts = record.tally.counts
    texts = {
        "invalid refused": "of the passes are invalid cases that were refused.",
        "rewritten": "cases had their node folded or fused away, and say nothing of its kernel.",
        "skipped": "more cases were not run, because they would meet a known crash or hang.",
        "too slow": "more cases were given up: the target is too slow for their size (--timeout).",
        "shallow": SHALLOW,
        "stale": "cells have stale evidence: the baseline was made with other cases. Only its "
        "witnesses guard them, until you accept a new `check`.",
    }
    lines = [f"{counts[name]:,} {text}" for name, text in texts.items() if counts[name]]
    lines += [f"{_and(ops)}: {reason}." for reason, ops in record.left_out.items()]
    for label, part in record.by_target().items():
        if part.never_ran:
            lines.append(f"{_and(part.never_ran)}: never ran on the device of {label}.")
    judged = record.tally.on_device.total()
    if 0 < judged < _FEW_CASES and any(run.seed is not None for run in record.runs):
        lines.append(f"Warning: only {count(judged, 'defined case')} ran, too few to show much.")
    if counts["bounded"]:
        share = counts["bounded identical"] / counts["bounded"]
        lines.append(
            f"{share:.1%} of the {counts['bounded']:,} results with a tolerance were bit-identical."
        )
    if any(run.target.name == "host" for run in record.runs):
        lines.append(HOST_NOTICE)
    return lines


def verdict_counts(record: Record) -> str:
    return ", ".join(f"{number:,} {name}" for name, number in record.tally.verdicts.most_common())


def closing_lines(record: Record) -> list[str]:
    """What a log says after the new findings. The last line is the result."""
    known = [
        f"known: {each.id}: {title(each.causes)}" + (f" ({each.reason})" if each.reason else "")
        for each in record.known
    ]
    fixed = [f"fixed: {each.id}: {each.title}" for each in record.fixed]
    return [*known, *fixed, verdict_counts(record), *caveats(record), result(record)]

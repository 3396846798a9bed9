"""What changed between builds, in plain words, for every output to share."""

from collections import Counter
from collections.abc import Sequence

from reference.cells import Cell
from reports.record import builds, changes
from reports.record.changes import Fault
from reports.record.run import Record
from reports.record.status import conclude
from reports.render import reach, titles
from reports.render.wording import count, describe_target, listing

MEANINGS = {
    changes.INTRODUCED: "its case fails repeatably here, and fares better on the build before",
    changes.LOST: "its case passes on the build before, and does not run on this one's device",
    changes.NOT_REPLAYED: "the run ended before its case was tried on the other builds",
    changes.EXPOSED: "on the build before, its case fails in another way that is no milder",
    changes.FIXED: "its case fails on the build before, and always passes on this one",
    changes.PARTLY_FIXED: "one of its cases passes on this build, and another still fails",
    changes.HIDDEN: "on this build, its case is a gap or fails in another way",
    builds.FLAKY: "its case passes and fails on one build, and no change was shown",
    changes.UNCHANGED: "its case fails on every build, always or now and then",
    changes.FIRST_FOUND: "the runs of the build before did not meet it, perhaps by chance",
    changes.NO_LONGER_FOUND: "the runs of this build did not meet it, perhaps by chance",
    changes.FOUND_ON_ALL: "the runs of every build met it",
    changes.FOUND: "the runs of another build had no passing case in its cells",
}
APART = (
    "These runs were made apart, so a fault that was not found may still be there. "
    "`onnx-parity compare` gives the builds the same cases."
)
_MOST_NAMED = 6


def described(record: Record) -> list[str]:
    """A line for each build."""
    targets = {run.build: run.target for run in record.runs}
    return [
        " ".join(filter(None, [f"{name}:", describe_target(target), builds.location(target)]))
        for name, target in targets.items()
    ]


def change(fault: Fault) -> str:
    """For example: introduced in 1.26.0, fixed in 1.32.0. Of two builds, none need be named."""
    steps = []
    for build, step in fault.steps.items():
        words = f"{step} for more cases" if build in fault.widened_in else step
        steps.append(f"{words} in {build}" if fault.fates[2:] else words)
    text = ", ".join(steps) or fault.change
    return f"{text} (known)" if fault.shown.is_known else text


def labels(record: Record) -> dict[str, str]:
    """By the id of each finding: what changed, and in which build. Empty for a single build."""
    return {
        finding.id: ", ".join(f"{step} in {build}" for build, step in fault.steps.items())
        or fault.change
        for fault in changes.faults(record)
        for finding in fault.findings
    }


def open_failures(record: Record) -> list[str]:
    unsettled = (each for each in changes.faults(record) if changes.NOT_REPLAYED in each.fates)
    return [
        f"Open, since time ran out before it was tried on every build: {each.shown.id}: "
        f"{titles.title(each.shown.causes)}."
        for each in unsettled
    ]


def counts(faults: Sequence[Fault]) -> dict[str, int]:
    found = Counter(each.change for each in faults)
    return {each: found[each] for each in changes.CHANGES if found[each]}


def result(record: Record) -> str:
    """The outcome in one sentence, without its problems or its full stop."""
    faults, parts = changes.faults(record), record.by_target()
    if not record.is_comparison:
        new = [each for each in faults if not each.shown.is_known]
        found = count(len(new), "new finding") if new else "no new finding"
        sentence = f"{found} in {count(record.tally.cases, 'case')} on {listing(list(parts))}"
        others = counts(new) | {"known": len(faults) - len(new)}
    else:
        regressions, failures = record.new, conclude(record).failures
        new = [each for each in faults if each.shown in regressions]
        found = count(len(new), "regression") if new else "no regression"
        cases, (first, *later) = count([*parts.values()][-1].tally.cases, "case"), parts
        sentence = f"{found} in {cases} from {first} to {' to '.join(later)}"
        known = [each for each in faults if each.shown.is_known]
        others = {"known": len(known)} | counts([f for f in faults if f not in new + known])
        mild = sum(each.shown not in failures for each in new)
        others[f"milder than --fail-on {record.fail_on}"] = mild
    listed = ", ".join(f"{number} {word}" for word, number in others.items() if number)
    return f"{sentence} ({listed})" if listed else sentence


def support_lines(record: Record) -> list[str]:
    """For example: Support gained in 1.26.0: Pad, 8 cells (opsets 24-25; int8)."""
    return [
        f"Support {word} in {step.build}: {line}."
        for step in changes.support(record)
        for word, cells in (("lost", step.lost), ("gained", step.gained))
        for line in _by_operator([Cell.parse(each) for each in cells])
    ]


def _by_operator(cells: Sequence[Cell]) -> list[str]:
    lines = []
    for op in dict.fromkeys(each.op for each in cells):
        own = [each for each in cells if each.op == op]
        types, modes = sorted({c.type for c in own}), sorted({c.mode for c in own})
        named = count(len(types), "type") if types[_MOST_NAMED:] else ", ".join(types)
        where = filter(None, [reach.name_opsets({c.opset for c in own}), named, ", ".join(modes)])
        lines.append(f"{op}, in {count(len(own), 'cell')} ({'; '.join(where)})")
    return lines


def rows(record: Record, faults: Sequence[Fault]) -> list[list[str]]:
    """A table with its head."""
    body = (
        [change(each), *each.fates, each.shown.severity, titles.title(each.shown.causes)]
        for each in faults
    )
    return [["Change", *record.builds, "Severity", "Fault"], *body]

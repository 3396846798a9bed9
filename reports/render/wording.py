"""Findings and results in plain words, for every output to share."""

from collections.abc import Iterable, Sequence
from itertools import groupby

from reference.graph.function_bodies import has_body
from reference.registry import OPERATORS
from reference.schema import op_of
from reports.record import severity
from reports.record.finding import RUNNER, Finding, TargetInfo

HOST_NOTICE = "The host target runs the CUDA sources on the CPU. This is no evidence about a GPU."
SOFTWARE_NOTICE = (
    "The adapter is software, which runs the shaders on the CPU. This is no evidence about a GPU."
)
SHALLOW = (
    "{cells} had only a few cases, and may pass in spite of a fault. The full set ran at the first "
    "opset of each version."
)
LEVELS = {
    severity.WRONG: "wrong results on ordinary input",
    severity.CRASH: "a crash or a hang",
    severity.EXTREME: "wrong results only at extremes, such as 1e19, -0.0 or a subnormal",
    severity.IMPRECISE: "results that only narrower arithmetic explains; --precision declares it",
    severity.REFUSAL: "a valid case is refused, or an invalid one is not",
    severity.GAP: "cases do not run on the device",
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


def listing(items: Sequence[str], word: str = "and") -> str:
    return f" {word} ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def looseness(finding: Finding) -> str:
    failed, passed = finding.sampled
    return (
        "Its conditions do not separate failing from passing cases: "
        f"of {failed + passed:,} sampled cases that meet them, {passed:,} pass."
    )


def _how_often(failures: int, runs: int) -> str:
    if not runs:
        return "this case fails on some runs only"
    rate = f"this case failed {failures} of {runs} further runs"
    return rate if failures < runs else f"the failure varies, though {rate}"


def remarks(finding: Finding) -> list[str]:
    earlier = count(len(finding.past), "earlier run")
    nodes = () if finding.foreign else finding.stored.model.graph.node
    spelled = next((op for op in map(op_of, nodes) if op not in OPERATORS and has_body(op)), "")
    candidates = {
        f"Flaky: {_how_often(*finding.rate)}.": finding.is_flaky,
        "This case was not shrunk, so its conditions are those of this one case.": (
            not finding.is_shrunk
        ),
        "Not every setting was varied in time, so it may need less (--shrink-time).": (
            not finding.is_diagnosed
        ),
        "It is the smallest failing case of those that were exported. To try a fix, give this "
        "folder to your runner, and then judge it.": finding.target.kind == RUNNER,
        looseness(finding): finding.is_loose,
        f"The model has one {spelled}, which is shown as its function body.": spelled,
        f"It passes alone, and fails after {earlier}.": finding.past,
        "It goes away with graph optimisation off.": finding.needs_optimiser is True,
        "It stays with graph optimisation off.": finding.needs_optimiser is False,
        f"Known: {finding.reason or 'no reason given'}": finding.is_known,
        notice(finding.target): notice(finding.target),
    }
    return [text for text, applies in candidates.items() if applies]


def notice(target: TargetInfo) -> str:
    """What must be said wherever GPU code that ran on the CPU is shown. Otherwise empty."""
    return HOST_NOTICE if target.name == "host" else SOFTWARE_NOTICE if target.is_software else ""


def describe_target(target: TargetInfo) -> str:
    runtime = " ".join(filter(None, [target.runtime, target.version]))
    options = [f"{key}={value}" for key, value in target.options.items()]
    if target.optimization:
        options.append(f"optimization={target.optimization}")
    provider = f"{target.provider} {target.provider_version}".strip()
    device = f"software adapter {target.device}" if target.is_software else target.device
    parts = ["" if runtime == target.name else runtime, provider, device, *options]
    return f"{target.name}: {', '.join(filter(None, parts))}"

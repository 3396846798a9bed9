"""How a stand-alone reproducer must run its case for the fault to show, and what it says of it."""

import textwrap

from reports.record import severity
from reports.record.finding import Finding
from reports.render import rules, titles, wording
from reports.render.tensors import cut
from reports.render.text import show_evidence

CPU = "CPUExecutionProvider"
# The worker's MALLOC_PERTURB_. glibc fills freed memory with it, and new memory with its inverse.
POISON = 165


def is_gap(finding: Finding) -> bool:
    return severity.of_verdict(finding.verdict) == severity.GAP


def provider(finding: Finding) -> str:
    """That of ONNX Runtime. A fault of another runtime is looked for on its CPU."""
    return finding.target.provider if finding.target.kind == "ort" else CPU


def forbids_fallback(finding: Finding) -> bool:
    """A graph's neighbours may run on the CPU, unless where a node runs is the very fault."""
    return provider(finding) != CPU and (is_gap(finding) or not finding.case.is_graph)


def attempts(finding: Finding) -> int:
    return 200 if finding.is_flaky else 3 if finding.verdict == "crash" else 1


def wrapper(finding: Finding) -> str:
    """The command of --wrap, if there was one."""
    arguments = finding.target.arguments
    return arguments[arguments.index("--wrap") + 1] if "--wrap" in arguments[:-1] else ""


def variables(finding: Finding) -> list[tuple[str, str, str]]:
    """Each environment variable's name and value, and the file without which it is not set.

    Another machine has its own drivers, which a missing file would hide.
    """
    return [
        (name, value, value.partition(":")[0] if value.startswith("/") else "")
        for name, value in finding.target.environment.items()
    ]


def shows_poison(finding: Finding) -> bool:
    """Whether the target returned an element of new or freed memory."""
    return any(
        (each.ravel().view("u1").reshape(-1, each.itemsize) == byte).all(axis=1).any()
        for each in finding.actual
        if each.dtype != object
        for byte in (POISON, POISON ^ 0xFF)
    )


def heading(finding: Finding, *, shows_case: bool) -> list[str]:
    """The lines of the comment at the top."""
    evidence = [cut(line, most=300) for line in show_evidence(finding).splitlines()[:40]]
    return [
        *textwrap.wrap(titles.title(finding.causes), 96),
        *textwrap.wrap(f"Seen on {wording.describe_target(finding.target)}", 96),
        *textwrap.wrap(wording.notice(finding.target), 96),
        *(["", *evidence] if shows_case else []),
        "",
        *textwrap.wrap(rules.rule(finding), 96),
        *([f"Run it under: {wrapper(finding)}"] if wrapper(finding) else []),
    ]

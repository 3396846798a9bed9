"""What `onnx-parity operators` prints: all that the reference covers, and where that ends."""

import textwrap
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import groupby

import onnx

from reference import scope
from reference.answer import Rule
from reference.case import OPSETS
from reference.cells import types, uncovered
from reference.registry import COVERED, OPERATORS
from reports.render import wording
from reports.render.support import group_of

_WIDTH = 100
_FAMILIES = {
    "int8-64": ("int8", "int16", "int32", "int64"),
    "uint8-64": ("uint8", "uint16", "uint32", "uint64"),
    "float16-64": ("float16", "float32", "float64"),
    "complex64-128": ("complex64", "complex128"),
}


def catalogue(ops: Collection[str], rules: Mapping[str, Sequence[Rule]]) -> Iterator[str]:
    """`rules` are those to show, by operator."""
    indent, groups = max(map(len, ops)) + 4, group_of()
    for group, members in groupby((op for op in groups if op in ops), groups.get):
        yield "Without --op" if group == "default" else f"--op {group}"
        for op in members:
            for number, fact in enumerate([*_facts(op), *map(_rule, rules.get(op, ()))]):
                start = f"  {'' if number else op}".ljust(indent)
                yield from textwrap.wrap(
                    fact, _WIDTH, initial_indent=start, subsequent_indent=" " * (indent + 2)
                )
    yield (
        f"--op all selects {len(COVERED)} operators, and --rules adds your own. Opsets other "
        f"than {wording.ranges(OPSETS)} need --opset; onnx {onnx.__version__} knows up to "
        f"{scope.ALL_OPSETS[-1]}."
    )


def _rule(rule: Rule) -> str:
    return f"{rule.kind}: {rule.name}. {rule.text} This rests on {rule.basis}."


def _facts(op: str) -> Iterator[str]:
    opsets, versions = scope.opsets(op), scope.versions(op)
    noun = "versions" if len(versions) > 1 else "version"
    yield f"opsets {wording.ranges(opsets)}; {noun} {', '.join(map(str, versions))}"
    yield f"types: {_by_opset({opset: types(op, opset) for opset in opsets})}"
    if modes := _by_opset({opset: OPERATORS[op].modes(opset) for opset in opsets}):
        yield f"modes: {modes}"
    yield from dict.fromkeys(uncovered(op, scope.ALL_OPSETS).values())


def _by_opset(names: dict[int, Collection[str]]) -> str:
    """Those of the first opset, and then what each later one adds."""
    seen: set[str] = set()
    parts: list[str] = []
    for opset, some in names.items():
        if new := [each for each in some if each not in seen]:
            parts.append(f"from {opset}, {_brief(new)}" if seen else _brief(new))
            seen.update(new)
    return "; ".join(parts)


def _brief(names: list[str]) -> str:
    whole = {family: some for family, some in _FAMILIES.items() if set(some) <= set(names)}
    rest = (name for name in names if not any(name in some for some in whole.values()))
    return " ".join([*whole, *rest])

"""A case, and where an output differs from what it should be, as text."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import numpy as np
import onnx

from reference.answer import Answer, Outputs
from reference.case import Branch, Call, Case, GraphNode, read_tensor
from reference.compare import errors, fits, wrong_elements
from reference.dtypes import Array, bit_width, bits, components, element_at, is_float, type_name
from reference.graph.structure import graph_of
from reference.schema import schema

_MOST_SHOWN = 48


def show_value(element: Array) -> str:
    """One element, given as a 0-d array, in the fewest digits that identify it."""
    if element.dtype.kind == "O":
        return json.dumps(element.item(), ensure_ascii=False)
    if is_float(element.dtype) and element.dtype.type not in (np.float16, np.float32, np.float64):
        with np.errstate(invalid="ignore"):
            return f"{float(element.astype(np.float32)):.4g}"
    return str(element[()]).strip("()")


def show_bits(element: Array) -> str:
    if element.dtype.kind == "O":
        return str(element.item()).encode(errors="replace").hex() or "empty"
    parts = components(element)
    digits = -(-bit_width(parts.dtype) // 4)
    return " ".join(f"0x{each:0{digits}x}" for each in bits(parts).tolist())


def cut(text: str, other: str = "", *, most: int) -> str:
    """With dots where it is cut. What is kept has the first place where `other` differs."""
    if len(text) <= most:
        return text
    pairs = enumerate(zip_longest(text, other))
    same = next((at for at, (own, theirs) in pairs if own != theirs), 0)
    start = max(min(same - most // 3, len(text) - most), 0)
    return "..." * bool(start) + text[start : start + most] + "..." * (start + most < len(text))


def show_tensor(array: Array, focus: int = 0) -> str:
    """Of a large one, the part that has the element at this flat index."""
    flat = array.ravel()
    start = 0 if focus < _MOST_SHOWN else min(focus - _MOST_SHOWN // 4, len(flat) - _MOST_SHOWN)
    end = min(start + _MOST_SHOWN, len(flat))
    shown = [show_value(flat[index, ...]) for index in range(start, end)]
    shown = [f"... ({start:,} more)"] * bool(start) + shown + ["..."] * (end < len(flat))
    return f"{type_name(array.dtype)}{list(array.shape)} = [{', '.join(shown)}]"


def _show_attributes(attributes: Mapping[str, Any]) -> list[str]:
    return [
        f"{name}={show_tensor(read_tensor(x)) if isinstance(x, onnx.TensorProto) else x}"
        for name, x in attributes.items()
    ]


def _place(node: GraphNode) -> str:
    if isinstance(block := node.block, Branch):
        branch, source = (
            "then" if block.condition else "else",
            "fed" if block.is_fed else "constant",
        )
        return f", in the {branch} branch of If {block.number}, whose condition is {source}"
    if isinstance(block, Call):
        how = {"passed": ", which passes the attributes", "default": ", with default attributes"}
        return f", in function call {block.number}{how.get(block.attributes, '')}"
    return ""


def show_graph(case: Case) -> list[str]:
    """The subject in a line, and then any graph that it stands in."""
    outputs = schema(case.op).optional_outputs
    settings = _show_attributes(case.attributes)
    settings += [f"with {outputs.get(place, 'an extra output')}" for place in case.optional_outputs]
    settings += ["symbolic shapes"] if case.symbolic else []
    lines = [", ".join([f"{case.op} at opset {case.opset}", *settings])]
    if (graph := case.graph) is None:
        return lines
    for node in graph.nodes:
        arguments = [*node.inputs, *_show_attributes(node.attributes)]
        lines.append(f"{', '.join(node.outputs)} = {node.op}({', '.join(arguments)}){_place(node)}")
    lines.append(f"the graph returns {', '.join(graph.outputs)}")
    others = (
        each for each in graph.leaves.items() if each[0] not in graph.nodes[graph.subject].inputs
    )
    return lines + [f"{name} ({source}): {show_tensor(array)}" for name, (array, source) in others]


def input_label(case: Case, index: int) -> str:
    graph = graph_of(case)
    name = graph.nodes[graph.subject].inputs[index]
    return f"{name} ({case.source(index) if name in graph.leaves else 'computed'})"


def output_label(word: str, number: int, outputs: Outputs) -> str:
    return f"{word} {number}" if len(outputs) > 1 else word


def show_case(case: Case) -> list[str]:
    node, *neighbours = show_graph(case)
    inputs = [f"{input_label(case, i)}: {show_tensor(array)}" for i, array in case.given()]
    return [node, *(f"  {line}" for line in inputs + neighbours)]


@dataclass(frozen=True, eq=False)
class Difference:
    """For outputs of the right shapes and types: a mask of each, and the first wrong element."""

    wrong: Outputs
    output: int
    first: tuple[int, ...]
    allowed: str


def difference(answer: Answer, actual: Outputs, *, exact: bool) -> Difference | None:
    wrong = wrong_elements(answer, actual, exact=exact) if fits(actual, answer.outputs) else None
    output = next((number for number, mask in enumerate(wrong or ()) if mask.any()), None)
    if wrong is None or output is None:
        return None
    flat = int(wrong[output].argmax())
    first = tuple(map(int, np.unravel_index(flat, wrong[output].shape)))
    allowed = ""
    if answer.tolerance is not None and not exact:
        if limits := answer.tolerance.interval(output):
            pairs = zip(limits.low[first].tolist(), limits.high[first].tolist(), strict=True)
            allowed = " and ".join(f"[{low:.17g}, {high:.17g}]" for low, high in pairs)
            allowed = allowed.replace("[nan, nan]", "NaN")
        elif (options := answer.tolerance.choices(output, flat)) is not None:
            shown = [*dict.fromkeys(show_value(options[n, ...]) for n in range(len(options[:64])))]
            allowed = " or ".join(shown if len(shown) <= 8 else [*shown[:8], "..."])
    return Difference(wrong, output, first, allowed)


def worst_error(answer: Answer, actual: Outputs, found: Difference) -> str:
    """How far off the worst element is, against what its interval allows on that side."""
    own, is_wrong = errors(answer, actual, found.output), found.wrong[found.output][..., None]
    if own is None or not (own.size * is_wrong).any():
        return ""
    size, times = own.size * is_wrong, np.where(is_wrong, own.shares, 0)
    # Where nothing is allowed, each error is infinitely many times too large.
    worst = np.unravel_index(np.lexsort((size.ravel(), times.ravel()))[-1], size.shape)
    start = f"The worst element, at {list(map(int, worst[:-1]))}, is off by {size[worst]:.3g}"
    if is_float(components(actual[found.output]).dtype):
        start += f" ({float(size[worst]) / float(own.ulp[worst]):.3g} ULP)"
    if not own.allowed[worst] > 0:
        return f"{start}, where it must be exact"
    return (
        f"{start}, which is {times[worst]:.3g} times the {own.allowed[worst]:.3g} that is allowed"
    )


def show_outcome(answer: Answer, actual: Outputs, *, exact: bool) -> list[str]:
    sides = {"expected": answer.outputs, "actual": actual}
    found = difference(answer, actual, exact=exact)
    foci = [int(mask.argmax()) if mask.size else 0 for mask in (found.wrong if found else ())]
    lines = [
        f"{output_label(word, number, outputs) + ':':<9} {show_tensor(array, *foci[number:][:1])}"
        for word, outputs in sides.items()
        for number, array in enumerate(outputs)
    ]
    if found:
        mask = found.wrong[found.output]
        place = f"{list(found.first)} of output {found.output}" if actual[1:] else list(found.first)
        lines.append(
            f"first difference at {place} ({mask.sum():,} of {mask.size:,} elements are wrong):"
        )
        for word, outputs in sides.items():
            element = element_at(outputs[found.output], found.first)
            lines.append(f"  {word:<8} {show_value(element)}  bits {show_bits(element)}")
        if found.allowed:
            lines.append(f"  allowed  {found.allowed}")
    return lines


def misfit(expected: Outputs, actual: Outputs) -> str:
    """How the outputs differ in number, shape or type, if they do."""
    if not (expected and actual):
        return ""
    if len(expected) != len(actual):
        return f"Wrong number of outputs: expected {len(expected)}, got {len(actual)}"
    found = []
    for number, (right, got) in enumerate(zip(expected, actual, strict=True)):
        which = f" of output {number}" if expected[1:] else ""
        if right.shape != got.shape:
            found.append(f"Wrong shape{which}: expected {list(right.shape)}, got {list(got.shape)}")
        if right.dtype != got.dtype:
            types = type_name(right.dtype), type_name(got.dtype)
            found.append(f"Wrong type{which}: expected {types[0]}, got {types[1]}")
    return ". ".join(found[:2])

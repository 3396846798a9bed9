"""What earlier releases stored, in today's form. Each reader calls this once, on loading.

docs/formats.md lists the formats.
"""

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from reference.case import Case, Graph, GraphNode, contents, fingerprint
from reference.dtypes import dtype_of, hollow, type_name
from reference.graph.structure import RESULT
from reference.registry import OPERATORS
from reference.schema import input_name
from reference.traits import USED_TWICE, Weight, neighbour
from reports.record import audited
from reports.record.cause import Cause
from reports.record.symptom import REFUSES, WRONG_VALUES

# This begins a `checked` line whose digest is that of `fingerprint_in_format_2`.
FORMAT_2_DIGEST = "2:"
_UNWRITTEN = "left output elements unwritten"
_OF_A_DIVISOR = ("broadcasting", "A broadcast", "B broadcast", "ranks that differ", "a scalar")
_TEMPLATE_ATTRIBUTES = {"kernel_shape", "pads", "strides", "count_include_pad"}


def summary(document: dict[str, Any]) -> None:
    for run in document["runs"]:
        run.setdefault("needs_device", run["command"] not in ("replay", "audit"))
        # Its assumptions are listed with it.
        for node in (x for x in run.get("nodes", ()) if x["status"] == "right under assumptions"):
            node["status"] = audited.RIGHT
    for each in (f for f in document["findings"] if f.get("fates")):
        # Format 2 took only a case that had passed for a regression.
        last_two = each["fates"][max(each["build"] - 1, 0) : each["build"] + 1]
        each.setdefault("is_regression", last_two == ["passes", "fails"])


def cause(old: Cause) -> Cause:
    """Format 1 has the class and the last words of an error in place of its gist."""
    text, detail = old.symptom.text, old.symptom.detail
    if not text.startswith("raises "):
        return old
    symptom = replace(old.symptom, text=REFUSES.text, detail="")
    return replace(old, symptom=symptom, message=f"{text.removeprefix('raises ')} {detail}".strip())


def entry_causes(old: Cause) -> Iterator[Cause]:
    """Those that together match the failures which a baseline's cause matched."""
    yield cause(old)
    # It stood for any output with an unwritten element, also one that has wrong values.
    if old.symptom.steady.id == _UNWRITTEN:
        yield replace(old, symptom=replace(old.symptom, text=WRONG_VALUES.text), message=_UNWRITTEN)
    # In x ^ (x / d), the divisor passed for the second operand, and x for being used once.
    if old.op == "BitwiseXor" and neighbour("Div").id in old.needs and USED_TWICE not in old.needs:
        needs = {name: weight for name, weight in old.needs.items() if name not in _OF_A_DIVISOR}
        where = {name: some for name, some in old.where.items() if name != "B source"}
        yield replace(cause(old), needs={**needs, USED_TWICE: Weight.STRUCTURAL}, where=where)


def checked(lines: Mapping[str, str]) -> dict[str, str]:
    """A huge case's line, whose key goes on after its cell, has no digest of fingerprints."""
    return {key: FORMAT_2_DIGEST + x if x and ": " not in key else x for key, x in lines.items()}


def witness(text: str) -> str:
    """It had its subject's inputs, and the nodes and tensors around those apart."""
    op, opset, attributes, symbolic, inputs, around, returned = json.loads(text)
    if op not in OPERATORS:
        return text
    before, after, operands, outputs, constants, *feeds = around or ([], [], [], [], {})
    own = {input_name(op, index): each for index, each in enumerate(inputs) if each}
    reads = [input_name(op, index) if each else "" for index, each in enumerate(inputs)]
    reads = [dict(operands).get(index, name) for index, name in enumerate(reads)]
    count = OPERATORS[op].output_count(_blank(op, opset, attributes, inputs))
    results = [f"{RESULT}{number or ''}" for number in range(count)]
    nodes = [*before, [op, reads, results, attributes], *after]
    leaves = {name: [source, tensor] for name, (source, *tensor) in own.items()}
    leaves |= {name: ["feed", tensor] for some in feeds for name, tensor in some.items()}
    leaves |= {name: ["initializer", tensor] for name, tensor in constants.items()}
    read = {name: leaves[name] for _, names, _, _ in nodes for name in names if name in leaves}
    graph = [nodes, read, outputs or results, len(before)]
    return json.dumps([op, opset, bool(symbolic), *graph, returned], separators=(",", ":"))


def _blank(op: str, opset: int, attributes: Mapping[str, Any], inputs: list[Any]) -> Case:
    """The shapes of a node's inputs are enough to count its outputs."""
    arrays = tuple(each and hollow(dtype_of(each[1]), each[2]) for each in inputs)
    return Case(op, opset, arrays, attributes)


def fingerprint_in_format_2(case: Case) -> str:
    """A graph's tensors were renamed after its subject's inputs. The graph of a template had the
    leaf from which an operand is computed in that operand's place."""
    if (graph := case.graph) is None:
        return fingerprint(case)
    subject, is_template = graph.nodes[graph.subject], _is_of_a_template(graph)
    producers = [(name, graph.producer(name) if is_template else None) for name in subject.inputs]
    origins = [node.inputs[-1] if node else name for name, node in producers]
    ours = [input_name(case.op, index) for index in range(len(origins))]
    results = [f"{RESULT}{number or ''}" for number in range(len(subject.outputs))]
    own = {
        old: new for old, new in zip(origins[::-1], ours[::-1], strict=True) if old in graph.leaves
    }
    names = {**own, **dict(zip(subject.outputs, results, strict=True))}
    free = {True: graph.free_names("x"), False: graph.free_names("t")}
    names |= {x: next(free[x in graph.leaves]) for x in (*ours, *results) if x not in names}

    def renamed(some: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(names.get(name, name) for name in some)

    given = [(i, graph.leaves.get(origins[i], (x, "feed"))) for i, x in case.given()]
    tensors = [(i, source, x.shape, type_name(x.dtype)) for i, (x, source) in given]
    nodes = [
        (n.op, renamed(n.inputs), renamed(n.outputs), sorted(n.attributes.items()))
        for n in graph.neighbours
    ]
    operands = {i: x for i, x in enumerate(renamed(subject.inputs)) if x not in ("", ours[i])}
    read = (x for node in graph.nodes for x in node.inputs if x in graph.leaves and x not in own)
    others = {names.get(name, name): graph.leaves[name] for name in read}
    feeds = {name: x for name, (x, source) in others.items() if source == "feed"}
    constants = {name: x for name, (x, source) in others.items() if source != "feed"}
    heading = (case.op, case.opset, sorted(case.attributes.items()), case.symbolic)
    parts = [repr((heading, tensors, nodes, operands)).encode()]
    parts += map(contents, [*(x for _, (x, _) in given), *constants.values()])
    if not is_template:
        kinds = [(name, x.shape, type_name(x.dtype)) for name, x in (feeds | constants).items()]
        parts.append(repr((renamed(graph.outputs), list(feeds), kinds)).encode())
        parts += map(contents, feeds.values())
    return hashlib.sha256(b"".join(parts)).hexdigest()


def _is_of_a_template(graph: Graph) -> bool:
    """Whether a template could have made the graph, even if it was grown."""
    before, (subject, *after) = graph.nodes[: graph.subject], graph.nodes[graph.subject :]
    read = [name for node in graph.nodes for name in node.inputs if name]
    starts_from_leaves = all(name in graph.leaves for node in before for name in node.inputs)
    if graph.outputs != graph.nodes[-1].outputs or not starts_from_leaves:
        return False
    if (subject.op, [node.op for node in before], after) == ("BitwiseXor", ["Div"], []):
        dividend, divisor = before[0].inputs
        return dividend != divisor and subject.inputs == (dividend, *before[0].outputs)

    def may_follow(node: GraphNode) -> bool:
        is_fed = any(x in graph.leaves and graph.leaves[x].source == "feed" for x in node.inputs)
        is_window = node.op in ("MaxPool", "AveragePool", "Conv") and not before
        is_plain = node.op == "Transpose" or (
            is_window and node.attributes.keys() <= _TEMPLATE_ATTRIBUTES
        )
        return node.inputs[:1] == subject.outputs and is_plain and not is_fed

    may_precede = [(n.op, n.outputs) for n in before] in ([], [("Transpose", subject.inputs[:1])])
    is_simple = len(set(read)) == len(read) and len(after) < 2 and may_precede
    return subject.op == "Pad" and is_simple and all(map(may_follow, after))

"""tests/data/known_cases.json as Case objects."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np

from reference import Case
from reference.case import GraphNode
from reference.dtypes import dtype_of
from reference.graph import subject
from reference.graph.structure import graph_of
from strategies.graphs import templates

KNOWN = json.loads((Path(__file__).parent / "data" / "known_cases.json").read_text())["cases"]
BY_ID = {entry["id"]: entry for entry in KNOWN}


def array_of(tensor):
    values = tensor["values"]
    if tensor["dtype"].startswith("float"):
        values = [float(value) for value in values]
    return np.array(values, dtype_of(tensor["dtype"])).reshape(tensor["shape"])


def case_of(entry):
    node = Case(
        entry["op"],
        entry["opset"],
        tuple(each and array_of(each) for each in entry["inputs"]),
        entry["attributes"],
        tuple(each["source"] if each else "feed" for each in entry["inputs"]),
    )
    if entry.get("graph") == "div-xor":
        return subject.case_of(templates.after_a_division(node).around(node))
    before = [
        GraphNode(n["op"], ("data",), ("x",), n["attributes"]) for n in entry.get("before", [])
    ]
    after = [
        GraphNode(n["op"], ("result",), ("y",), n["attributes"]) for n in entry.get("after", [])
    ]
    if not (before or after):
        return node
    graph = graph_of(node)
    (own,) = graph.nodes
    own = replace(own, inputs=("x", *own.inputs[1:])) if before else own
    nodes = (*before, own, *after)
    return subject.case_of(
        replace(graph, nodes=nodes, outputs=nodes[-1].outputs, subject=len(before))
    )

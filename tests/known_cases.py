"""tests/data/known_cases.json as Case objects."""

import json
from pathlib import Path

import numpy as np

from reference import Case
from reference.case import Graph, Neighbour
from reference.dtypes import dtype_of

KNOWN = json.loads((Path(__file__).parent / "data" / "known_cases.json").read_text())["cases"]
BY_ID = {entry["id"]: entry for entry in KNOWN}


def array_of(tensor):
    values = tensor["values"]
    if tensor["dtype"].startswith("float"):
        values = [float(value) for value in values]
    return np.array(values, dtype_of(tensor["dtype"])).reshape(tensor["shape"])


def case_of(entry):
    return Case(
        entry["op"],
        entry["opset"],
        tuple(each and array_of(each) for each in entry["inputs"]),
        entry["attributes"],
        tuple(each["source"] if each else "feed" for each in entry["inputs"]),
        graph=graph_of(entry),
    )


def graph_of(entry):
    if entry.get("graph") == "div-xor":
        return Graph((Neighbour("Div", ("A", "B"), ("quotient",)),), {1: "quotient"})
    before = [
        Neighbour(n["op"], ("data",), ("x",), n["attributes"]) for n in entry.get("before", [])
    ]
    after = [
        Neighbour(n["op"], ("result",), ("y",), n["attributes"]) for n in entry.get("after", [])
    ]
    return Graph(tuple(before), {0: "x"} if before else {}, tuple(after), ("y",) if after else ())

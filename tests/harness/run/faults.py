"""Faults for a simulated target, which keeps its own log of what it really did."""

import math
from dataclasses import dataclass, field
from random import Random

import numpy as np
from hypothesis import strategies as st

from harness.target.worker.runtime import Fallback
from reference import Case, evaluate
from reference.graph.parsing import read_graph
from reference.graph.structure import node_alone
from tests.simulated import Dies, TimeIsUp

# The effects, the gravest first, each with its severity and the verdict that it should get.
EFFECTS = {
    "wrong": ("wrong", "mismatch"),
    "crash": ("crash", "crash"),
    "hang": ("crash", "timeout"),
    "refuse": ("refusal", "refused"),
    "lack": ("gap", "unsupported"),
    "fall back": ("gap", "fallback"),
}
# Each gets a node's first input, and the number of nodes of its operator in the model.
CONDITIONS = {
    "always": lambda x, nodes: True,
    "rank 3": lambda x, nodes: x.ndim == 3,
    "rank 4 or more": lambda x, nodes: x.ndim >= 4,
    "rank 1": lambda x, nodes: x.ndim == 1,
    "int8": lambda x, nodes: x.dtype == np.int8,
    "64 elements": lambda x, nodes: x.size >= 64,
    "2,000 elements": lambda x, nodes: x.size >= 2000,
    "empty": lambda x, nodes: x.size == 0,
    "a negative value": lambda x, nodes: x.dtype.kind == "i" and (x < 0).any(),
    "a size of 3n": lambda x, nodes: x.size % 3 == 0,
    "alone at rank 2": lambda x, nodes: x.ndim == 2 and nodes == 1,
    "in a crowd": lambda x, nodes: nodes > 2,
}
STEADY, PAST, ONCE = "steady", "after a larger case", "once"
SUBJECT = "the subject"


@dataclass(frozen=True)
class Fault:
    """`when` is one of the names above, or the share of the runs in which it shows."""

    effect: str
    condition: str = "always"
    when: object = STEADY
    op: str = SUBJECT

    def applies(self, node, count, subject):
        is_its_own = node.op == (subject if self.op == SUBJECT else self.op)
        return is_its_own and CONDITIONS[self.condition](node.tensor(0), count)


@st.composite
def faults(draw):
    effect = draw(st.sampled_from(["wrong", "wrong", *EFFECTS]))
    is_gap = EFFECTS[effect][0] == "gap"
    when = STEADY if is_gap else draw(st.sampled_from([STEADY] * 5 + [PAST, ONCE, 0.5, 0.1, 0.01]))
    op = draw(st.sampled_from([SUBJECT] * 4 + ["Cast"]))
    return Fault(effect, draw(st.sampled_from(list(CONDITIONS))), when, op)


@dataclass(frozen=True)
class Entry:
    """One run that the harness was told had gone wrong. `count` is as for a condition."""

    fault: Fault
    node: Case
    count: int
    is_whole_model: bool

    @property
    def level(self):
        level, data = EFFECTS[self.fault.effect][0], self.node.tensor(0)
        is_extreme = level == "wrong" and data.itemsize > 2 and (np.abs(data / 2**30) >= 1).any()
        return "extreme" if is_extreme else level


@dataclass
class Backend:
    """`pace` is the seconds that 1,000 elements take. `timeouts` are the limits that it passed."""

    subject: str
    faults: tuple = ()
    pace: float = 0
    seed: int = 0
    log: list = field(default_factory=list)
    timeouts: list = field(default_factory=list)

    def __post_init__(self):
        self.luck, self.spent = Random(self.seed), set()

    def __call__(self, model, feeds, call):
        graph, patience = read_graph(model, feeds), call.patience
        try:
            call.spend(self.pace * sum(each.size for each in feeds.values()) / 1000)
        except TimeIsUp:
            self.timeouts.append(patience)
            raise
        wrong = []
        outputs = self._run(graph, call, wrong)
        if wrong:
            right = self._run(graph, None, [])
            if any(a.tobytes() != b.tobytes() for a, b in zip(outputs, right, strict=True)):
                self.log += wrong
        return outputs

    def _run(self, graph, call, wrong):
        tensors = {name: leaf.array for name, leaf in graph.leaves.items()}
        for each in graph.nodes:
            node = node_alone(graph, each, tensors)
            if not (outputs := (answer := evaluate(node)).outputs):
                raise ValueError(answer.reason)
            count = sum(other.op == node.op for other in graph.nodes)
            for fault in self.faults if call and answer.kind == "defined" else ():
                if fault.applies(node, count, self.subject) and self._shows(fault, node, call):
                    entry = Entry(fault, node, count, len(graph.nodes) == 1)
                    outputs = self._spoil(entry, outputs, call, wrong)
                    break
            if call and node.op == self.subject:
                call.memory["size"] = node.tensor(0).size
            tensors.update(zip(each.outputs, outputs, strict=True))
        return [tensors[name].copy() for name in graph.outputs]

    def _shows(self, fault, node, call):
        if fault.when == PAST:
            return call.memory.get("size", 0) > node.tensor(0).size
        if fault.when == ONCE:
            is_due = fault not in self.spent and self.luck.random() < 0.1
            self.spent |= {fault} if is_due else set()
            return is_due
        return fault.when == STEADY or self.luck.random() < fault.when

    def _spoil(self, entry, outputs, call, wrong):
        effect = entry.fault.effect
        if effect == "wrong":
            if outputs[0].dtype.kind not in "iu" or not outputs[0].size:
                return outputs
            wrong.append(entry)
            return (np.asarray(outputs[0] ^ 1), *outputs[1:])
        self.log.append(entry)
        if effect == "hang":
            call.spend(math.inf)
        errors = {"crash": Dies, "refuse": RuntimeError, "lack": NotImplementedError}
        raise errors.get(effect, Fallback)("it went wrong")

"""A graph as the Case of one of its nodes."""

from collections.abc import Callable
from dataclasses import replace

from reference.case import Case, CaseError, Graph
from reference.dtypes import Array
from reference.graph.evaluation import trace
from reference.graph.structure import node_alone, uses
from reference.kit.operator import Flow
from reference.kit.roles import Role
from reference.registry import OPERATORS, REGISTRATIONS

# It gets a tensor that a case is given, with the role and the place of the first input to read it.
Change = Callable[[Array, Role | None, int], Array]

# Where a failure needs some node but not its operator, it is shown with the first of these that
# will do. So one rewrite has one finding, whatever it was met with. Sigmoid stands for the nodes
# that have a quantized kernel.
STAND_INS = ("Neg", "Relu", "Transpose", "Add", "Sigmoid")


def with_usual_subject(graph: Graph) -> Graph:
    """The subject follows from the nodes alone, so that one fault of a graph has one operator.

    It is from the earliest pool, so that a new operator takes no finding from an older one. Of
    those, it is the first in the registry that works on fed values. Optimisers move a Transpose
    across any operator, so that says least, like the others that may stand for any.
    """
    fed = {name for name, leaf in graph.leaves.items() if leaf.source == "feed"}
    ranks, order = {}, list(OPERATORS)
    for at, node in enumerate(graph.nodes):
        is_fed = OPERATORS[node.op].flow is not Flow.MEASURES and not fed.isdisjoint(node.inputs)
        fed.update(node.results if is_fed else ())
        if node.inputs:
            pool = REGISTRATIONS[node.op].pool
            ranks[at] = (pool, not is_fed, node.op in STAND_INS, order.index(node.op))
    if not ranks:
        raise CaseError("the model must have a node with an input")
    return replace(graph, subject=min(ranks, key=ranks.__getitem__))


def case_of(graph: Graph) -> Case:
    """Raises CaseError if the subject's operands cannot be computed."""
    subject = graph.nodes[graph.subject]
    head = trace(replace(graph, nodes=graph.nodes[: graph.subject], outputs=()))
    if not head.tensors.keys() >= set(filter(None, subject.inputs)):
        raise CaseError(
            f"every node of a graph must be defined, and one has {head.answer.rule.name}"
        )
    case = node_alone(graph, subject, head.tensors)
    if (count := OPERATORS[case.op].output_count(case)) != len(subject.results):
        raise CaseError(f"the {case.op} node has {len(subject.results)} outputs, and needs {count}")
    return case if _is_one_node(graph) else replace(case, graph=graph)


def _is_one_node(graph: Graph) -> bool:
    """Whether a Case can say all of it. It has no way to feed one tensor to two inputs."""
    node, *others = graph.nodes
    if others or node.block or graph.outputs != node.results:
        return False
    fed = [name for name in node.inputs if name and graph.leaves[name].source == "feed"]
    return len(set(fed)) == len(fed)


def given_tensors(case: Case) -> list[tuple[Array, Role | None, int]]:
    """Those that no node computes, as a Change gets them."""
    if graph := case.graph:
        return [(leaf.array, *next(uses(graph, name))) for name, leaf in graph.leaves.items()]
    return [(array, OPERATORS[case.op].role(index), index) for index, array in case.given()]


def with_tensors(case: Case, change: Change) -> Case:
    """The very same case, if `change` returns each tensor as it is. Raises CaseError."""
    given = given_tensors(case)
    changed = [change(*each) for each in given]
    if all(new is old for new, (old, _, _) in zip(changed, given, strict=True)):
        return case
    if graph := case.graph:
        pairs = zip(graph.leaves.items(), changed, strict=True)
        return case_of(graph.with_leaves({n: leaf._replace(array=x) for (n, leaf), x in pairs}))
    return case.with_inputs({place: x for (_, _, place), x in zip(given, changed, strict=True)})

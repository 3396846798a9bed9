"""A graph as the Case of one of its nodes."""

from collections.abc import Mapping
from dataclasses import replace

from reference.case import Case, CaseError, Graph, Neighbour, numbered_names
from reference.chain import RESULT, Chain, Leaf, look_up, output_count
from reference.graph import trace
from reference.neighbours import NEIGHBOURS, windows
from reference.neighbours.glue import MEASURES
from reference.ops import OPERATORS
from reference.schema import input_name

_BASIC_ATTRIBUTES = {"kernel_shape", "pads", "strides", "count_include_pad"}


def with_usual_subject(chain: Chain) -> Chain:
    """The subject follows from the nodes alone, so that one fault of a graph has one operator.

    It is the earliest in our list that works on fed values. Optimisers move a Transpose across any
    operator, so that says least. A neighbour is the subject only among its like.
    """
    fed = {name for name, leaf in chain.leaves.items() if leaf.source == "feed"}
    ranks, order = {}, [*OPERATORS, *NEIGHBOURS]
    for at, node in enumerate(chain.nodes):
        is_fed = node.op not in MEASURES and not fed.isdisjoint(node.inputs)
        fed.update(node.outputs if is_fed else ())
        if node.inputs:
            is_neighbour = node.op not in OPERATORS
            ranks[at] = (is_neighbour, not is_fed, node.op == "Transpose", order.index(node.op))
    if not ranks:
        raise CaseError("the model must have a node with an input")
    return replace(chain, subject=min(ranks, key=ranks.__getitem__))


def case_of(chain: Chain) -> Case:
    """A lone node, a basic graph or else a chain. Raises CaseError if the subject's operands cannot
    be computed."""
    subject, leaves = chain.nodes[chain.subject], dict(chain.leaves)
    is_chain = not _is_basic(chain)
    origins = list(subject.inputs) if is_chain else _origins(chain)
    if computed := tuple(name for name in origins if name and name not in leaves):
        head = replace(chain, nodes=chain.nodes[: chain.subject], outputs=computed)
        answer, tensors = trace(head)
        if answer.kind != "defined":
            raise CaseError(
                f"every node of a graph must be defined, and one has {answer.rule.name}"
            )
        leaves |= {name: Leaf(look_up(tensors, [name])[0], "feed") for name in computed}
    found = [leaves[name] if name else None for name in origins]
    case = Case(
        subject.op,
        chain.opset,
        tuple(each.array if each else None for each in found),
        subject.attributes,
        tuple(each.source if each else "feed" for each in found),
        chain.symbolic,
    )
    if (count := output_count(case)) != len(subject.outputs):
        raise CaseError(f"the {case.op} node has {len(subject.outputs)} outputs, and needs {count}")
    if len(chain.nodes) == 1 and not is_chain:
        return case
    return replace(case, graph=_graph(chain, origins, is_chain=is_chain))


def _is_basic(chain: Chain) -> bool:
    """Whether it is a lone node, or one of the few graphs that a run has without `--graphs`."""
    before, (subject, *after) = chain.nodes[: chain.subject], chain.nodes[chain.subject :]
    fed = {name for name, leaf in chain.leaves.items() if leaf.source == "feed"}
    if chain.outputs != chain.nodes[-1].outputs:
        return False
    if not all(name in chain.leaves for node in before for name in node.inputs):
        return False
    if (subject.op, [node.op for node in before], after) == ("BitwiseXor", ["Div"], []):
        (division,) = before
        operands = (division.inputs[0], *division.outputs)
        return len(set(division.inputs)) == 2 and subject.inputs == operands
    read = [name for node in chain.nodes for name in node.inputs if name]
    shareable = chain.leaves.keys() - fed if len(chain.nodes) == 1 else ()
    if any(read.count(name) > 1 for name in read if name not in shareable):
        return False
    if not before and not after:
        return True
    return (
        subject.op == "Pad"
        and [(n.op, n.outputs) for n in before] in ([], [("Transpose", subject.inputs[:1])])
        and all(_is_basic_after(node, subject, fed) for node in after)
        and (len(after) < 2 and (not before or [node.op for node in after] in ([], ["Transpose"])))
    )


def _is_basic_after(node: Neighbour, subject: Neighbour, fed: set[str]) -> bool:
    is_window = node.op in windows.RULES and node.attributes.keys() <= _BASIC_ATTRIBUTES
    is_attached = node.inputs[:1] == subject.outputs and fed.isdisjoint(node.inputs)
    return is_attached and (is_window or node.op == "Transpose")


def _origins(chain: Chain) -> list[str]:
    """For each operand of a basic graph's subject, the leaf that it starts from.

    In `x ^ (x / d)`, the second is d.
    """
    producers = [(name, chain.producer(name)) for name in chain.nodes[chain.subject].inputs]
    return [node.inputs[-1] if node else name for name, node in producers]


def _graph(chain: Chain, origins: list[str], *, is_chain: bool) -> Graph:
    """The graph with the subject's tensors under the names that a Graph gives them."""
    subject = chain.nodes[chain.subject]
    ours = [input_name(subject.op, index) for index in range(len(origins))]
    results = numbered_names(RESULT, len(subject.outputs))
    pairs = zip(reversed(origins), reversed(ours), strict=True)
    own = {theirs: name for theirs, name in pairs if theirs in chain.leaves}
    names = {"": "", **own, **dict(zip(subject.outputs, results, strict=True))}
    free = {"x": chain.free_names("x"), "t": chain.free_names("t")}
    for name in (each for each in (*ours, *results) if each not in names):
        names[name] = next(free["x" if name in chain.leaves else "t"])

    nodes = tuple(_renamed(node, names) for node in chain.nodes)
    operands = enumerate(nodes[chain.subject].inputs)
    read = dict.fromkeys(name for node in chain.nodes for name in node.inputs)
    others = {names.get(n, n): chain.leaves[n] for n in read if n in chain.leaves and n not in own}
    has_outputs = is_chain or chain.subject < len(nodes) - 1
    return Graph(
        nodes[: chain.subject],
        {index: name for index, name in operands if name not in ("", ours[index])},
        nodes[chain.subject + 1 :],
        tuple(names.get(name, name) for name in chain.outputs) if has_outputs else (),
        {name: leaf.array for name, leaf in others.items() if leaf.source != "feed"},
        {name: leaf.array for name, leaf in others.items() if leaf.source == "feed"},
        is_chain,
    )


def _renamed(node: Neighbour, names: Mapping[str, str]) -> Neighbour:
    inputs, outputs = ([names.get(n, n) for n in each] for each in (node.inputs, node.outputs))
    return replace(node, inputs=tuple(inputs), outputs=tuple(outputs))

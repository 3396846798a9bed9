"""What a fault can depend on: a case's traits and its settings."""

from collections.abc import Mapping, Sequence

from reference.answer import Answer
from reference.case import Case
from reference.cells import mode_of, rank_of, type_of
from reference.dtypes import Array, type_name
from reference.kit.operator import attribute_of
from reference.registry import OPERATORS
from reference.schema import input_name, schema
from reference.traits import Setting, Traits, Weight
from strategies.generic import contents
from strategies.generic import traits as generic
from strategies.graphs.traits import of_graph
from strategies.ops import RECIPES


def by_type_parameter(case: Case) -> dict[str, dict[int, Array]]:
    """The inputs that must share a type, under the name of the setting that is their type."""
    found = schema(case.op)
    names = {found.inputs[OPERATORS[case.op].typed_by].type_parameter: "type"}
    groups: dict[str, dict[int, Array]] = {"type": {}}
    for index, array in case.given():
        parameter = found.input(index)
        if parameter and (len(parameter.types) > 1 or parameter.type_parameter in names):
            name = names.setdefault(parameter.type_parameter, f"{parameter.name} type")
            groups.setdefault(name, {})[index] = array
    return groups


def traits(case: Case, answer: Answer) -> Traits:
    lists = [generic.of_case(case, answer), *([of_graph(case.graph)] if case.graph else [])]
    lists += map(generic.of_values, by_type_parameter(case)["type"].values())
    if (node := contents.node_of(case)) is not None:
        lists += [*generic.of_roles(node), RECIPES[case.op].traits(node)]
    found = (pair for each in lists for pair in each.present().items())
    return {trait: weight for trait, weight in found if trait not in RECIPES[case.op].unnamed}


def implications(op: str) -> Mapping[str, Sequence[str]]:
    """The traits that come with each of an operator's own."""
    return RECIPES[op].implies


def essential(op: str, needs: Traits) -> Traits:
    """`needs` without the incidental ones that another implies."""
    implied = {each for name in needs for each in implications(op).get(name, ())}
    return {n: w for n, w in needs.items() if n not in implied or w > Weight.INCIDENTAL}


def settings(case: Case) -> dict[str, Setting]:
    found: dict[str, Setting] = {"mode": mode} if (mode := mode_of(case)) else {}
    found |= {"type": type_of(case), "opset": case.opset, "rank": rank_of(case)}
    found |= {name: attribute_of(case, name) for name in OPERATORS[case.op].settings}
    for name, group in by_type_parameter(case).items():
        found.setdefault(name, type_name(next(iter(group.values())).dtype))
    found["shapes"] = "symbolic" if case.symbolic else "static"
    return found | {f"{input_name(case.op, i)} source": case.source(i) for i, _ in case.given()[1:]}

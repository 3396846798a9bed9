"""MatMul and Gemm."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from reference.case import Case
from reference.dtypes import Array, dtype_of, is_integer
from reference.kit.dimensions import Dimensions, Shaped
from reference.kit.operator import Node
from reference.registry import OPERATORS
from reference.traits import Checklist
from strategies.choices import Choices
from strategies.generic import dimensions, long_axes, reals
from strategies.plans import Knobs, Plan
from strategies.recipe import Recipe, with_dimensions
from strategies.scenario import Fill
from strategies.values import Filling

KNOBS: Knobs = {"rank": {2: 40, 3: 25, 4: 18, 1: 10, 5: 4, 6: 3}}
_SMALL = Dimensions({"rows": 2, "inner": 3, "columns": 4}, {}, {0: (), 1: ()})


def recipe(
    op: str, assemble: Callable[[Plan, Dimensions, Choices], Case], fill: Fill, **parts: Any
) -> Recipe:
    """That of a matrix product, whose case `assemble` makes from a MatMul's dimensions."""

    def build(plan: Plan, choices: Choices) -> Case:
        like = replace(plan, cell=plan.cell._replace(op="Gemm" if op == "Gemm" else "MatMul"))
        known = dimensions.of_first_input(like.cell.op, dimensions.first_shape(like, choices))
        return assemble(plan, dimensions.completed(like, known, choices), choices)

    def long(plan: Plan, name: str, length: int, choices: Choices) -> Case:
        lengths = {each: choices.pick((1, 2, 3, 5, 8)) for each in _SMALL.lengths} | {name: length}
        return assemble(plan, replace(_SMALL, lengths=lengths), choices)

    usual = with_dimensions(
        op,
        build=build,
        plainest=lambda cell: dimensions.plain_case(cell, _SMALL),
        scenarios=long_axes.of_dimensions(long, fill, _SMALL.lengths),
        fill=fill,
    )
    return replace(usual, **parts)


def _fill(plan: Plan, case: Case, index: int, filling: Filling) -> Array:
    rank = case.tensor(1).ndim
    inner = max(rank - 2, 0) + bool(case.attributes.get("transB") and rank > 1)
    return reals.factors(plan, case, index, filling, [inner] if rank else [])


def _gemm(plan: Plan, found: Dimensions, choices: Choices) -> Case:
    bias = OPERATORS["Gemm"].named(Shaped)["C"].forms
    usual = bias.index(["columns"])
    form = usual if choices.one_in(3) else choices.integer(0, len(bias) - 1)
    found = replace(found, forms={0: plan.knobs["transA"], 1: plan.knobs["transB"], 2: form})
    if is_integer(dtype_of(plan.cell.type)) and plan.knobs["kind"] != "unspecified":
        whole = {name: float(abs(round(plan.knobs[name]))) for name in ("alpha", "beta")}
        plan = plan.with_knobs(**whole)
    return dimensions.assembled(plan, found, choices)


def _traits_of_gemm(node: Node[None]) -> Checklist:
    found, bias, lengths = dimensions.traits(node), node.case.optional(2), node.dimensions.lengths
    is_stretched = bias is not None and bias.size < lengths["rows"] * lengths["columns"]
    notable = {"C broadcast": is_stretched, "a beta of 0": node.attribute("beta") == 0}
    return replace(found, notable={**found.notable, **notable})


RECIPES = (
    recipe("MatMul", dimensions.assembled, _fill, own_knobs={**reals.FACTOR_KNOBS, **KNOBS}),
    recipe(
        "Gemm",
        _gemm,
        _fill,
        traits=_traits_of_gemm,
        own_knobs={**reals.FACTOR_KNOBS, "rank": {2: 1}, "C": {"omitted": 1, "given": 3}},
        per_cell=48,
    ),
)

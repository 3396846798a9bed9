"""The public kit: declare an operator of your own, and it is drawn, judged and shrunk like any.

docs/rules.md is its manual.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from reference import registry, schema
from reference.case import CaseError as NotJudged
from reference.declared.declaration import (
    Choice,
    Declaration,
    Input,
    Invalid,
    Length,
    NotCovered,
    Number,
    Output,
    Unspecified,
)
from reference.declared.operators import DECLARATIONS, operator_of, schema_of
from reference.declared.shapes import RuleError, forms_of
from reference.declared.tensor import (
    Tensor,
    anything,
    clip,
    concatenate,
    cos,
    either,
    erf,
    exp,
    log,
    mean,
    off_by,
    sigmoid,
    sin,
    softmax,
    sqrt,
    square,
    tanh,
    total,
    variance,
    where,
)

__all__ = [
    "Choice",
    "Input",
    "Invalid",
    "Length",
    "NotCovered",
    "NotJudged",
    "Number",
    "Output",
    "Tensor",
    "Unspecified",
    "anything",
    "clip",
    "concatenate",
    "cos",
    "either",
    "erf",
    "exp",
    "log",
    "mean",
    "off_by",
    "operator",
    "sigmoid",
    "sin",
    "softmax",
    "sqrt",
    "square",
    "tanh",
    "total",
    "variance",
    "where",
]

Formula = TypeVar("Formula", bound=Callable[..., Any])


def operator(
    name: str,
    *,
    inputs: Mapping[str, str | Input | NotCovered],
    outputs: Mapping[str, str | Output | NotCovered],
    attributes: Mapping[str, Number | Choice | Length | NotCovered] = {},
    types: Sequence[str] = ("float32", "float16"),
    lengths: Mapping[str, Sequence[int]] = {},
    independent: Sequence[str] = (),
    has_16_bit_steps: bool = False,
    version: int = 1,
) -> Callable[[Formula], Formula]:
    """Declare the operator whose formula is the decorated function.

    `inputs` and `outputs` are in the node's order. `lengths` has the values to draw for some of the
    named lengths. Along the `independent` ones, an audit may cut a large node into tiles. With
    `has_16_bit_steps`, kernels keep inner results in 16 bits however wide that makes an interval.
    `version` is that of the operator's domain.
    """

    def declare(formula: Formula) -> Formula:
        if name in registry.OPERATORS:
            raise RuleError(f"{name} is declared twice")
        own = Declaration(
            name,
            formula,
            {key: Input(x) if isinstance(x, str) else x for key, x in inputs.items()},
            {key: Output(x) if isinstance(x, str) else x for key, x in outputs.items()},
            attributes,
            [forms_of(f"{x}[]")[0].type for x in ([types] if isinstance(types, str) else types)],
            lengths,
            independent,
            has_16_bit_steps,
            version,
        )
        DECLARATIONS[name], schema.DECLARED[name] = own, schema_of(own)
        registry.add(operator_of(own))
        return formula

    return declare

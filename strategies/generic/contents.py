"""From an input's role to its values."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from reference.answer import Rule
from reference.case import Case
from reference.dtypes import Array, DType, bit_width
from reference.kit import roles
from reference.kit.operator import Node
from reference.kit.roles import Table
from reference.registry import OPERATORS
from reference.schema import violation
from strategies.generic import indices
from strategies.plans import Plan
from strategies.values import Filling, placeholder, plain, values


def node_of(case: Case) -> Node[Any] | None:
    """The case's table, if its inputs have a meaning."""
    node = violation(case) or OPERATORS[case.op].read(case)
    return None if isinstance(node, Rule) or node.doubt is roles.REPEATED_AXIS else node


def plain_values(
    role: roles.Role | None,
    table: Table[Any] | None,
    index: int,
    dtype: DType,
    shape: Sequence[int],
) -> Array:
    """The simplest values that are right for the role, and distinct as far as it allows."""
    if isinstance(role, roles.Indices):
        return indices.plain(role, table, dtype, shape) if table else placeholder(dtype, shape)
    if isinstance(role, roles.Shift) and dtype.kind == "u":
        return np.asarray(plain(dtype, shape) % bit_width(dtype))
    return plain(dtype, shape, index)


def plain_input(case: Case, index: int) -> Array:
    role, like = OPERATORS[case.op].role(index), case.tensor(index)
    table = node_of(case) if isinstance(role, roles.Indices) else None
    return plain_values(role, table, index, like.dtype, like.shape)


def fill(plan: Plan, case: Case, index: int, filling: Filling) -> Array:
    """Indices may stray in an invalid plan. They do not repeat if its `targets` are "distinct"."""
    role, like = OPERATORS[case.op].role(index), case.tensor(index)
    if isinstance(role, roles.Indices):
        if (node := node_of(case)) is None:
            return placeholder(like.dtype, like.shape)
        is_distinct = plan.knobs.get("targets") == "distinct"
        found = indices.drawn(role, node, like, filling, is_distinct=is_distinct)
        may_stray = plan.knobs["kind"] == "invalid" and filling.seed % 2
        return indices.with_strays(role, node, found, filling, 1) if may_stray else found
    return values(like.dtype, like.shape, filling, index)

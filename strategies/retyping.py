"""A case with other types for the inputs that need not share its cell's, such as indices."""

from collections.abc import Iterator
from itertools import islice, product

from reference.case import Case
from reference.dtypes import dtype_of, type_name
from reference.graph.evaluation import evaluate
from reference.schema import schema
from reference.scope import type_obstacle
from strategies.generic.tensors import converted
from strategies.profile import by_type_parameter


def with_other_types(case: Case) -> Iterator[Case]:
    """Each other combination with which the case is defined."""
    found = schema(case.op, case.opset)
    groups = [each for name, each in by_type_parameter(case).items() if name != "type"]
    options = []
    for group in groups:
        index, array = next(iter(group.items()))
        parameter = found.input(index)
        assert parameter is not None
        covered = (each for each in parameter.types if not type_obstacle(case.op, each))
        options.append(dict.fromkeys([type_name(array.dtype), *covered]))
    # The first combination is the case's own.
    for names in islice(product(*options), 1, None):
        pairs = zip(groups, map(dtype_of, names), strict=True)
        other = case.with_inputs(
            {i: converted(x, t, i) for group, t in pairs for i, x in group.items()}
        )
        if evaluate(other).kind == "defined":
            yield other

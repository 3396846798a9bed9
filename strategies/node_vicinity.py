"""The lone nodes around one: smaller ones, nearby ones, and those with one setting changed."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from reference import scope
from reference.case import OPSETS, SOURCES, Case, fingerprint
from reference.cells import rank_of, with_mode, with_opset
from reference.dtypes import Array, DType, bit_width, dtype_of, identical
from reference.kit import roles
from reference.kit.dimensions import Shaped
from reference.registry import OPERATORS
from reference.schema import exists, input_name, schema
from strategies.choices import Choices
from strategies.generic import tensors
from strategies.generic.contents import plain_input
from strategies.ops import RECIPES
from strategies.profile import by_type_parameter
from strategies.values import STYLES, Filling, plain, values

_SIMPLE_INDICES = (0, 1, -1, 2, -2)


def _own_data(case: Case) -> dict[int, Array]:
    """The inputs of the cell's type, unless they are settings, which decide the output's size."""
    own, role = by_type_parameter(case)["type"], OPERATORS[case.op].role
    return {i: array for i, array in own.items() if not isinstance(role(i), roles.Integers)}


def with_plain_data(case: Case) -> Case:
    """Plain values in the inputs that have the cell's type."""
    own = _own_data(case)
    return case.with_inputs({index: plain_input(case, index) for index in own})


def smaller(case: Case) -> Iterator[Case]:
    """Simpler cases in the same cell, the boldest first. Some may be invalid, or the same."""
    operator = OPERATORS[case.op]
    yield with_plain_data(case)
    yield from RECIPES[case.op].smaller(case)
    # A recipe edits any other tensor, such as a grid, itself. Two edits would undo each other.
    tabled = [i for kind in (roles.Data, Shaped) for i, _, _ in operator.inputs(case, kind)]
    for index in dict.fromkeys([*_own_data(case), *tabled]):
        is_count = isinstance(operator.role(index), roles.Indices | roles.Shift)
        ladder = _SIMPLE_INDICES if is_count else tensors.ODD_VALUES
        for simpler in tensors.simpler_values(case.tensor(index), plain_input(case, index), ladder):
            yield case.with_inputs({index: simpler})
    for kind in (roles.Option, roles.Derived, roles.Number):
        yield from (case.with_attributes(**{name: None}) for name in operator.named(kind))
    for name in (each for each in operator.named(roles.Number) if each in case.attributes):
        if isinstance(number := case.attributes[name], int):
            yield from (case.with_attributes(**{name: n}) for n in tensors.nearer_zero(number))
    for place in case.optional_outputs:
        yield replace(case, optional_outputs=tuple(n for n in case.optional_outputs if n != place))
    yield replace(case, symbolic=False)
    yield from (case.with_source(index, "feed") for index, _ in case.given())


def nearby(case: Case) -> Iterator[Case]:
    """Cases that may lack a trait which `case` has by chance, or only because it is small."""
    yield from RECIPES[case.op].nearby(case)
    own = _own_data(case)
    unsigned = {index: tensors.without_signs(array) for index, array in own.items()}
    if not all(identical(own[index], array) for index, array in unsigned.items()):
        yield case.with_inputs(unsigned)


def step(case: Case, choices: Choices) -> Case:
    """A nearby case. If its values were plain, they are now other small numbers."""
    moved = choices.pick([case, *nearby(case)])
    if choices.one_in(2) or fingerprint(with_plain_data(moved)) != fingerprint(moved):
        return moved
    own, filling = (
        _own_data(moved),
        Filling(STYLES.index("small"), choices.integer(0, 99)),
    )
    return moved.with_inputs({i: values(x.dtype, x.shape, filling, i) for i, x in own.items()})


def variations(case: Case) -> Iterator[tuple[str, Case]]:
    """Each setting's name with cases in which it has other values. Some may be invalid."""
    operator = OPERATORS[case.op]
    opsets = [opset for opset in (case.opset, *OPSETS) if exists(case.op, opset)]
    for mode in operator.modes(OPSETS[-1]):
        opset = next(each for each in opsets if mode in operator.modes(each))
        yield "mode", with_mode(with_opset(case, opset), mode)
    for opset in OPSETS if case.opset in OPSETS else scope.opsets(case.op):
        yield "opset", with_opset(case, opset)
    for name, option in operator.settings.items():
        yield from ((name, case.with_attributes(**{name: value})) for value in option.values)
    yield from (("rank", each) for each in _other_ranks(case))
    yield "shapes", replace(case, symbolic=not case.symbolic)
    for index, _ in case.given()[1:]:
        for source in SOURCES:
            yield f"{input_name(case.op, index)} source", case.with_source(index, source)
    for name, group in reversed(by_type_parameter(case).items()):
        # Each type is tried at the case's own opset, or else at the first that has it.
        allowed = {n: p.types for n in opsets if (p := schema(case.op, n).input(min(group)))}
        for type_ in allowed[OPSETS[-1]]:
            moved = with_opset(case, next(n for n, types in allowed.items() if type_ in types))
            yield from ((name, each) for each in _retyped(moved, group, dtype_of(type_)))


def _other_ranks(case: Case, *, only_lower: bool = False) -> Iterator[Case]:
    """A recipe goes only one rank down, where another fault may hide this one."""
    others = list(RECIPES[case.op].other_ranks(case))
    lower = [each for each in others if rank_of(each) < rank_of(case)]
    yield from lower if only_lower else others
    if lower:
        yield from _other_ranks(lower[0], only_lower=True)


def _retyped(case: Case, group: Mapping[int, Array], dtype: DType) -> Iterator[Case]:
    role = OPERATORS[case.op].role(min(group))
    if isinstance(role, roles.Integers):
        yield case.with_inputs(
            {
                i: roles.saturated(a.ravel().tolist(), dtype).reshape(a.shape)
                for i, a in group.items()
            }
        )
        return
    if not all(tensors.is_plain(array, index) for index, array in group.items()):
        yield case.with_inputs({i: tensors.converted(a, dtype, i) for i, a in group.items()})
        return
    yield case.with_inputs({i: plain(dtype, array.shape, i) for i, array in group.items()})
    if bit_width(dtype) < 8 or dtype.kind == "b":
        # With so few values, a wrong element is often right by chance.
        for filling in (Filling(STYLES.index("small"), seed) for seed in range(4)):
            yield case.with_inputs(
                {i: values(dtype, a.shape, filling, i) for i, a in group.items()}
            )

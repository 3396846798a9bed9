"""An operator: its roles, its rows, and the rule that gives its result."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cache, cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np

from reference.answer import Answer, Rule, governing
from reference.case import OPSETS, Case, CaseError, check_limits
from reference.dtypes import Array, type_name
from reference.intervals.interval import Interval
from reference.intervals.precision import STRICT, Profile
from reference.kit import dimensions, roles
from reference.kit.dimensions import Count, Dimensions, Listed, Shaped
from reference.kit.lazy import Formula, Lazy
from reference.kit.roles import Option, Role, Row, Table
from reference.schema import exists, input_name, schema

R = TypeVar("R", bound=Role)


class Plain(NamedTuple):
    """One axis, of which only the length matters."""

    length: int


class Span(NamedTuple):
    """One axis of a broadcast. The masks have a bit for each input: `stretched` if its length is 1
    there, and `absent` if it lacks the axis altogether."""

    length: int = 1
    stretched: int = 0
    absent: int = 0


class Flow(Enum):
    """What becomes of an input that may have any of several values, in a graph."""

    # The reference cannot follow it.
    NONE = auto()
    # Only its shape is read.
    MEASURES = auto()
    # Its elements are copied, each with its tolerance.
    MOVES = auto()
    # No output falls as an input rises, so the results at its two ends enclose all others.
    MONOTONIC = auto()
    # The rule is a formula, which takes intervals of floats.
    FORMULA = auto()
    # The rule takes intervals of integers too.
    DEQUANTIZES = auto()


@dataclass(frozen=True)
class Node(Table[Row]):
    """A valid case with its table, or with its dimensions.

    `doubt` is a rule by which its inputs make it unspecified. For a formula, `intervals` has what
    other nodes may have computed for some inputs, by their index.
    """

    case: Case
    operator: "Operator"
    doubt: Rule | None = None
    dimensions: Dimensions = Dimensions({}, {}, {})  # noqa: RUF009  (it is frozen)
    profile: Profile = STRICT
    intervals: Mapping[int, Interval] = field(default_factory=dict)

    @property
    def data(self) -> Array:
        return self.case.tensor(self.operator.typed_by)

    def attribute(self, name: str) -> Any:
        return attribute_of(self.case, name)


# An operator's rule for inputs that are formulas, which are under their indices.
Pointwise = Callable[[Node[Any], Mapping[int, Formula]], Sequence[Lazy]]


def attribute_of(case: Case, name: str) -> Any:
    """An attribute's value, or its default. Softmax's axis had another before opset 13."""
    if name in case.attributes:
        return case.attributes[name]
    is_older = case.opset < OPSETS[0] and exists(case.op, case.opset)
    own = schema(case.op, case.opset).attributes.get(name) if is_older else None
    return (own or schema(case.op).attributes[name]).default


@dataclass(frozen=True, eq=False)
class Operator:
    """`roles` has a role for each input and attribute, under the schema's name.

    `row` makes the row that does nothing to an axis of some length; None means no table.
    `typed_by` is the input whose type is the cell's. `deviations` are the mistakes that the
    operator's tolerance can name. `uncovered_types` are those of the schema that the rule lacks.
    `later_versions` are those after opset 25 for which the rule also holds.
    `layout` reads the table of an operator whose inputs do not each have an axis for each row.
    `outputs` counts a node's outputs, where the schema leaves their number open.
    `pointwise` gives single elements of a defined case that is too large for `rule`.

    A rule raises CaseError for a valid node that it does not cover.
    """

    name: str
    rule: Callable[[Node[Any]], Answer]
    row: Callable[[int], Any] | None
    roles: Mapping[str, Role]
    typed_by: int = 0
    deviations: tuple[str, ...] = ()
    uncovered_types: tuple[str, ...] = ()
    later_versions: tuple[int, ...] = ()
    layout: Callable[[Case], Table[Any] | Rule] | None = None
    outputs: Callable[[Case], int] | None = None
    pointwise: Pointwise | None = None
    flow: Flow = Flow.NONE
    # It raises CaseError for a node that the rule lacks, whether or not that fits the schema.
    check_covered: Callable[[Case], None] = field(default=lambda case: None)

    @cache  # noqa: B019  (operators live as long as the process)
    def role(self, index: int) -> Role | None:
        """None for an input that the schema lacks."""
        parameter = schema(self.name).input(index)
        return self.roles[parameter.name] if parameter else None

    def inputs(self, case: Case, kind: type[R]) -> list[tuple[int, R, Array]]:
        """The case's inputs that have a role of this kind, each with its index and role."""
        found = ((index, self.role(index), array) for index, array in case.given())
        return [(index, role, array) for index, role, array in found if isinstance(role, kind)]

    def named(self, kind: type[R]) -> dict[str, R]:
        return {name: role for name, role in self.roles.items() if isinstance(role, kind)}

    def index(self, name: str) -> int:
        return [each.name for each in schema(self.name).inputs].index(name)

    def idle(self, length: int) -> Any:
        assert self.row is not None
        return self.row(length)

    @cached_property
    def settings(self) -> Mapping[str, Option]:
        """The options that are settings of a case."""
        options = self.named(roles.Option).items()
        return {name: role for name, role in options if not isinstance(role, roles.Flag)}

    def output_count(self, case: Case) -> int:
        if self.outputs:
            return self.outputs(case)
        required = sum(each.is_required for each in schema(self.name).outputs)
        return required + len(case.optional_outputs)

    @cached_property
    def has_dimensions(self) -> bool:
        return bool(self.named(Shaped))

    @cached_property
    def is_along_one_axis(self) -> bool:
        return bool(self.named(roles.Axis) or self.named(roles.AxisInput))

    @cached_property
    def mode_attribute(self) -> str:
        return next(iter(self.named(roles.Mode)), "")

    @cache  # noqa: B019
    def modes(self, opset: int) -> Mapping[str, Any]:
        """Those that are covered."""
        return {k: v for k, v in self._modes(opset).items() if k not in self.uncovered_types}

    def _modes(self, opset: int) -> Mapping[str, Any]:
        role = self.roles.get(self.mode_attribute)
        return role.at(opset) if isinstance(role, roles.Mode) else {}

    def _check_types(self, case: Case) -> None:
        spelled = case.attributes.get(self.mode_attribute)
        names = [mode for mode, spelling in self._modes(case.opset).items() if spelling == spelled]
        for name in (*names, *(type_name(array.dtype) for _, array in case.given())):
            if name in self.uncovered_types:
                raise CaseError(f"{self.name} is not covered on {name}")

    def evaluate(
        self, case: Case, profile: Profile = STRICT, intervals: Mapping[int, Interval] | None = None
    ) -> Answer:
        """For a lone node that fits the schema. Invalid outranks unspecified, and that defined."""
        if self.uncovered_types:
            self._check_types(case)
        node = self.read(case)
        if isinstance(node, Rule):
            return Answer(node)
        if intervals or profile is not STRICT:
            node = replace(node, profile=profile, intervals=intervals or {})
        answer = self.rule(node)
        if node.doubt is roles.REPEATED_AXIS and answer.kind != "invalid":
            return Answer(node.doubt)
        if node.doubt and answer.must_run:
            return replace(answer, rule=governing(answer.rule, node.doubt))
        return answer

    def read(self, case: Case) -> Node[Any] | Rule:
        """The case as a table, or the rule that makes it invalid."""
        for name, value in case.attributes.items():
            role = self.roles.get(name)
            if isinstance(role, roles.Mode) and value not in role.at(case.opset).values():
                return roles.UNKNOWN_MODE
            if isinstance(role, roles.Option) and value not in (*role.values, *role.former):
                return role.unknown
        if self.has_dimensions:
            found = self._dimensions(case)
            return found if isinstance(found, Rule) else Node((), (), case, self, dimensions=found)
        if self.row is None:
            return Node((), (), case, self)
        if self.layout is not None:
            table = self.layout(case)
            if isinstance(table, Rule):
                return table
            return Node(table.rows, table.axes, case, self, parts=table.parts)
        spans = (role.spans(array) for _, role, array in self.inputs(case, Role))
        shapes = [each for each in spans if each is not None]
        rank = max(map(len, shapes))
        axes, doubt = self._axes(case, rank)
        if doubt is roles.BAD_AXES:
            return doubt
        sheet = roles.Sheet([{} for _ in range(rank)], [axis % rank for axis in axes], shapes)
        for index, role, array in self.inputs(case, Role):
            broken = role.read(sheet, input_name(self.name, index), index, array)
            if broken and broken.kind == "invalid":
                return broken
            doubt = doubt or broken
        rows = tuple(self.idle(each["length"])._replace(**each) for each in sheet.rows)
        return Node(rows, tuple(axes), case, self, doubt)

    def _dimensions(self, case: Case) -> Dimensions | Rule:
        shapes = {index: (role, array.shape) for index, role, array in self.inputs(case, Shaped)}
        counts = {
            role.name: attribute_of(case, name)
            for name, role in self.named(Count).items()
            if attribute_of(case, name) or not role.is_optional
        }
        forms = {i: attribute_of(case, role.by) for i, (role, _) in shapes.items() if role.by}
        found = dimensions.of_shapes(shapes, counts, forms)
        for name, role in self.named(Listed).items():
            if isinstance(found, Dimensions):
                found = dimensions.with_list(found, role, case.attributes.get(name))
        return found

    def _axes(self, case: Case, rank: int) -> tuple[list[int], Rule | None]:
        axes = list(range(rank))
        for name, role in self.roles.items():
            if isinstance(role, roles.Axis):
                axes = [attribute_of(case, name)]
            elif isinstance(role, roles.AxisInput):
                axes = case.tensor(self.index(name)).ravel().tolist()[:1] or [rank]
            elif isinstance(role, roles.Axes):
                if (given := case.optional(self.index(name))) is not None:
                    axes = given.tolist() if given.ndim == 1 else [rank]
                elif role.counted_by and case.tensor(self.index(role.counted_by)).size < rank:
                    return axes[: case.tensor(self.index(role.counted_by)).size], roles.LEADING_AXES
        if any(not -rank <= axis < rank for axis in axes):
            return axes, roles.BAD_AXES
        is_repeated = len({axis % rank for axis in axes}) < len(axes)
        return axes, roles.REPEATED_AXIS if is_repeated else None

    def write(
        self, case: Case, table: Table[Any], data: Callable[[int, Array, list[int]], Array]
    ) -> Case:
        """`case` changed to fit `table`. It keeps its types, and omits the inputs that it did.

        `data` gets an input's index, its old tensor and its new shape, and makes the new tensor.
        """
        if self.named(roles.Axes) and not self.inputs(case, roles.Axes):
            table = Table(table.rows, tuple(range(len(table.rows))))
        inputs = {
            index: data(index, array, role.shape(table, index))
            for index, role, array in self.inputs(case, roles.Data)
        }
        for index, integers, array in self.inputs(case, roles.Integers):
            inputs[index] = integers.array(table, array)
        for name, derived in self.named(roles.Derived).items():
            is_absent = derived.is_optional and name not in case.attributes
            if not is_absent and (value := derived.value(table)) != attribute_of(case, name):
                case = case.with_attributes(**{name: value})
        return case.with_inputs(inputs)

    def write_dimensions(
        self, case: Case, found: Dimensions, data: Callable[[int, Array, list[int]], Array]
    ) -> Case:
        """As `write`. An omitted attribute stays so if the case has these dimensions without it."""
        shaped = self.inputs(case, Shaped)
        case = case.with_inputs({i: data(i, x, role.shape(found, i)) for i, role, x in shaped})
        terms = [term for index, role, _ in shaped for term in role.terms_in(found, index)]
        of_shapes = {term[1:] for term in terms if term[0] == "*"}
        wanted = {role.by: found.forms.get(index, 0) for index, role, _ in shaped if role.by}
        for name, count in self.named(Count).items():
            if name in case.attributes or any(f"{count.name}*" in term for term in terms):
                wanted[name] = found.lengths[count.name]
        attributes: dict[str, Any] = {k: v for k, v in wanted.items() if v != attribute_of(case, k)}
        for name, role in self.named(Listed).items():
            entries = [entry for each in role.names for entry in found.lists[each]]
            is_implied = of_shapes.issuperset(role.names) or set(entries) == {role.least}
            if name in case.attributes or not is_implied:
                attributes[name] = entries
        return case.with_attributes(**attributes)


def operator(
    name: str,
    row: Callable[[int], Any] | None,
    typed_by: int = 0,
    deviations: tuple[str, ...] = (),
    *,
    uncovered_types: tuple[str, ...] = (),
    later_versions: tuple[int, ...] = (),
    layout: Callable[[Case], Table[Any] | Rule] | None = None,
    outputs: Callable[[Case], int] | None = None,
    pointwise: Pointwise | None = None,
    flow: Flow = Flow.NONE,
    **roles_by_name: Role,
) -> Callable[[Callable[[Node[Any]], Answer]], Operator]:
    """Make an Operator of the function that is its rule."""
    return lambda rule: Operator(
        name,
        rule,
        row,
        roles_by_name,
        typed_by,
        deviations,
        uncovered_types,
        later_versions,
        layout,
        outputs,
        pointwise,
        flow,
    )


def along(shape: Sequence[int], axis: int, parts: Sequence[int] = ()) -> Table[Plain] | Rule:
    """For a layout: the table of a tensor and one of its axes."""
    if not -len(shape) <= axis < len(shape):
        return roles.BAD_AXES
    return Table(tuple(map(Plain, shape)), (axis,), parts=tuple(parts))


def operands(node: Node[Span]) -> list[Array]:
    """The node's inputs, broadcast to their common shape."""
    shape = [row.length for row in node.rows]
    check_limits(shape, "the output")
    return [np.broadcast_to(array, shape) for _, array in node.case.given()]


def elementwise(function: Callable[..., Array]) -> Pointwise:
    """For an operator that applies `function` to inputs that broadcast."""

    def pointwise(node: Node[Span], inputs: Mapping[int, Formula]) -> list[Lazy]:
        shape = [row.length for row in node.rows]
        return [Lazy(shape, lambda at: function(*(x.broadcast_at(at) for x in inputs.values())))]

    return pointwise

"""What a user says of an operator, and how a node's shapes are read against it."""

import inspect
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

from reference.case import Case
from reference.declared.shapes import Form, Lengths, RuleError, forms_of, names_in, solved
from reference.dtypes import Array, dtype_of, type_name

# A finding's id begins with it.
_NAME = re.compile(r"(?=.{,60}$)([A-Za-z]\w*\.)+[A-Za-z]\w*", re.ASCII)


class Invalid(Exception):
    """A formula raises it for a node that a runtime should refuse. The text names such nodes."""


class Unspecified(Exception):
    """The same for a node whose result is open. It must only not crash."""


class Input:
    """A tensor with one of these shapes. Those with the same text as `optional` go together.

    `values` makes its elements, if random ones will not do. It may ask for `rng`, `shape` and any
    length or attribute by name.
    """

    def __init__(
        self, *shapes: str, optional: bool | str = False, values: Callable[..., Any] | None = None
    ) -> None:
        self.forms = [form for each in shapes or [""] for form in forms_of(each)]
        self.optional, self.values = optional, values


class Output:
    """A tensor with this shape. `optional` is as for an Input."""

    def __init__(self, shape: str, optional: bool | str = False) -> None:
        self.form, self.optional = forms_of(shape)[0], optional


@dataclass(frozen=True)
class NotCovered:
    """An input, output or attribute that the formula lacks. A node that has it is not judged,
    unless it is an attribute with this `default`."""

    default: Any = None


class Number:
    """An attribute with any float, or any integer. These are tried; the first is the default."""

    def __init__(self, *usual: float | None, required: bool = False) -> None:
        if len({type(each) for each in usual if each is not None}) != 1:
            raise RuleError("a Number needs values that are all integers or all floats")
        self.usual, self.required = usual, required


class Choice:
    """An attribute with just these integers or strings, of which the first is the default."""

    def __init__(self, *values: int | str) -> None:
        if {type(each) for each in values} not in ({int}, {str}):
            raise RuleError("a Choice needs values that are all integers or all strings")
        self.values = values


class Length:
    """A required attribute that is this formula of the lengths."""

    def __init__(self, term: str) -> None:
        (self.term,) = forms_of(f"[{term}]")[0].terms


@dataclass(frozen=True)
class Layout:
    """A node's lengths, its leading axes, and the form of each input that it has."""

    lengths: Lengths
    leading: tuple[int, ...]
    forms: Mapping[str, Form]


@dataclass(frozen=True, eq=False)
class Declaration:
    """The fields are the arguments of `reference.rules.operator`."""

    name: str
    formula: Callable[..., Any]
    inputs: Mapping[str, Input | NotCovered]
    outputs: Mapping[str, Output | NotCovered]
    attributes: Mapping[str, Number | Choice | Length | NotCovered]
    types: Sequence[str]
    lengths: Mapping[str, Sequence[int]]
    independent: Sequence[str]
    has_16_bit_steps: bool
    version: int

    def __post_init__(self) -> None:
        if not _NAME.fullmatch(self.name) or self.name.startswith("ai.onnx."):
            raise RuleError(f"{self.name!r} is not a domain and a name, such as com.example.Swish")
        for what, given, kinds in (
            ("input", self.inputs, (Input, NotCovered)),
            ("output", self.outputs, (Output, NotCovered)),
            ("attribute", self.attributes, (Number, Choice, Length, NotCovered)),
        ):
            for name in (name for name, each in given.items() if not isinstance(each, kinds)):
                raise RuleError(f"the {what} {name} is no {' or '.join(x.__name__ for x in kinds)}")
        first, result = (next(iter(each.values()), None) for each in (self.inputs, self.outputs))
        if not isinstance(first, Input) or first.optional or any(x.type for x in first.forms):
            raise RuleError("the first input is required, and has the operator's own types")
        if not isinstance(result, Output) or result.optional:
            raise RuleError("the first output is required")
        self._check_names()

    def _check_names(self) -> None:
        lengths = [*self.free_lengths, *self.attributes]
        shown = (term for each in self.results.values() for term in each.form.terms)
        used = [*(name for term in shown for name in names_in(term)), *self.lengths]
        for name in (each for each in (*used, *self.independent) if each not in lengths):
            raise RuleError(f"no input has the length {name}")
        known = [(self.formula, [*self.tensors, "outputs", *lengths])]
        known += [(x.values, ["rng", "shape", *lengths]) for x in self.tensors.values() if x.values]
        for function, names in known:
            for name in (x for x in inspect.signature(function).parameters if x not in names):
                raise RuleError(
                    f"{function.__name__} asks for {name}; there are {', '.join(names)}"
                )

    @cached_property
    def tensors(self) -> Mapping[str, Input]:
        return {name: each for name, each in self.inputs.items() if isinstance(each, Input)}

    @cached_property
    def results(self) -> Mapping[str, Output]:
        return {name: each for name, each in self.outputs.items() if isinstance(each, Output)}

    @cached_property
    def counts(self) -> Mapping[str, str]:
        """The term of each attribute that is a Length."""
        return {name: x.term for name, x in self.attributes.items() if isinstance(x, Length)}

    @cached_property
    def free_lengths(self) -> Sequence[str]:
        """Those that are no Number or Choice."""
        terms = [term for each in self.tensors.values() for x in each.forms for term in x.terms]
        names = (name for term in (*terms, *self.counts.values()) for name in names_in(term))
        return [x for x in dict.fromkeys(names) if x not in self.attributes or x in self.counts]

    def absent_lengths(self, forms: Mapping[str, Form]) -> list[str]:
        """A length that only omitted inputs have as an axis is 0, as that of a missing cache is."""
        required = (forms[name] for name, each in self.tensors.items() if not each.optional)
        terms = [*self.counts.values(), *(term for form in required for term in form.terms)]
        present = {name for term in terms for name in names_in(term)}
        present.update(term for form in forms.values() for term in form.terms)
        axes = {
            term for each in self.tensors.values() for form in each.forms for term in form.terms
        }
        return [name for name in self.free_lengths if name in axes - present]

    def given(self, case: Case) -> dict[str, Array]:
        return {name: x for name, x in zip(self.inputs, case.inputs, strict=False) if x is not None}

    def wanted(self, case: Case) -> list[str]:
        """The outputs that the node has."""
        pairs = enumerate(self.outputs.items())
        return [name for at, (name, x) in pairs if at in case.optional_outputs or _is_required(x)]

    def settings(self, attributes: Mapping[str, Any]) -> dict[str, Any]:
        """Each Number and Choice, with its default if the node omits it."""
        declared = self.attributes.items()
        defaults: dict[str, Any] = {k: x.usual[0] for k, x in declared if isinstance(x, Number)}
        defaults |= {name: each.values[0] for name, each in declared if isinstance(each, Choice)}
        return {name: attributes.get(name, default) for name, default in defaults.items()}

    def layout(self, case: Case) -> Layout | None:
        """For a case that fits the schema. None if its shapes do not fit together."""
        given, own = self.given(case), type_name(case.tensor(0).dtype)
        options = [
            [x for x in self.tensors[name].forms if _may_have(array, x, own)]
            for name, array in given.items()
        ]
        settings = {k: v for k, v in self.settings(case.attributes).items() if type(v) is int}
        for chosen in product(*options):
            forms = dict(zip(given, chosen, strict=True))
            equations = [(term, case.attributes[name]) for name, term in self.counts.items()]
            leading = set[tuple[int, ...]]()
            for name, form in forms.items():
                shape, spare = given[name].shape, given[name].ndim - len(form.terms)
                equations += zip(form.terms, shape[spare:], strict=True)
                leading.update([shape[:spare]] if form.has_leading else [])
            known = settings | dict.fromkeys(self.absent_lengths(forms), 0)
            if len(leading) <= 1 and (lengths := solved(equations, known)) is not None:
                return Layout(lengths, min(leading, default=()), forms)
        return None


def _is_required(output: Output | NotCovered) -> bool:
    return isinstance(output, Output) and not output.optional


def _may_have(array: Array, form: Form, own_type: str) -> bool:
    return form.takes_rank(array.ndim) and array.dtype == dtype_of(form.type or own_type)


def called(function: Callable[..., Any], known: Mapping[str, Any]) -> Any:
    """The function gets the arguments that it names."""
    names: Collection[str] = inspect.signature(function).parameters
    return function(**{name: known.get(name) for name in names})

"""Concrete cases for a node alone, and what had to be assumed to get them."""

import contextlib
import itertools
from collections.abc import Callable, Iterator, Mapping
from functools import cache

from harness.run.audit import dimensions, grid_sample, operands
from harness.run.audit.guessing import MOST_ELEMENTS, SHORTENED, Guess
from harness.run.audit.nodes import Node
from reference import huge_case
from reference.answer import SCHEMA, Answer, Rule
from reference.case import Case, CaseError, check_limits
from reference.cells import cell_of, data_elements, form_of, rank_of
from reference.graph.evaluation import evaluate
from reference.graph.model import model_of
from reference.huge_case import HugeCase
from reference.kit import roles
from reference.registry import OPERATORS
from strategies.choices import Seeded
from strategies.huge_families import Family, with_patterns
from strategies.ops import RECIPES
from strategies.plans import Plan
from strategies.values import STYLES, Filling, draw_filling

# What an axis of unknown length is tried at.
_LENGTHS = (5, 1, 2, 17)
_CASES_PER_FORM, _MANY_ELEMENTS = 4, 2**16
_MOST_BLANKS = 12
_LEAST_ELEMENTS, _UNLIMITED = 2**10, 2**60
# The operators that are no table of rows.
_HOOKS: Mapping[str, Callable[[Guess], Iterator[Case]]] = {"GridSample": grid_sample.blanks}


def configure(node: Node, most: int = MOST_ELEMENTS) -> tuple[list[list[Case]], list[str]]:
    """Groups of cases that share a model, and the assumptions behind them. Raises CaseError.

    Tensors of more than `most` elements are shortened.
    """
    notes: list[str] = []
    found = [cases_for(Guess(node, _LENGTHS[0], Seeded(0), notes, most=most))]
    others = _LENGTHS[1:] if set(notes) - {SHORTENED} else ()
    guesses = [Guess(node, length, Seeded(length), notes, most=most) for length in others]
    # A kernel may have a limit on any one axis, such as a launch grid's 65,535 rows.
    for axis in range(_row_count(found[0][0])) if SHORTENED in notes else ():
        guesses.append(Guess(node, 1, Seeded(axis), notes, whole=axis, most=most))
    for guess in guesses:
        with contextlib.suppress(CaseError):
            found.append(cases_for(guess))
    # What is wrong with a guess is not the node's fault.
    answers = [evaluate(cases[0]) for cases in found]
    best = min(map(_badness, answers))
    found = [cases for cases, each in zip(found, answers, strict=True) if _badness(each) == best]
    rule = answers[0].rule
    if notes and all(each.kind == "invalid" for each in answers) and not _is_own_flaw(node, rule):
        raise CaseError(f"no guess for what the model leaves open was valid: {rule.name}")
    if node.has_repeated_input:
        notes.append("it reads one tensor twice; tested with two that differ")
    # Forms that share a model run on one load of it, as a server's requests do.
    batches: dict[bytes, list[Case]] = {}
    for cases in {form_of(cases[0]): cases for cases in found}.values():
        batches.setdefault(model_of(cases[0], ()).SerializeToString(), []).extend(cases)
    return list(batches.values()), list(dict.fromkeys(notes))


def _row_count(case: Case) -> int:
    node = OPERATORS[case.op].read(case)
    return 0 if isinstance(node, Rule) else len(node.rows) or rank_of(case)


def _badness(answer: Answer) -> int:
    return ("defined", "unspecified", "invalid").index(answer.kind)


def _is_own_flaw(node: Node, rule: Rule) -> bool:
    """Whether the rule is about attributes or types, so that no shape could help."""
    options = OPERATORS[node.op].named(roles.Option).values()
    return rule.basis == SCHEMA or rule in (roles.UNKNOWN_MODE, *(o.unknown for o in options))


def _blanks(guess: Guess) -> Iterator[Case]:
    usual = dimensions.blanks if OPERATORS[guess.node.op].has_dimensions else operands.blanks
    return _HOOKS.get(guess.node.op, usual)(guess)


def at_any_size(node: Node) -> tuple[Family, int]:
    """The node as a family, and the scale at which it has its real size. Raises CaseError.

    A scale is the most elements to which the node is shortened.
    """

    @cache
    def at(most: int) -> HugeCase:
        guess = Guess(node, _LENGTHS[0], Seeded(0), [], most=max(most, _LEAST_ELEMENTS))
        return with_patterns(*_with_constants(guess, next(_blanks(guess))))

    real = at(_UNLIMITED).sizes
    scale = next(2**n for n in itertools.count() if at(2**n).sizes == real)
    return Family(at, max((huge_case.OUTPUT, huge_case.INPUT), key=real.__getitem__)), scale


def cases_for(guess: Guess) -> list[Case]:
    """Cases of one form: a defined one, if there is any. The first has small values."""
    tried = []
    for blank in itertools.islice(_blanks(guess), _MOST_BLANKS):
        for _, like in blank.given():
            check_limits(like.shape, "its input")
        blank, generated = _with_constants(guess, blank)
        case = _filled(blank, {i: Filling(STYLES.index("small"), i) for i in generated})
        tried.append((_badness(evaluate(case)), case, generated))
        if not tried[-1][0]:
            break
    _, case, generated = min(tried, key=lambda each: each[0])
    if (needed := OPERATORS[case.op].output_count(case)) != (
        count := sum(map(bool, guess.node.outputs))
    ):
        raise CaseError(f"it has {count} outputs, and needs {needed}")
    more = (
        _filled(case, {i: draw_filling(guess.choices, case.tensor(i).dtype) for i in generated})
        for _ in range(1 if data_elements(case) > _MANY_ELEMENTS else _CASES_PER_FORM)
    )
    return [case, *more]


def _with_constants(guess: Guess, case: Case) -> tuple[Case, list[int]]:
    """The case with the model's own constants where they still fit, and the inputs left to fill."""
    operator, generated = OPERATORS[case.op], []
    for index, like in case.given():
        operand, role = guess.operand(index), operator.role(index)
        value = operand.value
        if value is not None and isinstance(role, roles.Indices) and SHORTENED in guess.notes:
            node = operator.read(case)
            value = None if isinstance(node, Rule) or not role.fits(node, value) else value
        if not isinstance(role, roles.Values):  # Shortening may have changed a setting.
            case = case.with_source(index, operand.source)
        # The first input is always fed, or the node would be folded and never meet its kernel.
        elif index and value is not None and value.shape == like.shape:
            case = case.with_inputs({index: value}).with_source(index, operand.source)
        else:
            generated.append(index)
            if operand.value is not None or operand.is_weight:
                guess.note(index, "is a constant; fed other values in its place")
    return case, generated


def _filled(case: Case, fillings: Mapping[int, Filling]) -> Case:
    recipe = RECIPES[case.op]
    usual = {knob: next(iter(options)) for knob, options in recipe.knobs.items()}
    plan = Plan(cell_of(case), {**usual, "kind": "realistic"})
    return case.with_inputs({i: recipe.fill(plan, case, i, each) for i, each in fillings.items()})

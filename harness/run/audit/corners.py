"""The second pass: each kind of node again, on generated values that the model's inputs lack."""

import contextlib
from collections.abc import Iterable, Sequence
from dataclasses import replace

from harness.deadline import OutOfTime
from harness.events import Audited, Noted
from harness.run.audit.inputs import has_free_axes
from harness.run.audit.nodes import case_of, status_of
from harness.run.audit.steps import MEASURING, Step, Walk
from harness.run.audit.tiles import tiles_of
from harness.run.runner import Runner
from reference.case import Case, CaseError
from reference.cells import cell_of, data_elements
from reference.dtypes import is_integer
from reference.graph.evaluation import evaluate
from reference.kit import roles
from reference.registry import OPERATORS
from reports.record import audited
from reports.record.audited import AuditedNode
from strategies.choices import Choices, Seeded
from strategies.generic.reruns import with_other_length
from strategies.ops import RECIPES
from strategies.plans import Plan
from strategies.values import draw_filling

_CASES, _CASES_IF_LARGE, _MANY_ELEMENTS, _MOST_ELEMENTS = 6, 2, 2**14, 2**22
# Many an axis is fixed by a weight or a setting.
_TRIES_OF_AN_AXIS = 8


def audit_corners(runner: Runner, walk: Walk, steps: Iterable[Step]) -> None:
    """The steps are right on their real inputs. Only failures are reported."""
    try:
        for step in steps:
            with contextlib.suppress(CaseError):  # The reference cannot judge some values.
                _audit(runner, walk, step)
    except OutOfTime:
        runner.emit(Noted("The time ran out before all nodes had run on generated values."))


def _audit(runner: Runner, walk: Walk, step: Step) -> None:
    """Weights and what follows from shapes stay as they are, since no input can change them."""
    runner.deadline.check()
    role, names = OPERATORS[step.op].role, enumerate(step.node.input)
    varied = [i for i, name in names if name in walk.data and isinstance(role(i), roles.Values)]
    if not varied or step.op in MEASURING:
        return
    whole = case_of(walk, step, {name: walk.value(name) for name in step.inputs})
    if not (varied := [index for index in varied if not _is_a_count(whole, index)]):
        return
    forms = [(index, x.dtype, x.shape, whole.source(index)) for index, x in whole.given()]
    settings = [x.tolist() for _, _, x in OPERATORS[step.op].inputs(whole, roles.Integers)]
    if not walk.store.claim((step.op, sorted(whole.attributes.items()), forms, settings, varied)):
        return
    tiles, _ = tiles_of(whole, tuple(map(walk.value, step.outputs)), 1)
    case, choices = next(tiles).case, Seeded(0)
    if (size := data_elements(case)) > _MOST_ELEMENTS:
        return
    count = _CASES if size < _MANY_ELEMENTS else _CASES_IF_LARGE
    blanks = [replace(case, symbolic=case.symbolic or has_free_axes(walk.model))] * count
    blanks[1] = _longer(blanks[1], varied, choices)
    cases = [_filled(each, varied, number, choices) for number, each in enumerate(blanks)]
    runner.take_met()
    results = runner.run([each for each in cases if evaluate(each).outputs] or [case])
    status, detail = status_of(results)
    if (met := runner.take_met()) and status in audited.WRONG_ONES:
        node = AuditedNode(step.node.name, step.op, status, detail)
        runner.emit(Audited(step.place, node, tuple(met), is_generated=True))


def _longer(case: Case, varied: Sequence[int], choices: Choices) -> Case:
    """The same model's case with a longer axis, for a kernel that keeps its first run's shapes."""
    free = [index for index in varied if case.symbolic and case.tensor(index).ndim]
    for _ in range(_TRIES_OF_AN_AXIS if free else 0):
        if evaluate(longer := with_other_length(case, free, choices, larger=True)).outputs:
            return longer
    return case


def _is_a_count(case: Case, index: int) -> bool:
    """Outside the operators on bits, a model's wide integers are lengths and indices, which never
    come near the ends of their type."""
    dtype = case.tensor(index).dtype
    return is_integer(dtype) and dtype.itemsize >= 4 and not case.op.startswith("Bit")


def _filled(case: Case, varied: Sequence[int], number: int, choices: Choices) -> Case:
    """The cases take the recipe's kinds of values in turn, after the ordinary one."""
    recipe = RECIPES[case.op]
    knobs = {knob: next(iter(options)) for knob, options in recipe.knobs.items()}
    if kinds := list(recipe.knobs.get("values", ())):
        knobs["values"] = kinds[(number + 1) % len(kinds)]
    plan = Plan(cell_of(case), knobs)
    fillings = {i: draw_filling(choices, case.tensor(i).dtype, number) for i in varied}
    return case.with_inputs({i: recipe.fill(plan, case, i, each) for i, each in fillings.items()})

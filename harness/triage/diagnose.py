"""Saying what a failure depends on, by varying one thing at a time."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from harness.triage.hints import hints_of
from harness.triage.levels import is_milder, tamed
from harness.triage.reproduce import RARE, rerun, rules_out
from harness.triage.shrink import Trial, shrink
from harness.verdict.examiner import Examiner
from harness.verdict.result import Result, answer_of, traits_of
from reference.case import Case, fingerprint
from reference.cells import rank_of, type_of, usual_cell
from reference.dtypes import identical
from reference.kit.roles import Option
from reference.registry import OPERATORS
from reference.traits import Setting, Traits, Weight, is_size
from reports.record.cause import Cause, Where
from reports.record.symptom import PRECISION_ONLY, REWRITTEN_WRONGLY, WRONG_VALUES
from strategies import profile
from strategies.choices import Seeded
from strategies.graphs import vicinity
from strategies.ops import RECIPES

# Where each try costs seconds, this many agreeing values speak for all of a setting's.
_SAMPLED_VALUES = 2
_WALK_STEPS, _MORE_FAILURES, _CONTROLS = 12, 3, 3


def undiagnosed(result: Result) -> Cause:
    """The narrowest cause: everything that the case has."""
    where = {name: (value,) for name, value in result.settings.items()}
    return Cause(*result.failure, result.traits, where)


def seen_only(result: Result) -> Cause:
    """For a failure that cannot be varied: the mode and type in which it was seen."""
    where = {name: (value,) for name, value in result.settings.items() if name in ("mode", "type")}
    return Cause(*result.failure, {}, where)


def simplest(trial: Trial, seconds: float) -> Result:
    """The trial's failure when shrunk, with ordinary values if it needs no extreme ones."""
    shrunk = shrink(trial, trial.start, seconds)
    ordinary = next(trial.failures(tamed(shrunk)), None)
    return shrink(trial, ordinary, seconds / 2) if ordinary else shrunk


def diagnosed(trial: Trial, shrunk: Result, seconds: float) -> tuple[Result, Cause]:
    """The case to show, in the most familiar type if its cause allows that, and its cause."""
    cause = diagnose(trial, shrunk, seconds)
    usual = usual_cell(cause.op).type
    if usual == type_of(shrunk.case) or shrunk.hangs:
        return shrunk, cause
    failures = trial.failures(_variations([shrunk])["type"][usual])
    return next((r for r in failures if r.meets(cause) and not is_milder(r, shrunk)), shrunk), cause


def needs_optimiser(examiner: Examiner, failure: Result, rate: tuple[int, int]) -> bool | None:
    """None if the target cannot tell, or if the failure is too rare for its absence to show."""
    if not examiner.has_optimiser:
        return None
    enough = next((n for n in range(1, RARE) if rules_out(n, *rate)), RARE)
    setup = replace(failure.setup, optimise=False)
    runs = rerun(examiner, replace(failure, setup=setup), enough, lambda each: not each.passes)
    if runs.results[-1].passes:
        return rules_out(len(runs.results), *rate) or None
    if failure.verdict.symptom == REWRITTEN_WRONGLY and rate[0] == rate[1]:
        return True  # Without the optimiser it fails in another way.
    return None if examiner.supervisor.info.always_rewrites else False


def diagnose(trial: Trial, shrunk: Result, seconds: float) -> Cause:
    halfway, deadline = trial.now() + seconds / 2, trial.now() + seconds
    needs, broader = needed_traits(trial, shrunk, seconds / 2)
    is_cut_short = trial.now() > halfway
    failing = [shrunk]
    if not trial.is_costly:
        failing += [] if broader is shrunk else [broader]
        failing += _others_like(trial, broader, needs, halfway)
    if shrunk.verdict.symptom == REWRITTEN_WRONGLY or shrunk.case.is_graph:
        # A wrongly rewritten graph is wrong whatever its pads and sizes; they only let it show.
        needs = {name: weight for name, weight in needs.items() if weight > Weight.INCIDENTAL}
    needs = {name: weight for name, weight in needs.items() if not _is_least_size(trial, name)}
    op, verdict, symptom = shrunk.failure
    where = _where(trial, failing, needs, deadline)
    is_cut_short |= trial.now() > deadline
    if symptom.is_deviation and not _shows_deviation(trial, shrunk):
        symptom = WRONG_VALUES
    hints = hints_of(trial, shrunk, needs, where, is_cut_short=is_cut_short)
    return Cause(op, verdict, symptom, profile.essential(op, needs), where, hints)


def _is_least_size(trial: Trial, name: str) -> bool:
    """Whether it is a size that every case of the operator has, as where heads have a least one."""
    if not is_size(name) or (op := trial.start.case.op) not in OPERATORS:
        return False
    plainest = RECIPES[op].plainest(usual_cell(op))
    has_it = name in traits_of(plainest, answer_of(plainest))
    return has_it and all(name in each.traits for each in trial.tried)


def _shows_deviation(trial: Trial, shrunk: Result) -> bool:
    """Whether the mistake that the failure looks like is also made on other, ordinary values.

    One wrong number, such as a 0, is what many a mistake would give.
    """
    plain, choices = vicinity.with_plain_data(shrunk.case), Seeded(0)
    walks = (vicinity.step(vicinity.step(plain, choices), choices) for _ in range(_WALK_STEPS))
    cases = {fingerprint(each): each for each in (plain, *walks)}.values()
    wrong = [each for each in trial.results(cases) if each.is_wrong]
    # Narrow arithmetic is often exact on such values.
    is_repeated = len(wrong) > 1 or shrunk.verdict.symptom == PRECISION_ONLY
    return is_repeated and all(map(trial.is_alike, wrong))


def needed_traits(trial: Trial, shrunk: Result, seconds: float) -> tuple[Traits, Result]:
    """The traits that no nearby failure does without, and the failure that showed it.

    A shrunk case has some traits only because it is small, such as an axis of length 1. They are
    dropped one after another: two that can each be spared may not both be.
    """
    needs, failing, deadline = dict(shrunk.traits), shrunk, trial.now() + seconds
    while True:
        for case in vicinity.nearby(failing.case):
            if trial.now() > deadline:
                return needs, failing
            traits = trial.traits(case)
            if traits is None or needs.keys() <= traits.keys():
                continue
            if trial.is_alike(result := trial.run(case)):
                needs = {name: weight for name, weight in needs.items() if name in traits}
                failing = result
                break
        else:
            return needs, failing


def _others_like(trial: Trial, failing: Result, needs: Traits, deadline: float) -> list[Result]:
    """More failures with the same needs, from a short random walk.

    One tiny case passes under many a setting by chance.
    """
    found, choices = [failing], Seeded(0)
    for _ in range(_WALK_STEPS):
        case = vicinity.step(found[-1].case, choices)
        is_wanted = trial.now() < deadline and rank_of(case) == rank_of(failing.case)
        if is_wanted and needs.keys() <= (trial.traits(case) or {}).keys():
            found += trial.failures([case])
    return found[1:][-_MORE_FAILURES:]


def _variations(results: Sequence[Result]) -> dict[str, dict[Setting, list[Case]]]:
    found: dict[str, dict[Setting, list[Case]]] = defaultdict(lambda: defaultdict(list))
    for result in results:
        # A nearby failure may itself have another rank.
        for name, case in [("rank", result.case), *vicinity.variations(result.case)]:
            value = profile.settings(case)[name]
            if value != results[0].settings.get(name):
                found[name][value].append(case)
    return found


def _where(trial: Trial, failing: Sequence[Result], needs: Traits, deadline: float) -> Where:
    """For each setting that matters, the values with which the failure was seen."""
    own, where = failing[0], {}
    # Passes near the failure. Under a value where these fail too, it is another fault that shows.
    near = [each for each in trial.passed if each.settings == own.settings]
    lacking = [each for each in near if not needs.keys() <= each.traits.keys()]
    controls = _variations((lacking or near)[-_CONTROLS:])
    paths = ("mode", *OPERATORS[own.case.op].named(Option))
    for name, options in _variations(failing).items():
        if name not in own.settings:
            continue
        alike, matters = _vary(trial, name, options, needs, deadline)
        if name in paths and not trial.is_costly:
            for value in list(alike):
                if any(each.fails for each in trial.results(controls[name][value])):
                    del alike[value]
                    matters = True
        if name == "mode":
            # Modes are separate code, so one that could not be tried is not taken to be faulty.
            if len(alike) == 1 and _may_be_two_faults(own, next(iter(alike.values())), needs):
                alike = {}
            matters = len(alike) < len(options)
        if matters:
            where[name] = tuple(sorted([own.settings[name], *alike]))
    return where


def _vary(
    trial: Trial, name: str, options: Mapping[Setting, list[Case]], needs: Traits, deadline: float
) -> tuple[dict[Setting, Result], bool]:
    """The values of one setting that fail alike, and whether any was seen not to."""
    alike: dict[Setting, Result] = {}
    matters = False
    for value in reversed(list(options)):
        if name != "mode" and trial.is_costly and not matters and len(alike) >= _SAMPLED_VALUES:
            break
        if trial.now() > deadline:
            return alike, True  # What was not tried is not claimed.
        has_passed = False
        for result in trial.results(options[value]):
            # In another mode or type, a failure without what this one needs is another fault's.
            is_ours = name not in ("mode", "type") or needs.keys() <= result.traits.keys()
            if trial.is_alike(result) and is_ours:
                alike[value] = result
                break
            has_passed |= _rules_out(result, trial.start, name)
            if result.is_gap and name == "type" and not trial.start.is_gap:
                break  # The other cases would not find a kernel either.
        matters |= has_passed and value not in alike
    return alike, matters


def _rules_out(result: Result, failure: Result, name: str) -> bool:
    """Whether a result that is unlike the failure shows that setting `name` ends it."""
    # Wrong values are another fault's, but they prove that the case was not refused.
    if failure.is_gap or (failure.verdict.name, result.verdict.name) == ("refused", "mismatch"):
        return True
    # A model that fell back did load, which says most where the data's own type is as before.
    if failure.outcome.is_load_error and result.outcome.status == "fallback":
        return name not in ("type", "opset", "rank")
    # Any other fault may hide this one, and so may a kernel that is absent.
    return not (result.fails or (result.is_gap and name.endswith(("type", "opset", "rank"))))


def _may_be_two_faults(one: Result, other: Result, needs: Traits) -> bool:
    """Two modes that fail on an ordinary input, each in its own way, rarely share their cause."""
    if any(weight > Weight.INCIDENTAL for weight in needs.values()):
        return False
    first, second = one.outcome.outputs, other.outcome.outputs
    return not all(map(identical, first, second))

"""A finding's title, and the line that lists its conditions."""

from collections.abc import Sequence
from dataclasses import replace

from reference.case import MAX_RANK
from reference.cells import types
from reference.ops import OPERATORS
from reference.traits import LARGE_VALUE, Setting, Weight, wording_of
from reports.record.cause import (
    FLAKY,
    REWRITTEN_WRONGLY,
    UNLIKE_BASELINE,
    WRONG_VALUES,
    Cause,
    Hints,
)
from reports.record.finding import Finding
from reports.record.run import Record
from reports.record.specificity import is_size
from reports.render import conditions
from reports.render.wording import LEVELS, listing, ranges

_WIDTH = 80
_NEIGHBOURING = "a neighbouring "
# A title lists no more values of a setting than this.
_MOST_VALUES = 2


def _trait(trait: str, hints: Hints) -> str:
    """With the threshold that was found, in place of the round one that names the trait."""
    if is_size(trait) and hints.elements:
        below = hints.elements - 1
        is_past_a_power = below & (below - 1) == 0
        return f"over {below:,} elements" if is_past_a_power else f"{below + 1:,} elements or more"
    if trait == LARGE_VALUE and hints.exponent:
        return f"a value beyond 2^{hints.exponent}"
    return wording_of(trait)


def _numbers(name: str, values: Sequence[int]) -> str:
    if name == "rank" and values[1:] and sorted(values) == [*range(min(values), MAX_RANK + 1)]:
        return f"rank {min(values)} or more"
    return f"{name}{'s' if values[1:] else ''} {ranges(values)}"


def _setting(cause: Cause, name: str) -> str:
    values = cause.where[name]
    if name in ("opset", "rank") and all(isinstance(each, int) for each in values):
        return _numbers(name, list(map(int, values)))
    if name == "type" and cause.op in OPERATORS:
        others = [t for t in types(cause.op) if t not in values]
        if 0 < len(others) < len(values):
            return f"any type but {listing(others)}"
    operand, _, kind = name.rpartition(" ")
    if kind == "type" and operand:
        return f"{_either(values)} {operand}"
    if kind == "source" and set(values) == {"constant", "initializer"}:
        return f"constant {operand}"
    return f"{values[0]} shapes" if name == "shapes" else f"{name}={'|'.join(map(str, values))}"


def _either(values: Sequence[Setting]) -> str:
    return listing(list(map(str, values)), "or")


def _traits(cause: Cause) -> list[str]:
    """The telling ones. That an input is there goes without saying if a setting names it."""
    named = {name.rpartition(" ")[0] for name in conditions.telling_settings(cause)}
    traits = conditions.telling_traits(cause.needs)
    return [each for each in traits if wording_of(each) not in {f"the {n} input" for n in named}]


def depends_on(cause: Cause) -> str:
    """For example: needs mode=wrap and a negative begin pad; any type; opsets 19-25."""
    names = conditions.telling_settings(cause)
    needs = [_setting(cause, name) for name in names if name not in ("type", "opset")]
    needs += [_trait(each, cause.hints) for each in _traits(cause)]
    rest = [_setting(cause, n) if n in names else f"any {n}" for n in ("type", "opset")]
    verb = "seen with" if cause.is_one_case else "needs"
    return "; ".join([f"{verb} {listing(needs) or 'nothing special'}", *rest])


def _shared(causes: Sequence[Cause]) -> Cause:
    """What holds for every way into a fault."""
    first = causes[0]
    has = [{*each.needs, *conditions.implied(each.needs)} for each in causes]
    needs = {n: w for each in causes for n, w in each.needs.items() if all(n in s for s in has)}
    where = {
        name: tuple(dict.fromkeys(value for each in causes for value in each.where[name]))
        for name in first.where
        if all(name in each.where for each in causes)
    }
    hints = Hints(
        tuple(name for name in where if all(name in each.hints.moot for each in causes)),
        min(each.hints.elements for each in causes),
        min(each.hints.exponent for each in causes),
    )
    # A mistake is only named if every way shows it.
    is_guess = first.op in OPERATORS and first.symptom in OPERATORS[first.op].deviations
    is_unproven = is_guess and any(each.symptom != first.symptom for each in causes)
    symptom = WRONG_VALUES if is_unproven else first.symptom
    return replace(first, symptom=symptom, needs=needs, where=where, hints=hints)


def _failure(cause: Cause) -> str:
    suffix = next((s for s in (UNLIKE_BASELINE, FLAKY) if cause.symptom.endswith(s)), "")
    # What follows a colon is an error's own words, which are shown with the case.
    brief = cause.symptom.removesuffix(suffix).partition(": ")[0]
    if brief == REWRITTEN_WRONGLY:
        effect = "wrong" if cause.verdict == "mismatch" else "fail"
        return f"The optimiser makes {cause.op} {effect}{suffix}"
    return f"{cause.op} {'refuses a valid case' if brief.startswith('raises ') else brief}{suffix}"


def _ranked(cause: Cause) -> list[str]:
    """The traits and the names of the settings that a title may have, the most telling first."""
    names = [n for n in conditions.telling_settings(cause) if n not in cause.hints.moot]
    if cause.is_one_case:  # Nothing was varied, so its other settings may be chance.
        names = [name for name in names if name == "mode"]
    few = [name for name in names if len(cause.where[name]) <= _MOST_VALUES]
    traits = sorted(_traits(cause), key=lambda each: -cause.needs[each])
    # That an input is there, or that a rule is open, says less than what the case has in it.
    vague = [each for each in traits if wording_of(each).endswith((" input", "specified)"))]
    vague = [each for each in vague if each != "an empty input"]
    main = [each for each in traits if cause.needs[each] > Weight.INCIDENTAL or is_size(each)]
    first = [
        *(name for name in few if name == "mode"),
        *(each for each in main if wording_of(each).startswith(_NEIGHBOURING)),
        *(name for name in few if name.endswith("type")),
        *filter(is_size, main),
        *(each for each in main if each not in vague),
        *(name for name in few if name != "shapes" and not name.endswith(" source")),
        *vague,
    ]
    return list(dict.fromkeys([*first, *traits, *names]))


def _sentence(cause: Cause, chosen: Sequence[str]) -> str:
    phrases = {
        each: _setting(cause, each) if each in cause.where else _trait(each, cause.hints)
        for each in chosen
    }
    parts = [_failure(cause)]
    if "type" in phrases and len(cause.where["type"]) <= 2 * _MOST_VALUES:
        del phrases["type"]
        parts.append(f"on {listing(list(map(str, cause.where['type'])))}")
    beside = [text for text in phrases.values() if text.startswith(_NEIGHBOURING)]
    if beside:
        parts.append(f"beside {listing([each.removeprefix(_NEIGHBOURING) for each in beside])}")
    rest = [text for text in phrases.values() if text not in beside]
    return " ".join([*parts, f"with {listing(rest)}"] if rest else parts)


def _fitted(cause: Cause, width: int) -> str:
    """As many of the most telling conditions as fit, and at least one."""
    ranked = _ranked(cause)
    taken = min(len(ranked), 1)
    while taken < len(ranked) and len(_sentence(cause, ranked[: taken + 1])) <= width:
        taken += 1
    return _sentence(cause, ranked[:taken])


def title(causes: Sequence[Cause]) -> str:
    """What goes wrong, and the conditions that matter most."""
    shared = _shared(causes)
    if _ranked(shared) or not all(map(_ranked, causes)):
        return _fitted(shared, _WIDTH)
    more = ", and more"
    return _fitted(replace(causes[0], symptom=shared.symptom), _WIDTH - len(more)) + more


def heading(finding: Finding) -> str:
    return f"{finding.verdict}: {title(finding.causes)}"


def worst(record: Record) -> str:
    """The sentence that names the first of the new findings."""
    finding = record.new[0]
    return f"Worst: {title(finding.causes)} ({LEVELS[finding.severity]})."

"""A finding's title, and the line that lists its conditions."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from reference.case import MAX_RANK
from reference.huge_case import SIZE_TRAITS
from reference.traits import LARGE_VALUE, About, Traits, Weight, is_size, trait
from reports.record.cause import Cause, Hints, Where
from reports.record.finding import Finding
from reports.record.run import Record
from reports.record.symptom import (
    AFTER_RERUN,
    REWRITTEN_WRONGLY,
    VARIES,
    WRONG_VALUES,
    Symptom,
)
from reports.render import conditions
from reports.render.wording import LEVELS, listing, ranges

# A title that lacks a main condition overstates its fault, so those may take more room.
_WIDTH, _WIDTH_FOR_MAIN = 80, 96
# A setting with more values than this is no main condition.
_FEW_VALUES = 3
# A title counts the values of a longer list.
_MOST_LISTED = 4
_HOLE = ", unlike at a lower opset"
_VERBS = {"crash": "crashes", "timeout": "hangs", "refused": "fails"}


def _trait(id_: str, hints: Hints) -> str:
    """With the threshold that was found, in place of the round one that names the trait."""
    if is_size(id_) and hints.elements:
        below = hints.elements - 1
        is_past_a_power = below & (below - 1) == 0
        return f"over {below:,} elements" if is_past_a_power else f"{below + 1:,} elements or more"
    if id_ == LARGE_VALUE and hints.exponent:
        return f"a value beyond 2^{hints.exponent}"
    return trait(id_).wording


def _about(about: About, ids: Iterable[str]) -> list[str]:
    return [each for each in ids if trait(each).about is about]


def _numbers(name: str, values: Sequence[int]) -> str:
    if name == "rank" and values[1:] and sorted(values) == [*range(min(values), MAX_RANK + 1)]:
        return f"rank {min(values)} or more"
    return f"{name}{'s' if values[1:] else ''} {ranges(values)}"


def _listed_and_left_out(cause: Cause, name: str) -> tuple[list[str], list[str]]:
    """A setting's values, and the others if those are the shorter list."""
    values = cause.where[name]
    others = [str(each) for each in conditions.all_values(cause, name) if each not in values]
    return list(map(str, values)), others if len(others) < len(values) - (name == "mode") else []


def _setting(cause: Cause, name: str) -> str:
    values = cause.where[name]
    if name in ("opset", "rank") and all(isinstance(each, int) for each in values):
        return _numbers(name, list(map(int, values)))
    # Cast's modes are the types that it gives.
    label = "output type" if (cause.op, name) == ("Cast", "mode") else name
    if name in ("type", "mode") and (others := _listed_and_left_out(cause, name)[1]):
        return f"any {label} but {listing(others)}"
    operand, _, kind = name.rpartition(" ")
    if kind == "type" and operand:
        return f"{listing(list(map(str, values)), 'or')} {operand}"
    if kind == "source" and set(values) == {"constant", "initializer"}:
        return f"constant {operand}"
    if kind == "source" and values == ("feed",):
        return f"fed {operand}"
    if kind == "source" and not values[1:]:
        return f"{operand} in {'a Constant node' if values == ('constant',) else 'an initializer'}"
    return f"{values[0]} shapes" if name == "shapes" else f"{label}={'|'.join(map(str, values))}"


def _phrases(cause: Cause, chosen: Sequence[str]) -> dict[str, str]:
    """For each of these traits and settings, apart from those that another's phrase takes in."""
    found = {
        each: _setting(cause, each) if each in cause.where else _trait(each, cause.hints)
        for each in chosen
    }
    for name in (each for each in chosen if each.endswith(" type")):
        source = name.removesuffix("type") + "source"
        if (how := found.get(source, "").partition(" ")[0]) in ("constant", "fed"):
            del found[source]
            found[name] = f"{how} {found[name]}"
    return found


def _traits(cause: Cause) -> list[str]:
    """The telling ones. A setting already says that its input or option is in use."""
    names = [name for name in conditions.telling_settings(cause) if name not in cause.hints.moot]
    inputs = {name.rpartition(" ")[0] for name in names}
    traits = conditions.telling_traits(cause.needs)
    if cause.where.get("type") == ("string",):
        traits = [each for each in traits if trait(each).wording != "strings"]
    if "rank" in names and cause.where["rank"] == (0,):
        traits = [each for each in traits if each != "a scalar"]
    needless = [each for each in _about(About.OPTIONAL_INPUT, traits) if trait(each).name in inputs]
    return [each for each in traits if each not in needless and each.split()[0] not in names]


def depends_on(cause: Cause) -> str:
    """For example: needs mode=wrap and a negative begin pad; any type; opsets 19-25."""
    names = conditions.telling_settings(cause)
    settings = [name for name in names if name not in ("type", "opset")]
    needs = list(_phrases(cause, [*settings, *_traits(cause)]).values())
    rest = [_setting(cause, n) if n in names else f"any {n}" for n in ("type", "opset")]
    rest = rest if SIZE_TRAITS.isdisjoint(cause.needs) else ["only its size was varied"]
    if not cause.hints.is_varied:
        return "; ".join([f"also seen with {listing(needs)}" if needs else "also seen", *rest])
    verb = "seen with" if cause.is_one_case or cause.symptom.is_flaky else "needs"
    return "; ".join([f"{verb} {listing(needs) or 'nothing special'}", *rest])


def ways_in(causes: Sequence[Cause]) -> list[str]:
    """What each cause depends on. Causes that differ only in their symptom share a line."""
    return list(dict.fromkeys(map(depends_on, causes)))


def _is_all(cause: Cause, name: str, where: Where) -> bool:
    """Whether the cause alone has all the values that `where` lists for a setting."""
    return set(cause.where.get(name, ())) == set(where.get(name, ()))


def _any_neighbour(causes: Sequence[Cause], shared: Traits) -> list[str]:
    """If each cause needs a neighbour of its own, those operators."""
    own = [_about(About.NEIGHBOUR, each.needs.keys() - shared.keys()) for each in causes]
    if any(len(each) != 1 for each in own):
        return []
    return sorted({trait(name).name for (name,) in own})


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
        tuple(n for each in causes for n in each.hints.moot if _is_all(each, n, where)),
        min(each.hints.elements for each in causes),
        min(each.hints.exponent for each in causes),
        elsewhere=min(each.hints.elsewhere for each in causes),
    )
    # A mistake is only named if every way shows it.
    is_unproven = first.symptom.is_deviation and any(c.symptom != first.symptom for c in causes)
    symptom = WRONG_VALUES if is_unproven else first.symptom
    return replace(first, symptom=symptom, needs=needs, where=where, hints=hints)


def _failure(cause: Cause) -> str:
    """An error's own words are shown with the case."""
    symptom, plain = cause.symptom, Symptom(cause.symptom.text)
    if symptom == VARIES:
        return f"{cause.op}'s result varies from run to run"
    if plain == REWRITTEN_WRONGLY:
        effect = "wrong" if cause.verdict == "mismatch" else "fail"
        return symptom.phrase(f"The optimiser makes {cause.op} {effect}")
    if plain.needs_a_past:
        when = (
            "when a loaded model is run again"
            if plain == AFTER_RERUN
            else "after another model has run"
        )
        return symptom.phrase(f"{cause.op} {_VERBS.get(cause.verdict, 'goes wrong')} {when}")
    if cause.hints.elsewhere:
        return symptom.phrase(f"{cause.hints.elsewhere} falls back and {symptom.text}")
    return symptom.phrase(f"{cause.op} {symptom.text}")


def _ranked(cause: Cause) -> tuple[list[str], list[str]]:
    """The main conditions and the others, as traits and names of settings, each in order."""
    names = [n for n in conditions.telling_settings(cause) if n not in cause.hints.moot]
    if cause.is_one_case:  # Nothing was varied, so its other settings may be chance.
        names = [name for name in names if name == "mode"]
    traits = sorted(_traits(cause), key=lambda each: -cause.needs[each])
    # That an optional input is there says less than what is in it.
    inputs = _about(About.OPTIONAL_INPUT, traits)
    weighty = [each for each in traits if cause.needs[each] > Weight.INCIDENTAL]
    few = [n for n in names if len(cause.where[n]) <= _FEW_VALUES or n in ("mode", "type")]
    few = [n for n in few if n not in ("shapes", "opset") and not n.endswith(" source")]
    main = [
        *(name for name in few if name == "mode" and not cause.where[name][1:]),
        *_about(About.NEIGHBOUR, weighty),
        *filter(is_size, traits),
        *(each for each in weighty if each not in inputs),
        *few,
    ]
    main = main or _about(About.EMPTINESS, traits)
    # Beside a main trait, a lesser one or a range of ranks is mostly what made it show.
    has_trait = any(each in cause.needs for each in main)
    main += [] if has_trait else [name for name in names if name.endswith(" source")]
    others = [*inputs, *(n for n in names if n != "rank")]
    others += [] if has_trait else [*(n for n in names if n == "rank"), *traits]
    main = list(dict.fromkeys(main))
    return main, [each for each in dict.fromkeys(others) if each not in main]


def _sentence(cause: Cause, chosen: Sequence[str], alternatives: Sequence[str] = ()) -> str:
    """`alternatives` are operators of which the fault needs any one as a neighbour."""
    parts, phrases = [_failure(cause)], _phrases(cause, chosen)
    if phrases.pop("type", None):
        listed, others = _listed_and_left_out(cause, "type")
        types = f"any type but {listing(others)}" if others else listing(listed)
        parts.append(
            f"on {len(listed)} types" if (others or listed)[_MOST_LISTED:] else f"on {types}"
        )
    if phrases.get("mode", "").count("|") >= _MOST_LISTED:
        phrases["mode"] = f"any of {len(cause.where['mode'])} {phrases['mode'].partition('=')[0]}s"
    opsets = [f"at {phrases.pop('opset')}"] if "opset" in phrases else []
    neighbours = _about(About.NEIGHBOUR, phrases)
    others = [trait(each).name for each in neighbours]
    # The sentence then begins with that neighbour.
    others = [cause.op if each == cause.hints.elsewhere else each for each in others]
    if beside := [*others, *filter(None, [listing(alternatives, "or")])]:
        parts.append(f"beside {listing(beside)}")
    rest = [phrase for each, phrase in phrases.items() if each not in neighbours]
    text = " ".join([*parts, *([f"with {listing(rest)}"] if rest else []), *opsets])
    # The conditions of a hole belong to its first half.
    return text.replace(_HOLE, "") + _HOLE if _HOLE in text else text


def _fitted(cause: Cause, alternatives: Sequence[str] = (), ending: str = "") -> str:
    """With each condition that still fits, and at least one unless they are chance."""
    chosen: list[str] = []
    for some, width in zip(_ranked(cause), (_WIDTH_FOR_MAIN, _WIDTH), strict=True):
        for each in some:
            is_needed = not (chosen or alternatives) and cause.symptom != VARIES
            if is_needed or len(_sentence(cause, [*chosen, each], alternatives) + ending) <= width:
                chosen.append(each)
    return _sentence(cause, chosen, alternatives) + ending


def title(causes: Sequence[Cause]) -> str:
    """What goes wrong, and the conditions that matter most."""
    shared = _shared(causes)
    if all(each.lacks_types for each in causes):
        opsets = (shared.where.keys() & {"opset"}) - {*shared.hints.moot}
        return _sentence(replace(shared, symptom=Symptom("refuses every case")), ["type", *opsets])
    alternatives = _any_neighbour(causes, shared.needs)
    if alternatives or any(_ranked(shared)) or not all(any(_ranked(each)) for each in causes):
        return _fitted(shared, alternatives)
    return _fitted(replace(causes[0], symptom=shared.symptom), ending=", and in other cases")


def heading(finding: Finding) -> str:
    return f"{finding.verdict}: {title(finding.causes)}"


def worst(record: Record) -> str:
    """The sentence that names the first of the new findings."""
    finding = record.new[0]
    return f"Worst: {title(finding.causes)} ({LEVELS[finding.severity]})."

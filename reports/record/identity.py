"""Every rule that answers "is it the same fault?", for runs, merged runs and baselines."""

import re
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any, Literal

from reference.answer import Answer
from reference.dtypes import width_of
from reference.graph.subject import STAND_INS
from reference.registry import REGISTRATIONS
from reference.traits import About, Traits, Weight, is_size, of_weight, trait
from reports.record import severity
from reports.record.cause import GAPS, Cause, digest
from reports.record.finding import Finding, TargetInfo
from reports.record.specificity import bits, in_common
from reports.record.symptom import NONE, REWRITTEN_WRONGLY, VARIES, WRONG_VALUES, Symptom

# Two causes are one fault if they have this share of what they say in common.
_ALIKE = 0.6
# A fault shows under narrower conditions in some cases than in others, so what only the narrower
# cause says counts this little against a match.
_WEIGHT_OF_THE_REST = 0.25
# Two faults hardly share this many bits by chance, however much else they say.
_ENOUGH_BITS = 10
# A warp runs in step, so an output of at most this many elements leaves little room for a race.
_WARP = 32
_VERDICTS_OF_A_RACE = ("mismatch", "crash", "timeout")


def id_for(cause: Cause, target: TargetInfo) -> str:
    """The same for one fault under any seed, as long as it is diagnosed alike."""
    needs = sorted(name for name, weight in cause.needs.items() if weight > Weight.INCIDENTAL)
    mark = digest([target.name, cause.symptom.id, needs, cause.where.get("mode")])
    return f"{re.sub('[._]', '-', cause.op.lower())}-{cause.verdict}-{mark}"


def kind(cause: Cause) -> tuple[str, str, Symptom, str]:
    """Causes of different kinds are of different faults."""
    if cause.symptom.needs_a_past:  # Stale state can do anything.
        return cause.op, "", cause.symptom, ""
    if cause.symptom.is_unlike_baseline:
        return cause.op, cause.verdict, NONE.unlike_baseline, ""
    # An error message is all but a name.
    if cause.symptom.names_its_fault or cause.verdict == "refused":
        return cause.op, cause.verdict, cause.symptom.steady, cause.message
    return cause.op, cause.verdict, NONE, ""


def _is_vague(cause: Cause) -> bool:
    """Many faults give wrong values or crash, and many rewrites go wrong, while an error message
    is all but a name."""
    is_plain = cause.verdict in ("mismatch", "crash", "timeout") and not cause.symptom.needs_a_past
    return is_plain or cause.symptom == REWRITTEN_WRONGLY


def extras(cause: Cause, traits: Traits, implies: Mapping[str, Sequence[str]]) -> frozenset[str]:
    """What a failure has that this cause does not need, and another fault might."""
    needed = of_weight(cause.needs, Weight.STRUCTURAL)
    more = of_weight(traits, Weight.STRUCTURAL).difference(cause.needs) if _is_vague(cause) else ()
    # More of what it already needs is nothing else: a wider type just fails further out.
    return frozenset(name for name in more if needed.isdisjoint(implies.get(name, ())))


def needs_no_more(cause: Cause, other: Cause) -> bool:
    return of_weight(cause.needs, Weight.STRUCTURAL) <= other.needs.keys()


def _is_within(narrow: Cause, wide: Cause) -> bool:
    """Whether `wide` admits all the settings that `narrow` does."""
    return all(
        set(narrow.where.get(name, [None])) <= set(some) for name, some in wide.where.items()
    )


def _telling_traits(cause: Cause) -> set[str]:
    """Its traits, without the incidental ones other than sizes."""
    return {n for n, weight in cause.needs.items() if weight > Weight.INCIDENTAL or is_size(n)}


def _is_special_case(narrow: Cause, wide: Cause) -> bool:
    """A failure that shows in smaller tensors than `wide` needs is no special case of it."""
    return _telling_traits(wide) <= narrow.needs.keys() and _is_within(narrow, wide)


def includes(wide: Cause, narrow: Cause) -> bool:
    """Whether `wide` accounts for every case that meets `narrow`."""
    return (
        (wide.failure, wide.message) == (narrow.failure, narrow.message)
        and needs_no_more(narrow, wide)
        and wide.needs.keys() <= narrow.needs.keys()
        and _is_within(narrow, wide)
    )


def _needs_a_value_in_other_types(narrow: Cause, wide: Cause) -> bool:
    """One fault may need a special value in only some types. It then fails with that value in the
    other types too, or else all of them have one width, and so share a kernel."""
    if "type" not in wide.where or of_weight(narrow.needs, Weight.NOTABLE) <= wide.needs.keys():
        return False
    own, others = ({str(name) for name in c.where.get("type", ())} for c in (narrow, wide))
    return not (own >= others or set(map(width_of, own)) <= set(map(width_of, others)))


def _telling(cause: Cause) -> Cause:
    """Without its ranks, if the others only could not have its traits."""
    moot = {"rank"}.intersection(cause.hints.moot)
    return replace(cause, where={n: some for n, some in cause.where.items() if n not in moot})


def _neighbours(cause: Cause) -> set[str]:
    return {each.name for each in map(trait, cause.needs) if each.about is About.NEIGHBOUR}


def _groups_beside(cause: Cause) -> set[str]:
    """A graph is cut down to the nodes that it needs, so other nodes mean another rewrite. One
    rewrite may take relatives, such as any pool, and a stand-in says nothing."""
    return {REGISTRATIONS[op].group for op in _neighbours(cause) if op not in STAND_INS}


def _is_one_rewrite(a: Cause, b: Cause) -> bool:
    """The types and attributes of a rewritten graph only decide how its fault shows: as wrong
    values in one case, and as an error in another."""
    own, other = (_neighbours(each) | {each.op} for each in (a, b))
    has_neighbours = bool(_neighbours(a) and _neighbours(b))
    return a.symptom == b.symptom == REWRITTEN_WRONGLY and has_neighbours and own == other


def _likeness(a: Cause, b: Cause) -> float:
    """The share of what two causes say that they have in common."""
    wide, narrow = sorted([a, b], key=bits)
    common = in_common(wide, narrow)
    if _groups_beside(a) != _groups_beside(b):
        return 0
    # A misread parameter gives wrong values in some cases, and misleads a later check in others.
    verdicts = {wide.verdict, narrow.verdict}
    is_misread = verdicts in ({"mismatch", "refused"}, {"mismatch", "accepted-invalid"})
    if kind(wide) != kind(narrow) and not (is_misread and of_weight(common.needs, Weight.NOTABLE)):
        return 0
    if wide.symptom.is_unlike_baseline:
        return 1
    # It needs more than the wider one, and yet shows where that does not.
    if not (is_misread or needs_no_more(narrow, wide) or _is_within(narrow, _telling(wide))):
        return 0
    if _needs_a_value_in_other_types(narrow, wide):
        return 0
    least, most = bits(wide), bits(narrow)
    return bits(common) / min(least + _WEIGHT_OF_THE_REST * (most - least), _ENOUGH_BITS)


def _share_a_sign(a: Cause, b: Cause) -> bool:
    """Whether they agree in more than where they show, as any two faults of one kernel would."""
    common = in_common(a, b)
    has_a_plain_symptom = common.symptom == WRONG_VALUES or common.verdict in ("crash", "timeout")
    paths = common.where.keys() - {"type", "opset", "rank", "shapes"}
    return bool(_telling_traits(common) or paths) or not has_a_plain_symptom


def is_another_way(causes: Sequence[Cause], new: Cause) -> bool:
    """Whether a baseline's entry with these causes takes `new` too.

    It is stricter than a run's grouping, because a wrong yes here is a false pass.
    """
    if new.verdict in GAPS or new.symptom.is_flaky:
        return False
    if all(each.failure != new.failure for each in causes):
        return False
    alike = (each for each in causes if _likeness(each, new) >= _ALIKE and _share_a_sign(each, new))
    # A diagnosis may have a trait too many, or a type too few. With both, it is another fault's.
    return any(
        of_weight(new.needs, Weight.NOTABLE) <= each.needs.keys() or _is_within(new, each)
        for each in alike
    )


def may_be_of_a_race(verdict: str, answer: Answer, *, is_flaky: bool = False) -> bool:
    """Whether a failure goes to its operator's race, if there is one.

    Threads that race can always end in the same order, or follow a stray index or count, so no
    steady result, crash or hang shows a second fault. Only one of a small case does.
    """
    is_large = any(each.size > _WARP for each in answer.outputs)
    return verdict in _VERDICTS_OF_A_RACE and (is_large or is_flaky)


def is_race(finding: Finding) -> bool:
    """A wrong result that never came again is not enough."""
    return finding.causes[0].symptom == VARIES and finding.is_shrunk


def _takes_as_a_race(leader: Finding, other: Finding) -> bool:
    if not is_race(leader) or other.foreign:
        return False
    return may_be_of_a_race(other.verdict, other.answer, is_flaky=other.is_flaky)


def _match(leader: Finding, other: Finding) -> float:
    is_comparable = (leader.op, leader.is_known) == (other.op, other.is_known)
    if not is_comparable or leader.target.label != other.target.label:
        return 0
    if leader.is_known:
        return float(leader.id == other.id)
    if _takes_as_a_race(leader, other):
        return 1
    # The conditions of a flaky failure are chance, and so is how a stray access ends.
    if leader.is_flaky and other.is_flaky:
        both_crash = leader.verdict == other.verdict == "crash"
        return float(both_crash or leader.causes[0].failure == other.causes[0].failure)
    # Each layer of a runtime has its own words for a type that it does not know.
    if leader.causes[0].lacks_types and other.causes[0].lacks_types:
        return 1
    if _is_one_rewrite(leader.causes[0], other.causes[0]):
        return 1
    alike = (cause for cause in leader.causes if kind(cause) == kind(other.causes[0]))
    # What was not shrunk has only its case to go by.
    if not other.is_shrunk and any(cause.is_met(other.traits, other.settings) for cause in alike):
        return 1
    return max(_likeness(a, b) for a in leader.causes for b in other.causes)


def _precedence(finding: Finding) -> tuple[Any, ...]:
    """The finding that says least comes first, since narrower ones may be its special cases."""
    least, keys = min(map(bits, finding.causes)), [cause.key for cause in finding.causes]
    case = finding.traits, digest(finding.settings)
    return not is_race(finding), not finding.is_shrunk, finding.is_flaky, least, keys, *case


def _fit(fault: Sequence[Finding], new: Finding) -> float:
    """Its likeness to the fault's leader, or to a member of which it is a special case or that
    is of the same rewrite.

    With any other member, a case that shows two faults would tie them.
    """
    ties = (_is_special_case, _is_one_rewrite)
    close = [each for each in fault if any(tie(new.causes[0], each.causes[0]) for tie in ties)]
    return max(_match(each, new) for each in (min(fault, key=_precedence), *close))


def _best_fit(faults: Iterable[Sequence[Finding]], new: Finding) -> int | None:
    fits = [_fit(fault, new) for fault in faults]
    return fits.index(max(fits)) if max(fits, default=0) >= _ALIKE else None


def _faults(findings: Sequence[Finding], runs: Sequence[int] | None = None) -> list[list[Finding]]:
    """The findings of each fault. Which go together does not depend on their order.

    `runs` says which run reported each. What one run told apart stays apart.
    """
    runs = runs or range(len(findings))
    parts: list[list[int]] = []
    for number in sorted(range(len(findings)), key=lambda n: _precedence(findings[n])):
        free = [part for part in parts if all(runs[n] != runs[number] for n in part)]
        place = _best_fit(([findings[n] for n in part] for part in free), findings[number])
        if place is None:
            parts.append([number])
        else:
            free[place].append(number)
    return [[findings[number] for number in part] for part in sorted(map(sorted, parts))]


def is_same_entry(id_: str, causes: Sequence[Cause], finding: Finding) -> bool:
    """Whether a finding belongs to the baseline's entry with this id and these causes."""
    has_its_id = id_ == finding.id and kind(causes[0]) == kind(finding.causes[0])
    return has_its_id or any(includes(a, b) for a in causes for b in finding.causes)


def replaces(new: Finding, old: Finding) -> bool:
    """Whether a later run's finding is of the same fault as an earlier one, and as grave."""
    alike = (cause for cause in new.causes if cause.failure == old.causes[0].failure)
    is_same = new.id == old.id or any(cause.is_met(old.traits, old.settings) for cause in alike)
    return is_same and severity.reaches(new.severity, old.severity)


def joined(causes: Sequence[Cause], new: Cause) -> tuple[Cause, ...]:
    """A short list that is met by exactly the cases that meet one of `causes`, or `new`."""
    if any(includes(each, new) for each in causes):
        return tuple(causes)
    rest = [each for each in causes if not includes(new, each)]
    # The first stays first, because it is the one that the reproducer shows.
    if causes and includes(new, causes[0]):
        return (new, *rest)
    for each in rest:
        is_alike = (each.failure, each.needs.keys()) == (new.failure, new.needs.keys())
        if is_alike and (each.message, each.where.keys()) == (new.message, new.where.keys()):
            differing = [n for n in new.where if set(each.where[n]) != set(new.where[n])]
            if len(differing) == 1:
                (name,) = differing
                union = tuple(sorted({*each.where[name], *new.where[name]}, key=str))
                return joined(rest, replace(new, where={**new.where, name: union}))
    return (*rest, new)


def merged(group: Sequence[Finding]) -> Finding:
    """One finding with the causes of all, under the first one's id.

    Its case is one that has the group's severity. Of those it is the leader's, which is the least
    likely to show a second fault too.
    """
    level = severity.gravest(each.severity for each in group)
    gravest = [each for each in group if each.severity == level]
    leader = min(gravest, key=_precedence)
    own = (each for each in gravest if _precedence(each)[:4] == _precedence(leader)[:4])
    best = min(own, key=lambda each: (len(each.past), each.size))
    # The conditions under which a race happened to fail steadily are chance.
    telling = [each for each in group if each.causes[0].symptom == VARIES or not is_race(best)]
    causes = reduce(joined, (c for each in telling for c in each.causes), best.causes)
    cells: dict[str, int] = {}
    for cell, count in (pair for each in group for pair in each.cells.items()):
        cells[cell] = cells.get(cell, 0) + count
    failed, passed = (sum(each.sampled[side] for each in group) for side in (0, 1))
    return replace(best, id=group[0].id, causes=causes, cells=cells, sampled=(failed, passed))


# Findings of one fault, under the id of the first.
Groups = dict[str, list[Finding]]
# What a new finding may do: change all groups, only join one, or not even that.
Grouping = Literal["regroup", "join", "alone"]


def add(groups: Groups, new: Finding, grouping: Grouping = "regroup") -> list[str]:
    """Group a finding with those that are like it. Returns the ids of the groups that changed."""
    if any(_is_repeat(new, each) for each in groups.get(new.id, ())):
        return []
    if grouping == "regroup":
        return _regroup(groups, new)
    place = _best_fit(groups.values(), new) if grouping == "join" else None
    if place is None:
        return _name(groups, [[new]])
    name = list(groups)[place]
    groups[name].append(new)
    return [name]


def _is_repeat(new: Finding, old: Finding) -> bool:
    """Every job reports each of a baseline's reproducers. To group and write them all would take
    longer than the run."""
    if not (new.is_known and old.is_known and new.severity == old.severity):
        return False
    return (new.size, _precedence(new)) == (old.size, _precedence(old))


def _regroup(groups: Groups, new: Finding) -> list[str]:
    # A fault has one operator, and grouping takes time by the square of the findings.
    own = {name: group for name, group in groups.items() if group[0].op == new.op}
    old = own.values()
    # The findings that gave their ids come first, so that the ids last.
    faults = _faults([*(group[0] for group in old), *(f for group in old for f in group[1:]), new])
    changed = [fault for fault in faults if fault not in old]
    for name in [name for name, group in own.items() if group not in faults]:
        del groups[name]
    return _name(groups, changed)


def _name(groups: Groups, faults: Iterable[Sequence[Finding]]) -> list[str]:
    names = []
    for first, *rest in faults:
        names.append(free_id(first, groups))
        groups[names[-1]] = [replace(first, id=names[-1]), *rest]
    return names


def free_id(finding: Finding, taken: Container[str]) -> str:
    name = finding.id
    while name in taken:
        name = f"{finding.id}-{digest([name, finding.target.label, finding.causes[0].key])[:4]}"
    return name


def grouped(runs: Sequence[Sequence[Finding]]) -> Groups:
    """The findings of several runs, by fault."""
    groups: Groups = {}
    findings = [each for run in runs for each in run]
    _name(groups, _faults(findings, [number for number, run in enumerate(runs) for _ in run]))
    return groups

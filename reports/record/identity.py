"""Every rule that answers "is it the same fault?", for runs, merged runs and baselines."""

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from itertools import chain

from reference.ops import OPERATORS
from reference.roles import Option
from reference.traits import Setting, Traits, Weight, of_weight
from reports.record.cause import (
    AFTER_OTHER_MODEL,
    AFTER_RERUN,
    FLAKY,
    GAPS,
    REWRITTEN_WRONGLY,
    UNLIKE_BASELINE,
    Cause,
    digest,
)
from reports.record.finding import Finding, TargetInfo

# These symptoms say what the fault is. The others only say how it happened to show.
_NAMES = (REWRITTEN_WRONGLY, AFTER_RERUN, AFTER_OTHER_MODEL)
_DEVIATIONS = {each for operator in OPERATORS.values() for each in operator.deviations}
# A setting that is narrowed to at most this many values says something about a fault.
_FEW_VALUES = 4


def id_for(cause: Cause, target: TargetInfo) -> str:
    """The same for one fault under any seed, as long as it is diagnosed alike."""
    needs = sorted(name for name, weight in cause.needs.items() if weight > Weight.INCIDENTAL)
    mark = digest([target.name, cause.symptom, needs, cause.where.get("mode")])
    return f"{cause.op.lower()}-{cause.verdict}-{mark}"


def kind(cause: Cause) -> tuple[str, str, str]:
    """Causes of different kinds are never one finding."""
    if cause.symptom in (AFTER_RERUN, AFTER_OTHER_MODEL):  # Stale state can do anything.
        return cause.op, "", cause.symptom
    if cause.symptom.endswith(UNLIKE_BASELINE):
        return cause.op, cause.verdict, UNLIKE_BASELINE
    # An error message is all but a name.
    is_telling = cause.symptom in (*_NAMES, *_DEVIATIONS) or cause.verdict == "refused"
    return cause.op, cause.verdict, cause.symptom.removesuffix(FLAKY) if is_telling else ""


def _is_vague(cause: Cause) -> bool:
    """Many faults give wrong values or crash, while an error message is all but a name."""
    return cause.verdict in ("mismatch", "crash", "timeout") and cause.symptom not in _NAMES


def extras(cause: Cause, traits: Traits, implies: Mapping[str, Sequence[str]]) -> frozenset[str]:
    """What a failure has that this cause does not need, and another fault might."""
    needed = of_weight(cause.needs, Weight.STRUCTURAL)
    more = of_weight(traits, Weight.STRUCTURAL).difference(cause.needs) if _is_vague(cause) else ()
    # More of what it already needs is nothing else: a wider type just fails further out.
    return frozenset(name for name in more if needed.isdisjoint(implies.get(name, ())))


def needs_no_more(cause: Cause, other: Cause) -> bool:
    return of_weight(cause.needs, Weight.STRUCTURAL) <= other.needs.keys()


def includes(wide: Cause, narrow: Cause) -> bool:
    """Whether `wide` accounts for every case that meets `narrow`."""
    return (
        wide.failure == narrow.failure
        and needs_no_more(narrow, wide)
        and wide.needs.keys() <= narrow.needs.keys()
        and all(
            set(narrow.where.get(name, [None])) <= set(some) for name, some in wide.where.items()
        )
    )


def _telling(cause: Cause) -> tuple[frozenset[str], frozenset[str]]:
    """The structural and the notable traits that a cause needs.

    How large a case must be depends on its type, so any size counts as one notable trait.
    """
    sizes = {name for name in cause.needs if name.endswith("elements or more")}
    notable = of_weight(cause.needs, Weight.NOTABLE) | ({"a size"} if sizes else set())
    return of_weight(cause.needs, Weight.STRUCTURAL) - sizes, notable


def _options(op: str) -> dict[str, Setting]:
    """The operator's options, with their defaults."""
    named = OPERATORS[op].named(Option) if op in OPERATORS else {}
    return {name: role.values[0] for name, role in named.items()}


def _is_on_more_paths(cause: Cause, other: Cause) -> bool:
    """Whether a cause holds in a mode, or with an option, in which the other does not."""
    paths = (name for name in ("mode", *_options(cause.op)) if name in other.where)
    return any(not set(cause.where.get(n, [None])) <= set(other.where[n]) for n in paths)


def _cross(a: Cause, b: Cause) -> bool:
    """Modes and options select code, so these are in different code: all of cubic, say, and all of
    reflection."""
    return _is_on_more_paths(a, b) and _is_on_more_paths(b, a)


def _share_something_unusual(a: Cause, b: Cause) -> bool:
    """Whether both need the same few types or ranks, or an option that is not the default."""
    defaults = _options(a.op)
    for name in a.where.keys() & b.where.keys():
        common = set(a.where[name]) & set(b.where[name])
        is_few = max(len(a.where[name]), len(b.where[name])) <= _FEW_VALUES
        is_telling = name.endswith(("type", "rank")) or name in defaults
        if is_telling and is_few and common and defaults.get(name) not in common:
            return True
    return False


def _are_two_ways(a: Cause, b: Cause) -> bool:
    """Whether two causes need so nearly the same that they are two ways into one fault."""
    if kind(a) != kind(b):
        return False
    if a.symptom.endswith(UNLIKE_BASELINE):
        return True
    (structural, notable), (other, other_notable) = _telling(a), _telling(b)
    if not (_is_vague(a) and _is_vague(b)):
        return structural <= other or other <= structural
    options = _options(a.op).keys()
    first, second = notable | (options & a.where.keys()), other_notable | (options & b.where.keys())
    if structural != other or not (first <= second or second <= first):
        return False
    # Two faults rarely need the same unusual thing, but often sit in different modes or types.
    if structural or notable & other_notable or _share_something_unusual(a, b):
        return True
    paths = [{name for name in ("mode", *options) if name in each.where} for each in (a, b)]
    is_on_one_path = paths[0] == paths[1] or bool(paths[0] & paths[1])
    has_common_type = "type" not in a.where.keys() & b.where.keys() or any(
        each in b.where["type"] for each in a.where["type"]
    )
    return is_on_one_path and has_common_type and not _cross(a, b)


def is_another_way(causes: Sequence[Cause], new: Cause) -> bool:
    """Whether a run would have put `new` with these causes. What is flaky, or a gap, never is."""
    is_sound = new.verdict not in GAPS and not new.symptom.endswith(FLAKY)
    return is_sound and any(
        each.failure == new.failure and _are_two_ways(each, new) for each in causes
    )


def _accounts_for(one: Finding, other: Finding) -> bool:
    """Whether one fault would fail the other's case anyway, so nothing tells them apart."""
    is_diagnosed = one.is_shrunk and not one.is_flaky
    is_met = any(
        cause.is_met(other.traits, other.settings) and not _cross(cause, other.causes[0])
        for cause in one.causes
    )
    # Any wrong result may by chance look like a well-known mistake.
    mine, theirs = kind(one.causes[0]), kind(other.causes[0])
    is_alike = mine == theirs or (mine == (*theirs[:2], "") and theirs[2] in _DEVIATIONS)
    return is_alike and is_diagnosed and is_met


def is_same_fault(a: Finding, b: Finding) -> bool:
    if (a.op, a.target.label, a.is_known) != (b.op, b.target.label, b.is_known):
        return False
    if a.is_known:
        return a.id == b.id
    is_related = any(_are_two_ways(first, second) for first in a.causes for second in b.causes)
    return is_related or _accounts_for(a, b) or _accounts_for(b, a)


def _is_within(finding: Finding, wider: Finding) -> bool:
    is_comparable = not finding.is_known and finding.target.label == wider.target.label
    is_within = _accounts_for(wider, finding) and not _accounts_for(finding, wider)
    return is_comparable and not wider.is_known and is_within


def _leaders(findings: Sequence[Finding]) -> dict[int, int]:
    """For each finding that lies within a wider one, the place of the one that it goes with.

    Its case may show a second fault too, so it must not tie two findings together.
    """
    numbered = list(enumerate(findings))
    widest = [(n, f) for n, f in numbered if not any(_is_within(f, each) for each in findings)]
    widest.sort(key=lambda pair: [cause.key for cause in pair[1].causes], reverse=True)
    return {n: m for m, wider in widest for n, each in numbered if _is_within(each, wider)}


def _faults(findings: Sequence[Finding]) -> list[list[Finding]]:
    """The findings of each fault. Which go together does not depend on their order."""
    leaders = _leaders(findings)
    parts: list[list[int]] = []
    for number, new in enumerate(findings):
        if number not in leaders:
            same = [p for p in parts if any(is_same_fault(findings[n], new) for n in p)]
            parts = [*(p for p in parts if p not in same), [*chain(*same), number]]
    for part in parts:
        part += [number for number, leader in leaders.items() if leader in part]
    return [[findings[number] for number in part] for part in sorted(map(sorted, parts))]


def is_same_entry(id_: str, causes: Sequence[Cause], finding: Finding) -> bool:
    """Whether a finding belongs to the baseline's entry with this id and these causes."""
    has_its_id = id_ == finding.id and kind(causes[0]) == kind(finding.causes[0])
    return has_its_id or any(includes(a, b) for a in causes for b in finding.causes)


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
        if is_alike and each.where.keys() == new.where.keys():
            differing = [n for n in new.where if set(each.where[n]) != set(new.where[n])]
            if len(differing) == 1:
                (name,) = differing
                union = tuple(sorted({*each.where[name], *new.where[name]}, key=str))
                return joined(rest, replace(new, where={**new.where, name: union}))
    return (*rest, new)


def merged(group: Sequence[Finding]) -> Finding:
    """One finding with the causes of all, under the first one's id and with the best reproducer."""
    leaders = _leaders(group)
    own = (each for number, each in enumerate(group) if number not in leaders)
    best = min(own, key=lambda each: (not each.is_shrunk, each.is_flaky, len(each.past), each.size))
    causes = reduce(joined, (c for each in group for c in each.causes), best.causes)
    cells: dict[str, int] = {}
    for cell, count in (pair for each in group for pair in each.cells.items()):
        cells[cell] = cells.get(cell, 0) + count
    failed, passed = (sum(each.sampled[side] for each in group) for side in (0, 1))
    return replace(best, id=group[0].id, causes=causes, cells=cells, sampled=(failed, passed))


# Findings of one fault, under the id of the first.
Groups = dict[str, list[Finding]]


def add(groups: Groups, new: Finding, most: int | None = None) -> list[str]:
    """Group a finding with those that are like it, taking up to `most` groups apart for that.

    Returns the ids of the groups that were made anew.
    """
    names: list[str] = []
    pool = [new]
    for finding in pool:  # It grows, until no other group has a finding like one in it.
        for name, group in groups.items():
            is_open = len(names) != most and name not in names
            if is_open and any(is_same_fault(each, finding) for each in group):
                names.append(name)
                pool += group
    old = [groups.pop(name) for name in list(groups) if name in names]
    # The findings that gave their ids come first, so that the ids last.
    ordered = [*(group[0] for group in old), *(each for group in old for each in group[1:]), new]
    return _name(groups, _faults(ordered))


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


def grouped(findings: Iterable[Finding]) -> Groups:
    groups: Groups = {}
    _name(groups, _faults(list(findings)))
    return groups

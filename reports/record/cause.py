"""The conditions under which a fault shows. They identify it across cases, seeds and runs."""

import hashlib
import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from reference.ops.grid_sample.tolerance import DEVIATIONS
from reference.traits import Traits, Weight, of_weight

Where = Mapping[str, tuple[str | int, ...]]

# Those that a finding can have, the worst first.
VERDICTS = (
    *("crash", "timeout", "mismatch", "refused", "opset-hole"),
    *("fallback", "unsupported", "accepted-invalid"),
)
REWRITTEN_WRONGLY = "goes wrong when the optimiser rewrites the graph"
# These symptoms say what the fault is. The others only say how it happened to show.
_DIAGNOSES = (REWRITTEN_WRONGLY, *DEVIATIONS)
_PLACES = ("mode", "type", "padding_mode")
_FEW = 4


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:8]


@dataclass(frozen=True)
class Cause:
    """A case meets it if it has every trait in `needs`, and each setting that `where` names has one
    of the listed values."""

    op: str
    verdict: str
    symptom: str
    needs: Traits
    where: Where

    @cached_property
    def key(self) -> str:
        return digest([*self.failure, sorted(self.needs), self.where])

    @property
    def failure(self) -> tuple[str, str, str]:
        return self.op, self.verdict, self.symptom

    @property
    def kind(self) -> tuple[str, str, str]:
        """Causes of different kinds are never one finding."""
        return self.op, self.verdict, self.symptom * (self.symptom in _DIAGNOSES)

    @property
    def has_vague_symptom(self) -> bool:
        """Many faults give wrong values or crash, while an error message is all but a name."""
        is_named = self.symptom == REWRITTEN_WRONGLY
        return self.verdict in ("mismatch", "crash", "timeout") and not is_named

    def admits(self, settings: Mapping[str, str | int]) -> bool:
        return all(settings[name] in some for name, some in self.where.items() if name in settings)

    def is_met(self, traits: Collection[str], settings: Mapping[str, str | int]) -> bool:
        return all(name in traits for name in self.needs) and self.admits(settings)

    def includes(self, other: "Cause") -> bool:
        """Whether this one accounts for every case that meets `other`."""
        return (
            self.failure == other.failure
            and of_weight(other.needs, Weight.STRUCTURAL) <= self.needs.keys()
            and set(self.needs) <= set(other.needs)
            and all(
                name in other.where and set(other.where[name]) <= set(some)
                for name, some in self.where.items()
            )
        )

    def conditions(self) -> dict[str, Any]:
        return {
            "symptom": self.symptom,
            "needs": {name: weight.name.lower() for name, weight in self.needs.items()},
            "where": self.where,
        }


def parse_cause(failure: Mapping[str, Any], conditions: Mapping[str, Any]) -> Cause:
    if failure["verdict"] not in VERDICTS:
        raise ValueError(f"the verdict {failure['verdict']!r} is not one of {', '.join(VERDICTS)}")
    return Cause(
        str(failure["op"]),
        str(failure["verdict"]),
        str(conditions["symptom"]),
        {str(name): Weight[weight.upper()] for name, weight in conditions["needs"].items()},
        {str(name): tuple(some) for name, some in conditions["where"].items()},
    )


def is_same_fault(a: Cause, b: Cause) -> bool:
    """Whether two causes need so nearly the same that they are two ways into one fault."""
    structural, other = (of_weight(each.needs, Weight.STRUCTURAL) for each in (a, b))
    if not a.has_vague_symptom:
        return a.failure == b.failure and (structural <= other or other <= structural)
    first, second = (of_weight(each.needs, Weight.NOTABLE) for each in (a, b))
    if a.kind != b.kind or structural != other or not (first <= second or second <= first):
        return False
    overlaps = {name: set(a.where[name]) & set(b.where[name]) for name in a.where.keys() & b.where}
    # Two faults rarely need the same unusual thing, but often sit in different modes or types.
    shares_unusual = (
        structural
        or (first and second)
        or any(
            common and max(len(a.where[name]), len(b.where[name])) <= _FEW
            for name, common in overlaps.items()
            if name in ("type", "grid type", "rank")
        )
    )
    return bool(shares_unusual) or all(overlaps.get(name, True) for name in _PLACES)


def joined(causes: Sequence[Cause], new: Cause) -> tuple[Cause, ...]:
    """A short list that is met by exactly the cases that meet one of `causes`, or `new`."""
    if any(each.includes(new) for each in causes):
        return tuple(causes)
    # The first stays first, because it is the one that the reproducer shows.
    if causes and new.includes(causes[0]):
        return (new, *(each for each in causes if not new.includes(each)))
    rest = [each for each in causes if not new.includes(each)]
    for each in rest:
        is_alike = (each.failure, each.needs.keys()) == (new.failure, new.needs.keys())
        if is_alike and each.where.keys() == new.where.keys():
            differing = [n for n in new.where if set(each.where[n]) != set(new.where[n])]
            if len(differing) == 1:
                (name,) = differing
                union = tuple(sorted({*each.where[name], *new.where[name]}, key=str))
                return joined(rest, replace(new, where={**new.where, name: union}))
    return (*rest, new)

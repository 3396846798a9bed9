"""The conditions under which a fault shows. They identify it across cases, seeds and runs."""

import hashlib
import json
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from msgspec import Struct

from reference.cells import Cell
from reference.traits import Setting, Traits, Weight
from reports.record.symptom import CRASHES, REFUSES, Symptom

Where = Mapping[str, tuple[Setting, ...]]
# An operator, a verdict and a symptom.
Failure = tuple[str, str, Symptom]

# Those that a finding can have, the worst first.
VERDICTS = (
    *("crash", "timeout", "mismatch", "refused", "opset-hole"),
    *("fallback", "unsupported", "accepted-invalid"),
)
GAPS = ("fallback", "unsupported")
GAP_VERDICTS = (*GAPS, "opset-hole")
_WORD = re.compile(r"[^\W\d]+")


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:8]


class Hints(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """What the diagnosis saw beyond a cause's conditions. It does not decide what meets them."""

    # Settings whose other values never gave a result, as the target lacks or refuses them. Other
    # ranks may also be unable to have the traits.
    moot: tuple[str, ...] = ()
    # The size of the smallest failing case's largest tensor, and the power of two from which its
    # values fail. 0 where the cause needs no size, or no large value.
    elements: int = 0
    exponent: int = 0
    # False if a failure was only seen under these conditions, and nothing was varied.
    is_varied: bool = True
    # True if time ran out first, so that the fault may reach beyond these conditions.
    is_cut_short: bool = False
    # The operator of a graph's node that falls back, and fails by itself on that other device.
    elsewhere: str = ""


@dataclass(frozen=True)
class Cause:
    """A case meets it if it has every trait in `needs`, and each setting that `where` names has one
    of the listed values. What the target says must have the words of `message`, in their order."""

    op: str
    verdict: str
    symptom: Symptom
    needs: Traits
    where: Where
    hints: Hints = field(default=Hints(), compare=False)
    message: str = ""

    @cached_property
    def key(self) -> str:
        symptom = self.symptom.id + self.message
        return digest([self.op, self.verdict, symptom, sorted(self.needs), self.where])

    @property
    def failure(self) -> Failure:
        return self.op, self.verdict, self.symptom

    @property
    def is_broad(self) -> bool:
        """Whether it takes any crash, or any refusal."""
        return self.symptom.steady in (CRASHES, REFUSES)

    @property
    def is_one_case(self) -> bool:
        """Whether nothing was varied, so that the cause only describes its case."""
        has_all = {"type", "opset", "rank", "shapes"} <= self.where.keys()
        return has_all and all(len(values) == 1 for values in self.where.values())

    @property
    def lacks_types(self) -> bool:
        """Whether the target refuses some types whatever the case, as far as it runs any."""
        is_plain = self.symptom == Symptom(REFUSES.text, self.symptom.detail)
        others = self.needs or self.where.keys() - {"type", "opset", *self.hints.moot}
        return is_plain and "type" in self.where and not others

    def admits(self, settings: Mapping[str, Setting]) -> bool:
        return all(settings[name] in some for name, some in self.where.items() if name in settings)

    def covers(self, cell: Cell) -> bool:
        return self.op == cell.op and self.admits(cell._asdict())

    def is_met(self, traits: Collection[str], settings: Mapping[str, Setting]) -> bool:
        return all(name in traits for name in self.needs) and self.admits(settings)

    def is_said_in(self, text: str) -> bool:
        said = (found[0] for found in _WORD.finditer(text))
        return all(word in said for word in _WORD.findall(self.message))


class Conditions(Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """A cause as it is stored, under a finding or an entry that has its operator and verdict."""

    verdict: str = ""
    symptom: str
    message: str = ""
    needs: dict[str, str]
    where: dict[str, tuple[Any, ...]]
    hints: Hints = Hints()

    @staticmethod
    def of(cause: Cause, verdict: str) -> "Conditions":
        return Conditions(
            verdict="" if cause.verdict == verdict else cause.verdict,
            symptom=cause.symptom.id,
            message=cause.message,
            needs={name: weight.name.lower() for name, weight in cause.needs.items()},
            where=dict(cause.where),
            hints=cause.hints,
        )

    def cause(self, op: str, verdict: str) -> Cause:
        if (verdict := self.verdict or verdict) not in VERDICTS:
            raise ValueError(f"the verdict {verdict!r} is not one of {', '.join(VERDICTS)}")
        needs = {name: Weight[weight.upper()] for name, weight in self.needs.items()}
        symptom = Symptom.parse(self.symptom)
        return Cause(op, verdict, symptom, needs, self.where, self.hints, self.message)

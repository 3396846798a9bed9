"""Several builds of one target: their names, and how a finding's case fared on each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from reports.record.files import converted
from reports.record.finding import TargetInfo

COMPARE = "compare"
# A case's fate on a build, over all its runs there. OTHER is a failure with another verdict.
FATES = FAILS, FLAKY, PASSES, OTHER, GAP = "fails", "flaky", "passes", "fails otherwise", "gap"
_BUILD_FLAGS = ("--python", "--provider-library")


@dataclass(frozen=True)
class Origin:
    """The place of the build on which a finding was made, and its case's fate on each build.

    A finding that was not replayed has no fates. A regression's case is worse on its build than on
    the one before.
    """

    build: int
    fates: tuple[str, ...] = ()
    is_regression: bool = False


def parse_origin(document: Mapping[str, Any], builds: int) -> Origin:
    origin = converted(document, Origin)
    if origin.build not in range(builds) or len(origin.fates) not in (0, builds):
        raise ValueError(f"the finding {document['id']} does not fit its {builds} builds")
    if unknown := [each for each in origin.fates if each not in FATES]:
        raise ValueError(f"the fate {unknown[0]!r} is not one of {', '.join(FATES)}")
    return origin


def location(target: TargetInfo) -> str:
    """The arguments that choose among the builds of a target."""
    return " ".join(f"{a} {b}" for a, b in pairwise(target.arguments) if a in _BUILD_FLAGS)


def names(targets: Sequence[TargetInfo], *, is_ordered: bool) -> list[str]:
    """Their versions, if those tell them apart. `is_ordered` says that the oldest is first."""
    versions = [each.version for each in targets]
    if all(versions) and len(set(versions)) == len(versions):
        return versions
    if is_ordered and len(targets) == 2:
        return ["old", "new"]
    return [f"build {number}" for number in range(1, len(targets) + 1)]

"""Choosing which cases share a model, and running alone those that did not pass there."""

import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from harness.deadline import Deadline, OutOfTime
from harness.triage.known import KnownCauses
from harness.triage.packs import Unpacker
from harness.verdict.examiner import Batch, Result
from harness.verdict.packer import Pack, Packer, Prospect, Spoiled, fits
from reference.case import Case
from reference.cells import type_of
from reference.dtypes import STRING

# A runtime may treat a lone node differently, so one model in this many stays alone in any case.
_LONE = 32

RunAlone = Callable[[Batch], list[Result]]


@dataclass(frozen=True)
class Packing:
    """`run_alone` and `take` count results and report failures, as `report` does for one."""

    size: int
    packer: Packer
    unpacker: Unpacker
    known: KnownCauses
    deadline: Deadline
    take: Callable[[list[Result]], None]
    report: Callable[[Result], None]

    def run(
        self, models: Sequence[Batch], run_alone: RunAlone, passed_before: Collection[Case]
    ) -> Iterator[dict[int, list[Result]]]:
        """The results of each model's cases by its place, for one pack or lone model at a time."""
        waiting = dict(enumerate(models))
        alone = {at for at in waiting if self.size == 1 or at % _LONE == _LONE - 1}

        def prospect(at: int) -> Prospect | None:
            found = None if at in alone else self.packer.prospect(waiting[at].cases[0])
            # A gap where the baseline has a pass is a failure, which only a lone run may show.
            is_guarded = found == "gap" and any(c in passed_before for c in waiting[at].cases)
            return None if is_guarded else found

        while waiting:
            first = next(iter(waiting))
            places = self._next_pack(waiting, prospect, alone) if prospect(first) else {}
            if len(places) > 1:
                done = self._run_pack(list(places), run_alone)
                results = {places[member]: each for member, each in done.items()}
            else:
                results = {first: self._run_alone(waiting[first], run_alone)}
            for at in results:
                del waiting[at]
            yield results

    def _run_alone(self, batch: Batch, run_alone: RunAlone) -> list[Result]:
        began = time.monotonic()
        results = run_alone(batch)
        if results and self.size > 1:
            self.packer.note_alone(results[0], time.monotonic() - began)
        return results

    def _run_pack(self, pack: Pack, run_alone: RunAlone) -> dict[Batch, list[Result]]:
        is_gap = self.packer.prospect(pack[0].cases[0]) == "gap"
        done, spoiled = (self.packer.gaps(pack), []) if is_gap else self.packer.run(pack)
        for results in done.values():
            self.take(results)
        try:
            for member in (each for each in pack if each not in done):
                done[member] = self._run_alone(member, run_alone)
            for each in _unexplained(spoiled, done):
                if self.packer.prospect(each.suspects[0].cases[0]):
                    failure, members = self.unpacker.failure_of(each)
                    # Each further one would cost as many fresh workers again.
                    self.packer.bar(members)
                    self._report(failure)
                spoiled.remove(each)
        except OutOfTime:
            for each in _unexplained(spoiled, done):
                self._report(self.unpacker.as_last_seen(each))
            raise
        return done

    def _report(self, result: Result) -> None:
        if result.fails:
            self.report(result)

    def _next_pack(
        self,
        waiting: Mapping[int, Batch],
        prospect: Callable[[int], Prospect | None],
        alone: set[int],
    ) -> dict[Batch, int]:
        """The first that waits and later ones like it, with their places. Or none at all."""
        places: dict[Batch, int] = {}
        first = next(iter(waiting))
        kind, wanted = _kind(waiting[first].cases[0]), prospect(first)
        for at, batch in waiting.items():
            if _kind(batch.cases[0]) == kind and prospect(at) == wanted:
                if fits(batch, wanted) and not self.known.would_spoil(batch):
                    places[batch] = at
                else:
                    alone.add(at)
                if not places or self._is_full(list(places)):
                    break
        return places

    def _is_full(self, pack: Pack) -> bool:
        return len(pack) == self.size or self.packer.seconds_alone(pack) > self.deadline.left / 2


def _kind(case: Case) -> tuple[int, bool]:
    """What the members of a pack share. ONNX Runtime cannot be fed strings beside bfloat16."""
    return case.opset, type_of(case) == STRING


def _unexplained(spoiled: Sequence[Spoiled], done: Mapping[Batch, list[Result]]) -> list[Spoiled]:
    """Those of which no suspect has gone wrong alone, or was skipped for a known crash."""

    def explains(member: Batch) -> bool:
        results = done[member]
        # A target may refuse an unspecified case, and so end the pack's run.
        is_odd = any(r.fails or r.is_gap or r.outcome.status == "error" for r in results)
        return is_odd or len(results) < len(member.cases)

    return [s for s in spoiled if not any(explains(m) for m in s.suspects if m in done)]

"""The runner of the last build, which gives each of its cases to the earlier builds too."""

import math
from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial

from harness.deadline import OutOfTime
from harness.errors import UsageError
from harness.events import Emit, Event, Found, Gap, OfBuild, Unproven
from harness.run.compare.regressions import Regressions
from harness.run.runner import Options, Runner
from harness.verdict.result import AS_USUAL, Batch, Result, Setup
from reference.case import Case, fingerprint
from reports.record.baseline import Baseline

# Of a given time, this much is kept back to decide what the last cases have shown.
_SHARE_KEPT_BACK, _LEAST_KEPT_BACK = 0.15, 3


class Comparer(Runner):
    """Only the last build steers a search, so every build gets the same cases.

    No build has the baseline, since an entry's conditions could cover a regression.
    """

    def __init__(self, earlier: Sequence[Options], options: Options, emit: Emit) -> None:
        self._emit_plainly, self._end = emit, math.inf
        # A task stays here until it is done, so one that time cut off is taken up again.
        self._tasks: deque[Callable[[], None]] = deque()
        # The build, verdict and fingerprint of each failure that is compared, or waits to be.
        self._compared: set[tuple[int, str, str]] = set()
        self._builds: list[Runner] = []
        with ExitStack() as stack:
            for place, each in enumerate((*earlier, options)):
                own = replace(each, baseline=Baseline(), keeps_evidence=False)
                try:
                    if each is options:
                        super().__init__(own, partial(self._relay, place))
                    build = self if each is options else Runner(own, partial(self._relay, place))
                except UsageError as error:
                    raise UsageError(f"build {place + 1}: {error}") from error
                stack.enter_context(closing(build.supervisor))
                self._builds.append(build)
            self._started = stack.pop_all()
        self._regressions = Regressions(self._builds, emit)
        for place, build in enumerate(self._builds[1:], 1):
            build.triage.on_failure = partial(self._queue, place)
        witnesses = options.baseline.witnesses
        for entry in options.baseline.entries:
            if any(map(entry.covers, self.selection.cells)):
                self._tasks.append(partial(self._regressions.replay_entry, entry, witnesses))

    def _relay(self, build: int, event: Event) -> None:
        # An operator that a build lacks is a matter of support, which is compared case by case.
        if not isinstance(event, Gap):
            self._emit_plainly(OfBuild(build, event))
        if isinstance(event, Found):
            # It comes first, since the cases that wait are likely to be counted under it.
            self._tasks.appendleft(partial(self._regressions.replay, event.finding, build))

    def run(
        self, cases: Sequence[Case], setup: Setup = AS_USUAL, *, count: bool = True
    ) -> list[Result]:
        results = [Runner.run(each, cases, setup, count=count) for each in self._builds]
        self._follow(results)
        self._work()
        return results[-1]

    def run_many(
        self, models: Sequence[Batch], passed_before: Collection[Case] = (), *, count: bool = True
    ) -> Iterator[dict[Batch, list[Result]]]:
        """The earlier builds follow a whole step at once, so that they can pack it too."""
        for step in super().run_many(models, passed_before, count=count):
            earlier = [
                {model: own[model] for own in build.run_many(list(step)) for model in own}
                for build in self._builds[:-1]
            ]
            for model in step:
                self._follow([each[model] for each in (*earlier, step)])
            self._work()
            yield step

    def _follow(self, results: Sequence[Sequence[Result]]) -> None:
        """`results` are those of one model on each build."""
        for build in range(1, len(results)):
            for old, new in zip(results[build - 1], results[build], strict=True):
                if not (old.passes and new.passes):
                    self._tasks.append(partial(self._regressions.compare, old, new, build))
                if new.fails:
                    self._compared.add((build, new.verdict.name, fingerprint(new.case)))

    def _compare_by_product(self, build: int, failure: Result) -> None:
        """Triage passes on every failure, so the run's own cases come here a second time."""
        if (key := (build, failure.verdict.name, fingerprint(failure.case))) not in self._compared:
            self._regressions.compare(None, failure, build)
            self._compared.add(key)

    def _queue(self, build: int, failure: Result) -> None:
        self._tasks.append(partial(self._compare_by_product, build, failure))

    def _work(self) -> None:
        while self._tasks:
            task = self._tasks[0]
            task()
            self._tasks.remove(task)
            for build in self._builds:
                build.triage.settle()

    def start_clock(self, seconds: float, since: float) -> None:
        if math.isinf(seconds):
            return
        kept = min(max(seconds * _SHARE_KEPT_BACK, _LEAST_KEPT_BACK), seconds / 2)
        for build in self._builds:
            Runner.start_clock(build, seconds - kept, since)
        self._end = max(since + seconds, self.deadline.now() + kept)

    def finish(self) -> None:
        # Shrinking stops first, since only trying a failure on every build decides the status.
        self._end_at(self._end - _LEAST_KEPT_BACK)
        for build in self._builds:
            build.triage.catch_up(wait=True)
        self._end_at(self._end)
        try:
            self._work()
        except OutOfTime:
            self.emit(Unproven("time ran out before each failure had been tried on every build"))
        self._regressions.flush()
        for build in self._builds:
            build.triage.catch_up(wait=True)
            build.flush()

    def _end_at(self, end: float) -> None:
        for build in self._builds:
            build.deadline.set(end - self.deadline.now())

    def check_tool(self) -> None:
        for build in self._builds:
            Runner.check_tool(build)

    def close(self) -> None:
        self._started.close()

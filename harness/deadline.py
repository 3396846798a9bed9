"""The end of a run that was given a time."""

import math
import time
from collections.abc import Callable

# The command line imports this module first, so the time that the others take counts too.
LAUNCHED = time.monotonic()

# What was found in time may be worked out for this long afterwards. Reports take the rest of 5 s.
_GRACE_SECONDS = 3
# About what it takes to shrink and diagnose one failure.
_RUNS_TO_FINISH = 400
_MOST_KEPT_BACK = 1 / 4


class OutOfTime(Exception):
    """The target was not given a case, because the run must end."""


class Deadline:
    """One is shared by all parts of a runner. It lies infinitely far off until it is set.

    `now` is the only clock that they read, so that a test can give them its own.
    """

    def __init__(self, now: Callable[[], float] = time.monotonic) -> None:
        self.now = now
        self._seconds = self._end = math.inf

    def set(self, seconds: float) -> None:
        self._seconds, self._end = seconds, self.now() + seconds + _GRACE_SECONDS

    @property
    def left(self) -> float:
        return self._end - self.now()

    def left_to_search(self, seconds_per_run: float) -> float:
        """On a slow target, a part is kept back for shrinking what the last cases find."""
        needed = max(_RUNS_TO_FINISH * seconds_per_run - _GRACE_SECONDS, 0)
        return self.left - _GRACE_SECONDS - min(needed, self._seconds * _MOST_KEPT_BACK)

    def check(self) -> None:
        if self.left < 0:
            raise OutOfTime

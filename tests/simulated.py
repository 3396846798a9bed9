"""A target in this process, with a clock of its own. Only the worker's process is made up, so the
supervisor and all above it run as they do for a user."""

from dataclasses import dataclass, field, replace
from functools import partial
from types import SimpleNamespace

import onnx

from harness.cli.flags import Flags
from harness.cli.options import parse_options
from harness.deadline import LAUNCHED
from harness.run.runner import Runner
from harness.target.process import Overrun
from harness.target.supervisor import Supervisor
from harness.target.worker.failures import failure_of
from harness.target.worker.runtime import NO_LOADING, Fallback, Request, run_whole

NAME = "simulated:run"
RUN_SECONDS = 0.02


class Dies(BaseException):
    """A backend raises this in place of a segmentation fault."""


class DoesNotLoad(Exception):
    """An error from before the model has its feeds."""


class TimeIsUp(BaseException):
    pass


@dataclass
class Clock:
    seconds: float = LAUNCHED

    def __call__(self):
        return self.seconds


@dataclass
class Call:
    """What a backend knows of one run. `memory` lasts as long as the worker does."""

    request: Request
    memory: dict
    clock: Clock
    patience: float

    def spend(self, seconds):
        self.clock.seconds += min(seconds, self.patience)
        self.patience -= seconds
        if self.patience < 0:
            raise TimeIsUp


@dataclass
class Process:
    """As harness.target.process.Process. It calls `backend(model, feeds, call)`."""

    backend: object
    clock: Clock
    description: dict
    has_child: bool = False
    memory: dict = field(default_factory=dict)
    scratch = SimpleNamespace(name="")

    def fork(self):
        self.has_child, self.memory = True, {}

    def end_child(self, is_dying=False):
        self.has_child = False
        return "killed by SIGSEGV"

    def send(self, message, seconds):
        is_request = "model" in message if isinstance(message, dict) else False
        self.request = Request(**message) if is_request else None
        self.waiting = iter(self.request.feeds if is_request else ())
        self.model = is_request and onnx.load_model_from_string(self.request.model)

    def receive(self, seconds):
        if self.request is None:
            return dict(self.description)
        if self.request.question == "gaps":
            return {"status": "output", "message": "{}"}
        if self.request.file:
            return {"status": "unsupported", "message": NO_LOADING}
        call = Call(self.request, self.memory, self.clock, seconds)
        try:
            call.spend(RUN_SECONDS)
            run = partial(self.backend, self.model, call=call)
            return {"status": "output", **vars(run_whole(next(self.waiting), run))}
        except TimeIsUp:
            raise Overrun(f"no answer within {seconds:g} s", is_timeout=True) from None
        except Dies:
            raise EOFError from None
        except Exception as error:
            return {**failure_of(error), "at_load": isinstance(error, DoesNotLoad | Fallback)}

    def _nothing(self, *arguments):
        return ""

    take_spare = work_until_reply = end_parent = close = _nothing
    forget_output = output = unread_output = last_words = _nothing


def starter(backend, clock=None, **description):
    """What Options takes as its `start`."""
    clock = clock or Clock()
    return partial(Supervisor, process=lambda _: Process(backend, clock, description), now=clock)


def runner_of(backend, emit=lambda event: None, description=(), **flags):
    options = parse_options(Flags(NAME, **flags))
    return Runner(replace(options, start=starter(backend, **dict(description))), emit)

"""The worker's two processes.

The first only imports libraries, and runs none of the user's code. It forks a child to run the
target, so that a new child costs milliseconds, and kills it when the supervisor goes away.
"""

from __future__ import annotations

import contextlib
import ctypes
import faulthandler
import gc
import importlib
import json
import os
import resource
import signal
import socket
import sys
import time
import traceback
from collections.abc import Callable
from typing import Any

from .failures import failure_of
from .runtime import CannotStart, Feeds, Reply, Request, Runtime
from .wire import Channel

Start = Callable[[dict[str, Any]], Runtime]
# The models that stay loaded from one request to the next.
Loaded = dict[bytes, Callable[[Feeds], Reply]]


def main() -> None:
    # The control socket is standard input, because every wrapping tool passes that on.
    control = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    adapter = importlib.import_module(f".{sys.argv[1]}", __package__)
    for module in adapter.PRELOAD:
        with contextlib.suppress(ImportError):  # The child meets the error again, and explains it.
            importlib.import_module(module)
    gc.freeze()  # A collection in a child would copy every page that it walks.
    children: set[int] = set()
    try:
        while True:
            message, descriptors, _, _ = socket.recv_fds(control, 64, 1)
            command, number = message[:1], message[1:]
            if command == b"f":
                child = os.fork()
                if child == 0:
                    control.close()
                    _child(adapter.start, socket.socket(fileno=descriptors[0]))
                children.add(child)
                os.close(descriptors[0])
                control.sendall(json.dumps(child).encode())
            elif command in (b"k", b"w"):
                children.remove(child := int(number))
                status = _reap(child, patience=2 if command == b"w" else 0)
                control.sendall(json.dumps(status).encode())
            else:
                return
    finally:
        for child in children:
            _reap(child, patience=0)


def _reap(child: int, patience: float) -> int:
    """End the child and all that it started. Returns its exit code, or minus its signal."""
    deadline = time.monotonic() + patience
    while time.monotonic() < deadline:
        if os.waitid(os.P_PID, child, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            break
        time.sleep(0.001)
    for kill in (os.killpg, os.kill):
        with contextlib.suppress(ProcessLookupError):
            kill(child, signal.SIGKILL)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def _child(start: Start, link: socket.socket) -> None:
    code = 0
    try:
        os.setpgid(0, 0)
        link.set_inheritable(False)
        faulthandler.enable(all_threads=False)
        _serve(start, Channel(link))
    except EOFError:
        pass
    except SystemExit as leaving:
        code = leaving.code if isinstance(leaving.code, int) else 1
    except BaseException:
        traceback.print_exc()
        code = 1
    finally:
        os._exit(code)


def _serve(start: Start, channel: Channel) -> None:
    try:
        settings = channel.receive()
        if settings["is_heard"]:
            _unbuffer_c_output()
        runtime = start(settings)
        channel.send(runtime.description)
        loaded: Loaded = {}
        while True:
            message = channel.receive()
            if isinstance(message, str):
                runtime.prepare(message)
                channel.send({})
            elif (request := Request(**message)).question:
                answer = runtime.questions.get(request.question, lambda _: None)(request)
                channel.send({"status": "output", "message": json.dumps(answer)})
            else:
                _run(runtime, request, channel, loaded)
    except CannotStart as error:
        channel.send(str(error))


def _unbuffer_c_output() -> None:
    """A kernel's printf to a file would wait in a buffer, and a child ends without flushing."""
    libc = ctypes.CDLL(None)
    libc.setbuf(ctypes.c_void_p.in_dll(libc, "stdout"), None)


def _run(runtime: Runtime, request: Request, channel: Channel, loaded: Loaded) -> None:
    """Answer each set of feeds as soon as it has run, so that a crash is blamed rightly."""
    try:
        run = loaded.pop(request.model, None) or runtime.load(request)
    except Exception as error:
        reply = {**failure_of(error), "at_load": True}
        for _ in request.feeds:
            channel.send(reply)
        return
    if request.is_continued:
        loaded[request.model] = run
    for number, feeds in enumerate(request.feeds, 1):
        try:
            reply = {"status": "output", **vars(run(feeds))}
        except Exception as error:
            reply = failure_of(error, with_traceback=sys.argv[1] == "user")
        if number == len(request.feeds):
            del run  # A corrupted heap often shows only when the model's memory is freed.
        channel.send(reply)
        if reply["status"] in ("crash", "timeout"):
            return  # The supervisor ends this worker, and wants only this case's stderr.

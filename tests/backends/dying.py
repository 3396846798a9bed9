"""Adapters whose runner dies, in the ways in which such adapters are written."""

import os
import subprocess
import tempfile
import time
import unittest
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

RUNNER = ["sh", "-c", "echo its last words >&2; kill -SEGV $$"]
# The command after it keeps the shell alive, which then exits with 128 + 11.
IN_A_SHELL = "sh -c 'kill -SEGV $$'; exit $?"


class Crash(Exception):
    pass


def checks(model, feeds):
    subprocess.run(RUNNER, check=True, capture_output=True)


def uses_a_shell(model, feeds):
    subprocess.check_call(IN_A_SHELL, shell=True)


def is_killed(model, feeds):
    """As when the machine runs out of memory."""
    try:
        subprocess.check_call(["sh", "-c", "kill -KILL $$"])
    except subprocess.CalledProcessError:
        raise NotImplementedError("the runner does not take this model") from None


def raises_a_group(model, feeds):
    raise ExceptionGroup("runners", [subprocess.CalledProcessError(-9, "runner")])


def raises_its_own_error(model, feeds):
    done = subprocess.run(RUNNER, capture_output=True, text=True)
    raise RuntimeError(done.stderr)


def misses_the_output(model, feeds):
    with tempfile.TemporaryDirectory() as folder:
        os.system(IN_A_SHELL)
        return [Path(folder, "output.pb").read_bytes()]


def polls_and_does_not_notice(model, feeds):
    runner = subprocess.Popen(RUNNER)
    while runner.poll() is None:
        time.sleep(0.001)
    return list(feeds.values())[:1]


def reports_a_signal(model, feeds):
    raise Crash("the board's runner got SIGBUS at 0x10")


def reports_a_panic(model, feeds):
    raise Crash("the runner panicked")


def uses_a_pool(model, feeds):
    with ProcessPoolExecutor(1, get_context("fork")) as pool:
        return pool.submit(os._exit, 1).result()


def gives_up(model, feeds):
    subprocess.run(["sleep", "60"], timeout=0.01)


def refuses(model, feeds):
    subprocess.run(["sh", "-c", "exit 255"], check=True)


def refuses_and_ends_its_runner(model, feeds):
    with subprocess.Popen(["sleep", "60"]) as runner:
        runner.kill()
    raise ValueError("the shapes do not broadcast")


def skips(model, feeds):
    raise unittest.SkipTest("no such kernel")


def has_no_kernel(model, feeds):
    """ONNX Runtime's class derives from Exception alone."""
    raise type("NotImplemented", (Exception,), {})("Could not find an implementation")


class Backend:
    @staticmethod
    def prepare(model, device):
        return raises_its_own_error(model, {})


class LackingBackend:
    @staticmethod
    def prepare(model, device):
        return has_no_kernel(model, {})

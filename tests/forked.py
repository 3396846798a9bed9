"""The command line in a process that is forked with the libraries already imported.

Imports are half the time of a short run, and the tests make hundreds of those. All forks share one
hash seed, so a test of what differs between processes starts its own with `support.execute`.
"""

import multiprocessing
import os
import runpy
import sys
import tempfile
from pathlib import Path

# Nothing of `harness`, whose clock starts when it is imported.
_LIBRARIES = [
    "typer",
    "pydantic.type_adapter",
    "rich.console",
    "strategies",
    "reports.run_directory",
]
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(_LIBRARIES)


def run_forked(arguments, cwd, environment):
    """The exit status, and stdout and stderr together."""
    with tempfile.NamedTemporaryFile() as log:
        process = _CONTEXT.Process(target=_main, args=(arguments, cwd, environment, log.name))
        process.start()
        process.join()
        return process.exitcode, Path(log.name).read_text()


def _main(arguments, cwd, environment, log):
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    descriptor = os.open(log, os.O_WRONLY | os.O_APPEND)
    os.dup2(descriptor, 1)
    os.dup2(descriptor, 2)
    sys.argv[1:] = arguments
    runpy.run_module("harness", run_name="__main__", alter_sys=True)

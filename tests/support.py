"""Running the product as a user does."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from reference import evaluate, to_model
from reference.graph.model import StoredModel
from reports import run_directory
from reports.record import onnx_folder
from tests.forked import run_forked

ROOT = Path(__file__).parent.parent
BACKENDS = ROOT / "tests" / "backends"
# Some of the dependencies may be installed in a folder that only PYTHONPATH names.
PATHS = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
ENVIRONMENT = {**os.environ, "PYTHONPATH": PATHS, "PYTEST_ADDOPTS": ""}
WRAP = ("--op", "Pad", "--opset", "19", "--type", "float32", "--mode", "wrap")
XOR = ("--op", "BitwiseXor", "--opset", "18", "--type", "int32")


def faulty(name):
    return f"{BACKENDS / 'faulty.py'}:{name}"


def asan_preload(compiler):
    """The LD_PRELOAD under which Python can load a library that was built with ASan."""
    return ":".join(
        subprocess.check_output([compiler, f"-print-file-name={name}"], text=True).strip()
        for name in ("libasan.so", "libstdc++.so")
    )


@dataclass(frozen=True)
class Ran:
    status: int
    text: str
    out: Path

    @property
    def summary(self):
        return json.loads((self.out / "summary.json").read_text())

    @property
    def record(self):
        return run_directory.read(self.out)

    @property
    def verdicts(self):
        return sorted(each["verdict"] for each in self.summary["findings"])


def command(*arguments):
    return [sys.executable, "-m", "harness", *map(str, arguments)]


def execute(words, cwd, out=None, environment=ENVIRONMENT):
    done = subprocess.run(
        words, cwd=cwd, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    return Ran(done.returncode, done.stdout, out)


def run_in(cwd, *arguments, out=None):
    """As `execute(command(*arguments), cwd)`, but with a quicker start."""
    return Ran(*run_forked(list(map(str, arguments)), cwd, ENVIRONMENT), out)


def parity(out, *arguments):
    """Run a command that writes its run to `out`."""
    return run_in(out.parent, *arguments, "--out", out, out=out)


def check(out, target, *arguments):
    return parity(out, "check", "--target", target, "-j", 1, *arguments)


def fuzz(out, target, *arguments, cases=1500, seed=1):
    return parity(
        out, "fuzz", "--target", target, "-j", 1, "--cases", cases, "--seed", seed, *arguments
    )


def save_case(folder, case, output=None):
    """Write a case in ONNX's test-data layout."""
    output = evaluate(case).outputs if output is None else (output,)
    for name, data in onnx_folder.to_files(StoredModel(*to_model(case)), output).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder

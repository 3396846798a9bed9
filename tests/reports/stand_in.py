"""Exported C++ tests, compiled against stand_in.h and handed the outputs to judge."""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from onnx import TensorProto, numpy_helper

MAIN = """
std::unique_ptr<Ort::Env> ort_env(new Ort::Env);
int main() { return stand_in::Main(); }
"""


@dataclass(frozen=True)
class Played:
    """`events` are what the test set up: each a name, and then its values."""

    passed: bool
    events: list

    def all(self, name):
        return [values for event, *values in self.events if event == name]


def build(sources, folder):
    """One program for all sources, each of which has one test."""
    text = "".join(sources)
    assert len(re.findall(r"^TEST\(", text, re.MULTILINE)) == len(sources)
    for header in set(re.findall(r'^#include "(.*)"', text, re.MULTILINE)):
        (folder / header).parent.mkdir(parents=True, exist_ok=True)
        (folder / header).write_text('#include "stand_in.h"\n')
    words = ["c++", "-std=c++17", "-Wall", "-Werror", f"-I{folder}", f"-I{Path(__file__).parent}"]
    words += ["-x", "c++", "-", "-o", folder / "tests"]
    done = subprocess.run(words, input=text + MAIN, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[:3000]
    return Program(folder / "tests", len(sources))


@dataclass(frozen=True)
class Program:
    path: Path
    count: int

    def play(self, number, scripts):
        """Run a test once for each script, which is an action and outputs for each of its runs."""
        words = []
        for script in scripts:
            words += [self.count - 1 - number, len(script)]
            for action, outputs in script:
                words += [action, len(outputs), *(word for x in outputs for word in _words(x))]
        request = " ".join(map(str, words))
        done = subprocess.run([self.path], input=request, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        results, events = [], []
        for event, *values in map(str.split, done.stdout.splitlines()):
            if event in ("passed", "failed"):
                results.append(Played(event == "passed", events))
                events = []
            else:
                events.append((event, *_values(event, values)))
        return results


def _words(array):
    proto = numpy_helper.from_array(array)
    parts = proto.string_data if array.dtype == object else [proto.raw_data]
    return [proto.data_type, array.ndim, *array.shape, len(parts), *(f"x{x.hex()}" for x in parts)]


def _values(event, words):
    values = [bytes.fromhex(each[1:]) if each[0] == "x" else int(each) for each in words]
    if event in ("input", "initializer", "output"):
        name, code, rank, *rest = values
        proto, parts = TensorProto(data_type=code, dims=rest[:rank]), rest[rank + 1 :]
        if code == TensorProto.STRING:
            proto.string_data.extend(parts)
        else:
            (proto.raw_data,) = parts
        return name.decode(), numpy_helper.to_array(proto)
    if event == "float":
        return values[0].decode(), float(np.int32(values[1]).view(np.float32))
    if event == "ints":
        return values[0].decode(), values[2:]
    return [x.decode() if isinstance(x, bytes) and event != "model" else x for x in values]

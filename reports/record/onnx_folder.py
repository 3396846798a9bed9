"""ONNX's test-data layout: model.onnx beside test_data_set_N/{input_N.pb, output_N.pb}."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import count, takewhile
from pathlib import Path

import onnx
from onnx import numpy_helper

from reference.answer import Outputs
from reference.dtypes import Array
from reference.model import OUTPUT, StoredModel, lowest_ir_version
from reference.parsing import opset_of, read_tensor
from reports.record.files import read_within

MODEL = "model.onnx"
FIRST_SET = "test_data_set_0"
EXPORTS = ("repro.py", "optester.cc", "issue.md")

Files = Mapping[str, bytes]


@dataclass(frozen=True, eq=False)
class DataSet:
    name: str
    stored: StoredModel
    outputs: Outputs


def tensor_bytes(array: Array, name: str = OUTPUT) -> bytes:
    return numpy_helper.from_array(array, name).SerializeToString()


def parse_tensor(data: bytes) -> Array:
    return read_tensor(onnx.load_tensor_from_string(data))


def actual_name(number: int) -> str:
    return f"actual_{number}.pb" if number else "actual.pb"


def tensors(files: Files, name_of: Callable[[int], str]) -> Outputs:
    names = takewhile(files.__contains__, map(name_of, count()))
    return tuple(parse_tensor(files[name]) for name in names)


def to_files(stored: StoredModel, outputs: Outputs) -> dict[str, bytes]:
    files = {MODEL: stored.model.SerializeToString()}
    for number, (name, array) in enumerate(stored.feeds.items()):
        files[f"{FIRST_SET}/input_{number}.pb"] = tensor_bytes(array, name)
    for number, (value, array) in enumerate(zip(stored.model.graph.output, outputs, strict=False)):
        files[f"{FIRST_SET}/output_{number}.pb"] = tensor_bytes(array, value.name)
    return files


def read_folder(folder: Path) -> dict[str, bytes]:
    """The files of a folder in this layout, or of a finding's."""
    paths = [folder / MODEL, *folder.glob("test_data_set_*/*.pb"), *folder.glob("actual*.pb")]
    paths += [path for name in ("finding.json", *EXPORTS) if (path := folder / name).exists()]
    return {path.relative_to(folder).as_posix(): read_within(folder, path) for path in paths}


def _feeds(files: Files, folder: str, model: onnx.ModelProto) -> dict[str, Array]:
    """A tensor goes to the input that it names. The others fill the remaining inputs in order."""
    declared = [each.name for each in model.graph.input]
    paths = takewhile(files.__contains__, (f"{folder}/input_{n}.pb" for n in count()))
    found = [onnx.load_tensor_from_string(files[path]) for path in paths]
    named = {each.name: each for each in found if each.name in declared}
    rest = [each for each in found if named.get(each.name) is not each]
    initialized = {each.name for each in model.graph.initializer}
    for name in (each for each in declared if each not in named and each not in initialized):
        if not rest:
            raise ValueError(f"{folder} has no input_N.pb for {name!r}")
        named[name] = rest.pop(0)
    return {name: read_tensor(named[name]) for name in declared if name in named}


def data_sets(files: Files) -> list[DataSet]:
    model = onnx.load_model_from_string(files[MODEL])
    # onnx stamps its newest IR version on a model, which older runtimes refuse unread.
    model.ir_version = min(model.ir_version, lowest_ir_version(opset_of(model.opset_import)))
    folders = {name.partition("/")[0] for name in files if re.match(r"test_data_set_\d+/", name)}
    result = []
    for folder in sorted(folders, key=lambda name: (len(name), name)) or [FIRST_SET]:
        feeds = _feeds(files, folder, model)
        expected = tensors(files, f"{folder}/output_{{}}.pb".format)
        result.append(DataSet(folder, StoredModel(model, feeds), expected))
    return result

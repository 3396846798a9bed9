"""ONNX's test-data layout: model.onnx beside test_data_set_N/{input_N.pb, output_N.pb}."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count, groupby, takewhile
from pathlib import Path

import onnx
from onnx import numpy_helper

from reference.answer import Outputs
from reference.case import CaseError, read_tensor
from reference.dtypes import Array
from reference.graph.evaluation import evaluate
from reference.graph.model import OUTPUT, StoredModel, lowest_ir_version
from reference.graph.parsing import from_model, opset_of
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


def loads(runs: Sequence[StoredModel]) -> list[list[StoredModel]]:
    """Neighbouring runs of one model share a load."""
    return [list(each) for _, each in groupby(runs, lambda run: run.model)]


def to_files(
    stored: StoredModel, outputs: Outputs, past: Sequence[StoredModel] = ()
) -> dict[str, bytes]:
    """The case is the last data set. Other models of its past go to earlier_0, earlier_1, ..."""
    *earlier, last = loads([*past, stored])
    files = of_one_model(last, [*map(_expected, last[:-1]), outputs])
    for number, load in enumerate(earlier):
        own = of_one_model(load, list(map(_expected, load)))
        files |= {f"earlier_{number}/{name}": data for name, data in own.items()}
    return files


def of_one_model(runs: Sequence[StoredModel], outputs: Sequence[Outputs]) -> dict[str, bytes]:
    files = {MODEL: runs[0].model.SerializeToString()}
    for place, (run, expected) in enumerate(zip(runs, outputs, strict=True)):
        folder = f"test_data_set_{place}"
        for index, (name, array) in enumerate(run.feeds.items()):
            files[f"{folder}/input_{index}.pb"] = tensor_bytes(array, name)
        for index, (value, array) in enumerate(zip(run.model.graph.output, expected, strict=False)):
            files[f"{folder}/output_{index}.pb"] = tensor_bytes(array, value.name)
    return files


def _expected(run: StoredModel) -> Outputs:
    try:
        return evaluate(from_model(run.model, run.feeds)).outputs
    except CaseError:
        return ()


def runs(files: Files) -> list[StoredModel]:
    """Those of the earlier models, and then the data sets of the folder's own."""
    prefixes = takewhile(lambda each: each + MODEL in files, (f"earlier_{n}/" for n in count()))
    parts = [
        {n.removeprefix(p): data for n, data in files.items() if n.startswith(p)} for p in prefixes
    ]
    return [each.stored for part in (*parts, files) for each in data_sets(part)]


def read_folder(folder: Path) -> dict[str, bytes]:
    """The files of a folder in this layout, or of a finding's."""
    paths = [folder / MODEL, *folder.glob("test_data_set_*/*.pb"), *folder.glob("actual*.pb")]
    paths += [*folder.glob(f"earlier_*/{MODEL}"), *folder.glob("earlier_*/test_data_set_*/*.pb")]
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

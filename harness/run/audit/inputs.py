"""The inputs that a model is run on: the user's, and generated ones for the rest."""

import re
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import onnx

from harness.errors import UsageError
from harness.run.audit.loading import Model
from reference.case import check_limits, read_tensor
from reference.dtypes import Array, DType, dtype_of_code, is_float, is_integer, type_name
from reports.record.files import reading
from strategies.values import plain

# It suits a sequence, and an image that is halved five times.
_USUAL_LENGTH = 32
# A float input that is this small is likely a setting, such as a speed, and so is kept near 1.
_MOST_SETTINGS = 4

Feeds = dict[str, Array]


def feeds_for(model: Model, path: Path | None, dims: Sequence[str]) -> tuple[Feeds, list[str]]:
    """A tensor for each input, and the names of those that were generated."""
    declared = {each.name: each for each in model.inputs}
    for name, value in declared.items():
        if not value.type.tensor_type.elem_type:
            raise UsageError(f"the model's input {name!r} is no tensor, which is not covered")
    lengths = _parse_dims(dims, [axis for each in declared.values() for axis in _axes(each)])
    given = _read(path, list(declared)) if path else {}
    feeds = {name: _fitted(array, declared[name], lengths) for name, array in given.items()}
    generated = [name for name in declared if name not in feeds]
    shapes = {name: _shape(declared[name], lengths) for name in generated}
    for name, shape in shapes.items():
        check_limits(shape, f"the model's input {name!r}")
        feeds[name] = _generated(model, declared[name], shape, max(lengths.values(), default=1))
    return {name: feeds[name] for name in declared}, generated


def has_free_axes(model: Model) -> bool:
    return any(isinstance(axis, str) for each in model.inputs for axis in _axes(each))


def _axes(value: onnx.ValueInfoProto) -> list[int | str]:
    """Each axis' length, or else its name. Some exporters write -1 for one that is free."""
    return [
        dim.dim_value
        if dim.HasField("dim_value") and dim.dim_value >= 0
        else dim.dim_param or f"{value.name}.{at}"
        for at, dim in enumerate(value.type.tensor_type.shape.dim)
    ]


def _parse_dims(texts: Sequence[str], axes: Sequence[int | str]) -> dict[str, int]:
    lengths, names = {}, list(dict.fromkeys(each for each in axes if isinstance(each, str)))
    for text in (part for each in texts for part in re.split(r"(?<=\d),", each)):
        if not (found := re.fullmatch(r"\s*(.+?)\s*=\s*(\d+)\s*", text)):
            raise UsageError(f"--dim {text!r} is not NAME=N, such as batch=2")
        if found[1] not in names:
            known = ", ".join(names) or "none"
            raise UsageError(f"the model has no free axis {found[1]!r}; it has {known}")
        lengths[found[1]] = int(found[2])
    return lengths


def _read(path: Path, names: Sequence[str]) -> Feeds:
    """Tensors without names go to the inputs in order."""
    with reading(f"the inputs {path}", "give an .npz file, or a folder with input_0.pb and so on"):
        found = _read_folder(path) if path.is_dir() else _read_archive(path)
    if not found or len(found) > len(names):
        raise UsageError(f"{path} has {len(found)} tensors; the model takes {', '.join(names)}")
    for name, _ in found:
        if name and name not in names:
            raise UsageError(f"{path} has {name!r}; the model takes {', '.join(names)}")
    return {name or names[at]: array for at, (name, array) in enumerate(found)}


def _read_archive(path: Path) -> list[tuple[str, Array]]:
    if path.is_file() and not zipfile.is_zipfile(path):
        raise ValueError("it is no archive, as numpy.savez writes")
    with np.load(path) as archive:
        return [(re.sub(r"^arr_\d+$", "", name), array) for name, array in archive.items()]


def _read_folder(folder: Path) -> list[tuple[str, Array]]:
    first, *others = sorted(folder.glob("test_data_set_*")) or [folder]
    if others:
        raise ValueError(f"it has several data sets, so name one, such as {first}")
    files = sorted(first.glob("input_*.pb"), key=lambda each: (len(each.name), each.name))
    tensors = (onnx.load_tensor_from_string(each.read_bytes()) for each in files)
    return [(each.name, read_tensor(each)) for each in tensors]


def _dtype(value: onnx.ValueInfoProto) -> DType:
    return dtype_of_code(value.type.tensor_type.elem_type)


def _fitted(array: Array, value: onnx.ValueInfoProto, lengths: dict[str, int]) -> Array:
    """In the input's type, since NumPy saves its own defaults. Its free axes join `lengths`."""
    axes, dtype, what = _axes(value), _dtype(value), f"the input {value.name!r}"
    pairs = zip(axes, array.shape, strict=False)
    wanted = [lengths.setdefault(a, n) if isinstance(a, str) else a for a, n in pairs]
    is_ranked = value.type.tensor_type.HasField("shape")
    if is_ranked and (array.ndim != len(axes) or wanted != list(array.shape)):
        known = [f"{a}={lengths[a]}" if a in lengths else str(a) for a in map(str, axes)]
        raise UsageError(f"{what} has shape {list(array.shape)}, and needs [{', '.join(known)}]")
    if (array.dtype.kind in "OSU") == (dtype.kind == "O"):
        with np.errstate(all="ignore"):
            converted = (array.astype(str) if dtype.kind == "O" else array).astype(dtype)
        if is_float(dtype) or dtype.kind in "Oc" or (converted == array).all():
            return converted
    raise UsageError(f"{what} has {array.dtype} values that {type_name(dtype)} cannot hold")


def _shape(value: onnx.ValueInfoProto, lengths: dict[str, int]) -> list[int]:
    """A free first axis is taken for the batch, unless it is the only one."""
    if not value.type.tensor_type.HasField("shape"):
        raise UsageError(f"the model gives no rank for {value.name!r}; give it with --inputs")
    axes = _axes(value)
    for at, axis in enumerate(axes):
        if isinstance(axis, str):
            is_batch = "batch" in axis.lower() or (at == 0 and len(axes) > 1)
            lengths.setdefault(axis, 1 if is_batch else _USUAL_LENGTH)
    return [lengths[axis] if isinstance(axis, str) else axis for axis in axes]


def _generated(model: Model, value: onnx.ValueInfoProto, shape: list[int], longest: int) -> Array:
    """Values that most models run on. An integer of unknown meaning is mostly 1, as in a mask."""
    rng, dtype = np.random.default_rng(list(value.name.encode())), _dtype(value)
    numbers: Array
    if is_float(dtype):
        is_setting = np.prod(shape) <= _MOST_SETTINGS
        numbers = rng.uniform(0.75, 1.25, shape) if is_setting else rng.normal(0, 1, shape)
    elif not (is_integer(dtype) or dtype.kind == "b"):
        return plain(dtype, shape)
    elif rows := _rows_indexed_by(model, value.name):
        numbers = rng.integers(0, rows, shape)
    elif "len" in value.name.lower():
        numbers = np.full(shape, longest)
    elif dtype.kind != "b" and dtype.itemsize == 1:
        numbers = rng.integers(0, 128, shape)
    else:
        numbers = np.arange(np.prod(shape)).reshape(shape) % 8 < 7
    return np.asarray(numbers).astype(dtype)


def _rows_indexed_by(model: Model, name: str) -> int:
    """The length of the shortest embedding table in which the input is looked up, or 0."""
    tables: Mapping[str, onnx.TensorProto] = {x.name: x for x in model.proto.graph.initializer}
    gathers = (n for n in model.proto.graph.node if n.op_type == "Gather" and name in n.input[1:])
    return min(
        (min(tables[n.input[0]].dims[:1]) for n in gathers if n.input[0] in tables), default=0
    )

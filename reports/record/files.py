"""Reading and writing the files that users keep."""

import fcntl
import json
import os
import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from google.protobuf.message import DecodeError

from reference.case import CaseError

T = TypeVar("T")


class FormatError(ValueError):
    """A file is missing, damaged, foreign or too new. The message says which, and what to do."""


@contextmanager
def reading(what: object, remedy: str) -> Iterator[None]:
    """Turn whatever a damaged file causes into one message that names the file."""
    try:
        yield
    except FormatError:
        raise
    except CaseError as error:
        raise FormatError(f"{what} cannot be used: {error}") from error
    except OSError as error:
        raise FormatError(f"cannot read {what}: {error.strerror}; {remedy}") from error
    except KeyError as error:
        raise FormatError(f"{what} lacks {error}; {remedy}") from error
    except (
        ValueError,
        TypeError,
        AttributeError,
        IndexError,
        DecodeError,
        msgspec.ValidationError,
        RecursionError,
    ) as error:
        raise FormatError(f"{what} cannot be used: {error}; {remedy}") from error


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """A full disk is otherwise reported without the name of a file."""
    try:
        yield
    except OSError as error:
        raise OSError(f"cannot write {path}: {error.strerror or error}") from error


def read_within(folder: Path, path: Path) -> bytes:
    """A link in a folder from elsewhere must not make us read other files."""
    if not path.resolve().is_relative_to(folder.resolve()):
        raise FormatError(f"{path} is a link that leads out of {folder}; replace it with a copy")
    return path.read_bytes()


def parse_versioned(data: bytes, what: object, newest: int) -> dict[str, Any]:
    document = json.loads(data)
    if not isinstance(document, dict) or type(document.get("format")) is not int:
        raise ValueError('it has no "format" number, so onnx-parity did not write it')
    if document["format"] > newest:
        raise FormatError(
            f"{what} has format {document['format']}, and this release reads up to {newest}; "
            "upgrade onnx-parity"
        )
    return document


def converted(document: object, kind: type[T]) -> T:
    """A stored document as the dataclass or Struct that declares it."""
    return msgspec.convert(document, kind, dec_hook=_counter)


def _counter(kind: type, counts: object) -> Counter[str]:
    """It is the one type in our records that msgspec does not know."""
    return Counter(msgspec.convert(counts, dict[str, int]))


def write_atomically(path: Path, text: str) -> None:
    """A reader, or a kill, meets the old file or the new one and never half of one."""
    partial = path.with_name(f".{path.name}.partial")
    with writing(path):
        partial.unlink(missing_ok=True)  # A kill may have left one that is read-only.
        partial.write_text(text, encoding="utf-8", errors="backslashreplace")
        if path.exists():
            shutil.copymode(path, partial)
            old = path.stat()
            with suppress(OSError):  # A user may choose among their groups, and root the owner.
                os.chown(partial, -1, old.st_gid)
                os.chown(partial, old.st_uid, -1)
        os.replace(partial, path)


@contextmanager
def updating(path: Path) -> Iterator[Path]:
    """The file behind any links, which nobody else updates meanwhile.

    The lock is on its folder, since the file may be absent, and a write replaces it.
    """
    real = Path(os.path.realpath(path))
    with writing(path):
        real.parent.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(real.parent, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield real
    finally:
        os.close(descriptor)

"""Compiled kernels on disk, named by a hash of all that went into them."""

import hashlib
import os
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path


def cache_folder() -> Path:
    return Path(os.environ.get("ONNX_PARITY_CACHE") or Path.home() / ".cache" / "onnx-parity")


def cached_file(name: str, ingredients: Sequence[str], build: Callable[[Path], object]) -> Path:
    """Return the file made from `ingredients`, calling `build` to write it if there is none.

    A file gets its final name only when it is complete, by an atomic rename. So processes may
    build it at the same time, or be killed, and there is no lock to leave behind.
    """
    digest = hashlib.sha256("\0".join(ingredients).encode()).hexdigest()[:24]
    path = cache_folder().absolute() / f"{digest}-{name}"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix="building-", dir=path.parent) as scratch:
            draft = Path(scratch) / name
            build(draft)
            draft.replace(path)
    return path

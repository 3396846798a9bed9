"""What the jobs of an audit share: a folder, so that a model's tensors need no memory."""

import hashlib
import pickle
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

_POLL_SECONDS = 0.002


@dataclass(frozen=True)
class Store:
    folder: Path

    def claim(self, key: object) -> bool:
        """True for only one of the jobs that ask."""
        try:
            self._path(("claim", key)).touch(exist_ok=False)
        except FileExistsError:
            return False
        return True

    def put(self, key: object, value: object) -> None:
        unfinished = self._path(key).with_suffix(".part")
        with unfinished.open("wb") as file:
            pickle.dump(value, file, protocol=pickle.HIGHEST_PROTOCOL)
        unfinished.replace(self._path(key))

    def get(self, key: object) -> Any:
        """Waits for the job that is to put it."""
        while not self._path(key).exists():
            time.sleep(_POLL_SECONDS)
        with self._path(key).open("rb") as file:
            return pickle.load(file)

    def _path(self, key: object) -> Path:
        return self.folder / hashlib.sha256(repr(key).encode()).hexdigest()[:32]

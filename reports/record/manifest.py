"""export.json, by which `judge` knows what was selected and notices a folder that is missing."""

from collections.abc import Mapping
from dataclasses import dataclass

from reports.record.run import Selected

MANIFEST, FORMAT = "export.json", 1


@dataclass(frozen=True, kw_only=True)
class Manifest:
    """`data_sets` counts those of each model's folder."""

    format: int = FORMAT
    selection: Selected
    data_sets: Mapping[str, int]

"""Writing a forecaster to a file. The manual's page on the weekly cycle describes the format."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import sklearn

from skforecast_hier._replacing import replacing
from skforecast_hier._storage import Writer
from skforecast_hier._storage._trust import PACKAGE
from skforecast_hier.forecasting._fitting import FittedHierarchy
from skforecast_hier.sales._stored import stored_history

FORMAT, VERSION = "skforecast-hier forecaster", 1
MANIFEST, STATE = "manifest.json", "state.json"


def write_forecaster(
    path: Path, params: Mapping[str, Any], fitted: FittedHierarchy, notes: Mapping[str, Any]
) -> None:
    """Write the parameters and the history, which any release reads, and this release's state."""
    assortment = replace(fitted.assortment, partitions=fitted.assortment.partitions.gathered())
    with replacing(path) as draft, ZipFile(draft, "w") as archive:
        writer = Writer(archive)
        manifest = {
            "format": FORMAT,
            "version": VERSION,
            "written_by": import_module(PACKAGE).__version__,
            "state_for": code_fingerprint(),
            "notes": dict(notes),
            "parameters": {name: writer.write(value) for name, value in params.items()},
            "history": writer.write(stored_history(assortment)),
        }
        state = writer.write(replace(fitted, assortment=assortment), fitted=True)
        archive.writestr(MANIFEST, json.dumps(manifest, indent=1))
        archive.writestr(STATE, json.dumps(state))


@cache
def code_fingerprint() -> str:
    """Identify the code that gives a fitted state its meaning: ours, and scikit-learn's."""
    digest = hashlib.sha256(sklearn.__version__.encode())
    for file in sorted(Path(__file__).parents[1].rglob("*.py"), key=Path.as_posix):
        digest.update(file.read_text("utf-8").encode())  # as text, whatever its line ends
    return digest.hexdigest()

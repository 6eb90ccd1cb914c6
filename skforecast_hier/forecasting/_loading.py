"""Reading a saved forecaster."""

import json
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from skforecast_hier._errors import warn
from skforecast_hier._storage import Reader
from skforecast_hier._typing import Array
from skforecast_hier.forecasting._forecaster import HierarchicalForecaster
from skforecast_hier.forecasting._saving import FORMAT, MANIFEST, STATE, VERSION, code_fingerprint
from skforecast_hier.sales._stored import sales_table

#: What reading an archive raises if it is cut short, altered, or something else altogether.
_DAMAGE = (BadZipFile, EOFError, KeyError, NotImplementedError, zlib.error, json.JSONDecodeError)


def load_forecaster(
    path: str | PathLike[str], *, trusted: Sequence[Any] = (), **params: Any
) -> HierarchicalForecaster:
    """Open a file that :meth:`HierarchicalForecaster.save` wrote. No code in it is run.

    With the release that wrote it, the forecaster gives the same forecasts, quantiles and paths.
    With another, or another version of scikit-learn, it is fitted again from the stored history,
    and a warning says so.

    Parameters
    ----------
    path : str or path
        The file to read.
    trusted : list, optional
        Your own classes and functions that the forecaster uses, as the file has only their names.
        Parts of other libraries are stored with skops, and are trusted by their full name. The
        error lists what is needed.
    **params
        Parameters to use in place of the stored ones, such as a longer ``horizon``, or
        ``estimator=None`` if its class is gone. The forecaster is then fitted again.

    Returns
    -------
    HierarchicalForecaster

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from skforecast_hier import HierarchicalForecaster, make_retail_panel
    >>> sales = make_retail_panel(n_items=8, n_stores=2, n_periods=60)
    >>> forecaster = HierarchicalForecaster(levels=[[], ["store"]], horizon=4)
    >>> with TemporaryDirectory() as folder:
    ...     forecaster.fit(sales.drop(columns="y"), sales["y"]).save(f"{folder}/chain.skh")
    ...     loaded = load_forecaster(f"{folder}/chain.skh")
    >>> loaded.forecast().equals(forecaster.forecast())
    True
    """
    trusted = trusted if isinstance(trusted, list | tuple | set) else [trusted]
    with _opened(path) as (archive, manifest):
        reader, is_current = Reader(archive, trusted), manifest["state_for"] == code_fingerprint()
        state = json.loads(archive.read(STATE)) if is_current and not params else None
        stored = {"dict": {k: v for k, v in manifest["parameters"].items() if k not in params}}
        reader.check_trust([stored, state])
        forecaster = HierarchicalForecaster(**reader.read(stored), **params)
        fitted, history = reader.read(state), None if state else reader.read(manifest["history"])
    if history is None:
        forecaster._keep(fitted)
    else:
        if not params:
            warn(
                f"{Path(path)} was saved with other code (skforecast-hier "
                f"{manifest['written_by']}), so it is fitted again from its history, and its "
                "forecasts may differ. Save it again to spare that next time.",
            )
        forecaster.fit(*sales_table(history))
    forecaster.notes_ = manifest["notes"]
    return forecaster


def saved_times(path: Path) -> Array:
    """Give the stamp of each period in a saved forecaster's history, without loading the rest."""
    with _opened(path) as (archive, manifest):
        return Reader(archive).read(manifest["history"]["dict"]["times"])


@contextmanager
def _opened(path: str | PathLike[str]) -> Iterator[tuple[ZipFile, dict[str, Any]]]:
    """Give the archive and its manifest, and name any damage that reading them meets."""
    try:
        with ZipFile(path) as archive:
            manifest = json.loads(archive.read(MANIFEST))
            if not isinstance(manifest, dict) or manifest["format"] != FORMAT:
                raise BadZipFile("its manifest is another program's")
            if manifest["version"] > VERSION:
                raise ValueError(
                    f"{Path(path)} has version {manifest['version']} of the format, from "
                    f"skforecast-hier {manifest['written_by']}, and this release reads up to "
                    f"version {VERSION}. Upgrade skforecast-hier."
                )
            yield archive, manifest
    except _DAMAGE as error:
        raise ValueError(
            f"{Path(path)} is no saved forecaster, or is damaged or cut short ({error}). Copy it "
            "again, or use a backup."
        ) from error

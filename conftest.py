"""Fixtures shared by the tests and the doctests."""

import os
import sys
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
from hypothesis import Phase, settings

_SEEDED = settings(deadline=None, derandomize=True, phases=[Phase.explicit, Phase.generate])
settings.register_profile("quick", _SEEDED, max_examples=30)
settings.register_profile("thorough", _SEEDED, max_examples=1000)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))

os.environ.setdefault("MPLBACKEND", "Agg")
# The workers that run the tests fill every core, so their libraries' idle threads must not spin.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")

DATA = Path(os.environ.get("SKFORECAST_HIER_DATA", Path(__file__).parent.parent / "shared/data"))


@pytest.fixture(params=["pandas", "polars"])
def to_frame(request):
    """Run a test on both libraries: this turns a pandas frame into one of the library's."""
    return pl.from_pandas if request.param == "polars" else pd.DataFrame.copy


@pytest.fixture
def real_data():
    """Read a public data set, or skip where they are not at hand."""
    if not DATA.is_dir():
        pytest.skip("set SKFORECAST_HIER_DATA to a folder with the public data sets")
    return lambda name: pd.read_parquet(DATA / f"{name}.parquet")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")

import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.base import clone
from sklearn.ensemble import RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skforecast_hier as sh
from skforecast_hier.forecasting._saving import VERSION
from tests.forecasting.panels import cut

TABLE = sh.make_retail_panel(8, 2, 60).astype(
    dict.fromkeys(["unique_id", "item", "dept", "store"], str)
)
PAST, LATER = cut(TABLE, 2)
SAVED = Path(__file__).parent / "saved"


def fit(table=PAST, **options):
    forecaster = sh.HierarchicalForecaster(**{"levels": [[], ["store"]], "horizon": 3} | options)
    return forecaster.fit(table.drop(columns="y"), table.y)


def everything(forecaster):
    plan = forecaster.forecast(quantiles=[0.1, 0.9])
    return pd.concat([plan, forecaster.sample_paths(n_paths=5).filter(like="path")], axis=1)


def altered(path, member, change):
    """Rewrite one of a file's JSON members."""
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members[member] = json.dumps(change(json.loads(members[member])))
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)


def messy():
    """An export without zeros, with text for a promotion, stock-outs, a gap and a successor."""
    table = TABLE.assign(
        promo=np.where(TABLE.promo > 0, "Leaflet", None),
        display=np.array(["none", "end", "front"])[TABLE.index % 7 % 3],
        in_stock=(TABLE.index % 11 > 0) * 1.0,
        y=(TABLE.y // 4).mask(TABLE.index == 100),
        replaces=TABLE.unique_id.map({"I8_S2": "I7_S2"}),
    )
    return table[table.y != 0]


ROLES = {"available_col": "in_stock", "predecessor_col": "replaces"}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "chain.skh"


def test_a_new_process_gives_identical_forecasts_quantiles_and_paths(path):
    past, later = cut(messy(), 1)
    fair = pd.DataFrame({"ds": ["2022-03-25", "2023-03-14"], "name": "Fair"})
    forecaster = fit(past, holidays=["US", fair], partition_by="store", **ROLES)
    forecaster.update(later.drop(columns="y"), later.y).save(path)
    script = (
        "import sys, skforecast_hier as sh; from tests.forecasting.test_saving import everything;"
        "everything(sh.load_forecaster(sys.argv[1])).to_pickle(sys.argv[1] + '.out')"
    )
    subprocess.run([sys.executable, "-c", script, path], check=True, cwd=SAVED.parents[2])
    assert_frame_equal(pd.read_pickle(f"{path}.out"), everything(forecaster), check_exact=True)


@pytest.mark.parametrize(
    "options",
    [
        {"estimator": make_pipeline(SimpleImputer(), StandardScaler(), Ridge())},
        {"estimator": sh.HEFSRegressor(), "features": [sh.LagFeatures(horizon=3)]},
        {
            "postprocessor": sh.ReconcilerTransformer(
                method="mint_shrink", bounds={"total": (0, 50)}
            )
        },
        {
            "aggregate_estimator": sh.EarlyStoppingRegressor(),
            "random_state": np.random.RandomState(0),
        },
    ],
)
def test_the_libraries_estimators_need_no_trust(path, options):
    (forecaster := fit(**options)).notes_["owner"] = "planning"
    forecaster.save(path)
    loaded = sh.load_forecaster(path)
    for own in forecaster, loaded:
        own.update(LATER.drop(columns="y"), LATER.y)
    assert_frame_equal(everything(loaded), everything(forecaster), check_exact=True)
    assert_frame_equal(loaded.findings_, forecaster.findings_)
    assert loaded.notes_ == {"owner": "planning"}


@pytest.mark.parametrize(
    "times",
    [
        pl.int_range(40),
        pl.date_range(pl.date(2020, 1, 31), pl.date(2023, 4, 30), "1mo"),
        pl.datetime_range(
            pl.datetime(2024, 10, 26), pl.datetime(2024, 10, 27, 14), "1h", time_zone="Europe/Paris"
        ),
    ],
)
def test_any_calendar_survives(path, times):
    X = pl.select(ds=times).join(
        pl.DataFrame({"store": [1, 2], "item": ["007", "a/b"]}), how="cross"
    )
    forecaster = sh.HierarchicalForecaster(levels=[[]], horizon=2, id_col=["store", "item"])
    forecaster.fit(X, 5 + np.arange(len(X)) % 7).save(path)
    for options in {}, {"horizon": 2}:
        assert sh.load_forecaster(path, **options).forecast().equals(forecaster.forecast())


def ones(history, future):
    return np.ones(len(future))


def test_a_users_own_code_must_be_handed_over_again(path):
    forest = sh.LagModel(RandomForestRegressor(2))
    (forecaster := fit(models=[("ones", sh.FunctionModel(ones)), ("forest", forest)])).save(path)
    with pytest.raises(ValueError, match=r"uses .*\.ones'.*trusted="):
        sh.load_forecaster(path)
    loaded = sh.load_forecaster(path, trusted=[ones, "sklearn.tree._tree.Tree"])
    assert_frame_equal(everything(loaded), everything(forecaster), check_exact=True)
    assert_frame_equal(sh.load_forecaster(path, models=None).forecast(), fit().forecast())


@pytest.mark.parametrize(
    "node",
    [
        {"function": "os.mkdir"},
        {"object": ["subprocess.Popen", {}]},
        {"estimator": ["skforecast_hier._replacing.Path", {}]},
        {"estimator": ["skforecast_hier.cli.__main__.main", {}]},
    ],
)
def test_a_file_cannot_name_other_code(path, node):
    fit().save(path)
    altered(
        path,
        "manifest.json",
        lambda own: own | {"parameters": own["parameters"] | {"estimator": node}},
    )
    with pytest.raises(ValueError, match="not vouched for"):
        sh.load_forecaster(path)


@settings(max_examples=4, deadline=None, derandomize=True)
@given(st.sampled_from(["zero", "missing"]), st.sampled_from([None, "store"]), st.integers(1, 5))
def test_the_stored_history_fits_as_the_whole_table_does(gaps, partition_by, n_new):
    options = {
        "gaps": gaps,
        "partition_by": partition_by,
        "rules": sh.SalesRules(warn=False),
    } | ROLES
    past, later = cut(messy(), n_new)
    updated = fit(past, **options).update(later.drop(columns="y"), later.y)
    X, y = updated.sales_table()
    assert (len(X), np.nansum(y)) == (len(messy()), messy().y.sum())
    assert_allclose(
        clone(updated).fit(X, y).forecast().forecast,
        fit(messy(), **options).forecast().forecast,
        rtol=1e-6,
    )


@pytest.mark.parametrize(
    "first", [["none", "tv", "web"], ["none", "tv"], [None, "tv"], ["none"], [None]]
)
def test_an_update_keeps_the_words_that_are_new(first):
    words = np.array(first, dtype=object)[TABLE.index % 7 % len(first)]
    table = TABLE.assign(advert=np.where(TABLE.index.isin(LATER.index[::3]), "radio", words))
    past, later = cut(table, 2)
    forecaster = fit(
        past, covariates=["advert"], features=[sh.LagFeatures(3), sh.CovariateFeatures()]
    )
    X, _ = forecaster.update(later.drop(columns="y"), later.y).sales_table()
    assert X.advert.astype(object).value_counts().to_dict() == table.advert.value_counts().to_dict()
    assert np.isfinite(forecaster.forecast().forecast).all()


class KeepsAFrame(sh.SmoothingModel):
    def fit(self, history):
        self.table_ = pd.DataFrame({"size": [3, 1]}, index=[7, 2])
        return self


def test_a_frame_in_a_users_model_is_refused_and_not_altered(path):
    with pytest.raises(TypeError, match="DataFrame.*Keep arrays"):
        fit(models=[("own", KeepsAFrame())]).save(path)


def test_the_parameters_keep_what_a_clone_keeps(path):
    steps = make_pipeline(SimpleImputer(), StandardScaler(), Ridge()).set_output(transform="pandas")
    fit(estimator=steps, covariates=pd.Index(["promo"])).save(path)
    loaded = sh.load_forecaster(path, horizon=2)
    assert isinstance(loaded.estimator[0].fit_transform([[1.0]]), pd.DataFrame)
    assert list(loaded.covariates) == ["promo"]


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_every_version_of_the_format_opens_whole(version):
    with pytest.warns(UserWarning, match="fitted again from its history"):
        loaded = sh.load_forecaster(SAVED / f"version{version}.skh")
    X, y = loaded.sales_table()
    table = pd.read_csv(SAVED / "sales.csv", parse_dates=["ds"], dtype={"store": str})
    stored = (
        X.assign(y=y)[table.columns]
        .astype(table.dtypes)
        .sort_values(["unique_id", "ds"], ignore_index=True)
    )
    assert_frame_equal(stored, table, rtol=1e-6)
    assert (loaded.horizon, loaded.rules.spike_ratio, loaded.estimator.n_estimators) == (2, 5, 3)
    assert (loaded.holidays[0].name.tolist(), loaded.notes_) == (["Fair"], {"owner": "planning"})
    table = table.astype({"ds": X.ds.dtype})
    assert_frame_equal(
        loaded.forecast(), clone(loaded).fit(table.drop(columns="y"), table.y).forecast()
    )


def test_damaged_and_newer_files_are_clear_errors(path):
    fit().save(path)
    whole = path.read_bytes()
    middle = len(whole) // 2
    for data in (
        b"",
        b"id,ds,y",
        whole[:middle],
        whole[:-9],
        whole.replace(b'"own_share": 0', b'"own_share": 1'),
    ):
        path.write_bytes(data)
        with pytest.raises(ValueError, match="damaged or cut short"):
            sh.load_forecaster(path)
    path.write_bytes(whole)
    altered(path, "manifest.json", lambda own: own | {"version": VERSION + 1})
    with pytest.raises(ValueError, match="Upgrade skforecast-hier"):
        sh.load_forecaster(path)


def test_a_killed_save_leaves_the_old_file_whole(path):
    fit().save(path)
    before = path.read_bytes()
    script = (
        "import os, sys, numpy, skforecast_hier as sh; loaded = sh.load_forecaster(sys.argv[1]);"
        "write, calls = numpy.save, iter(range(20));"
        "numpy.save = lambda *a, **k: write(*a, **k) if next(calls) < 19 else os._exit(9);"
        "loaded.save(sys.argv[1])"
    )
    assert subprocess.run([sys.executable, "-c", script, path]).returncode == 9
    assert path.read_bytes() == before


def test_what_cannot_be_saved_is_refused_before_the_file_is_touched(path):
    path.write_text("old")
    models = [
        (name, sh.FunctionModel(lambda history, future: ones(history, future))) for name in "ab"
    ]
    with pytest.raises(TypeError, match="two functions or classes called"):
        fit(models=models).save(path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]

"""Against a real cluster of worker processes, on loopback."""

import os
import pickle
from pathlib import Path

import dask.dataframe as dd
import joblib
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from pandas.testing import assert_frame_equal
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV

import skforecast_hier as sh
from tests.forecasting.panels import cut, fitted

SALES = sh.make_retail_panel(12, 3, 70).astype(
    dict.fromkeys(["unique_id", "item", "dept", "store", "region"], str)
)
PAST, FUTURE = cut(SALES, 3)
OPTIONS = {
    "levels": [[], ["store"], ["item"], ["dept"], ["region"]],
    "horizon": 3,
    "partition_by": "store",
    "rules": sh.SalesRules(warn=False),
}
pytestmark = pytest.mark.xdist_group("dask")


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


def recording_ridge(folder, die_once=False):
    """A regressor that notes the process that fits it. It is local, so it travels by value."""

    class Recording(Ridge):
        def fit(self, X, y, sample_weight=None):
            Path(folder, f"pid{os.getpid()}").touch()
            if die_once and not Path(folder, "died").exists():
                Path(folder, "died").touch()
                os._exit(1)
            return super().fit(X, y, sample_weight)

    return Recording()


def fitting_processes(folder):
    return {int(path.name[3:]) for path in folder.glob("pid*")}


@pytest.mark.parametrize("order", ["ds", "unique_id"])
def test_a_parquet_folder_gives_the_local_result(client, tmp_path, order):
    early, latest = cut(PAST, 2)
    dd.from_pandas(early.sort_values(order, ignore_index=True), npartitions=4).to_parquet(tmp_path)
    remote, local = fitted(dd.read_parquet(tmp_path), **OPTIONS), fitted(early, **OPTIONS)
    assert_frame_equal(remote.forecast(latest, [0.1, 0.9]), local.forecast(latest, [0.1, 0.9]))
    for model in (remote, local):
        model.update(latest.drop(columns="y"), latest.y)
    assert_frame_equal(remote.forecast(FUTURE), local.forecast(FUTURE))
    assert_frame_equal(pickle.loads(pickle.dumps(remote)).forecast(FUTURE), local.forecast(FUTURE))


@pytest.mark.parametrize("work", ["partitions", "folds", "search"])
def test_joblibs_dask_backend_runs_on_the_workers(client, tmp_path, work):
    X, y = PAST.drop(columns="y"), PAST.y

    def run(estimator):
        forecaster = sh.HierarchicalForecaster(estimator, **OPTIONS)
        if work == "partitions":
            return forecaster.fit(X, y).predict(FUTURE).tolist()
        forecaster.set_params(partition_by=None)
        if work == "folds":
            return sh.backtest(forecaster, X, y, cv=2).forecast.tolist()
        cv, grid = sh.PanelTimeSeriesSplit(1, horizon=3), {"estimator__alpha": [1, 9]}
        search = GridSearchCV(
            forecaster, grid, cv=cv, scoring=sh.hierarchical_scorer(), refit=False
        )
        return search.fit(X, y).cv_results_["mean_test_score"].tolist()

    with joblib.parallel_config(backend="dask"):
        remote = run(recording_ridge(tmp_path))
    assert remote == pytest.approx(run(Ridge()), rel=1e-4, abs=1e-4)
    assert fitting_processes(tmp_path) <= set(client.run(os.getpid).values())
    assert fitting_processes(tmp_path)


def test_a_failure_names_its_partition(client):
    frame = PAST.assign(price=PAST.price.where(PAST.store != "S2", float("inf")))
    with pytest.raises(
        ValueError, match="partition 'store=S2' failed: The column 'price' is infinite"
    ):
        fitted(dd.from_pandas(frame, npartitions=2), **OPTIONS)
    with pytest.raises(ValueError, match="needs partition_by="):
        fitted(dd.from_pandas(frame, npartitions=2), levels=[[]])


def test_a_worker_that_dies_in_mid_fit_changes_nothing(client, tmp_path):
    model = fitted(
        dd.from_pandas(PAST, npartitions=3), estimator=recording_ridge(tmp_path, True), **OPTIONS
    )
    assert (tmp_path / "died").exists()
    assert os.getpid() not in fitting_processes(tmp_path)
    assert_frame_equal(
        model.forecast(FUTURE),
        fitted(PAST, estimator=Ridge(), **OPTIONS).forecast(FUTURE),
        atol=1e-4,
    )


def test_the_rules_give_the_local_result(client):
    frame = PAST.assign(listed=PAST.index % 9 > 0, old=PAST.unique_id.map({"I02_S1": "I01_S1"}))
    frame.loc[(frame.unique_id == "I03_S1") & (frame.ds < "2022-06-01"), "store"] = "S2"
    frame = frame[(frame.store != "S3") | (frame.ds < frame.ds.max())].copy()
    frame.loc[frame.index[5], "ds"] = frame.ds.max() + pd.Timedelta(weeks=9)
    options = OPTIONS | {"available_col": "listed", "predecessor_col": "old"}
    remote, local = (fitted(f, **options) for f in (dd.from_pandas(frame, npartitions=3), frame))
    assert {"stray_date", "incomplete_period", "moved_series"} < set(local.findings_.kind)
    assert_frame_equal(remote.findings_, local.findings_)
    assert_frame_equal(remote.forecast(), local.forecast())


def test_a_closed_client_is_a_clear_error(client):
    sales = dd.from_pandas(PAST, 2)
    with Client(client.scheduler.address):
        model = sh.HierarchicalForecaster(**OPTIONS, blend={"smoothing": 1})
        model.fit(sales.drop(columns="y"), sales.y)
    with pytest.raises(RuntimeError, match="client has been closed"):
        model.forecast()


@pytest.fixture
def fetched(monkeypatch):
    """The number of rows in each frame of sales or covariates that reaches the driver."""
    sizes, gather = [], Client.gather

    def count(value):
        if isinstance(value, pd.DataFrame) and "price" in value:
            sizes.append(len(value))
        for item in value if isinstance(value, list | tuple) else []:
            count(item)
        return value

    monkeypatch.setattr(Client, "gather", lambda *args, **kwargs: count(gather(*args, **kwargs)))
    return sizes


def spread(frame):
    return dd.from_pandas(frame.reset_index(drop=True), npartitions=3)


@pytest.mark.parametrize(
    "options",
    [{"quantiles": [0.1, 0.9]}, {"refit": False, "period": "MS"}],
    ids=["weeks", "months"],
)
def test_a_backtest_fetches_only_the_rows_that_it_scores(client, fetched, options):
    frame = PAST.copy()
    frame.loc[frame.index[5], "ds"] = frame.ds.max() + pd.Timedelta(weeks=9)
    forecaster = sh.HierarchicalForecaster(**OPTIONS)
    remote, local = (
        sh.backtest(forecaster, f.drop(columns="y"), f.y, cv=2, return_findings=True, **options)
        for f in (spread(frame), frame)
    )
    assert_frame_equal(remote[0], local[0])
    assert_frame_equal(remote[1], local[1])
    assert 0 < sum(fetched) <= 2 * 3 * PAST.unique_id.nunique()


def test_an_update_and_a_future_stay_on_the_workers(client, fetched):
    early, latest = cut(PAST, 2)
    latest = latest.replace({"unique_id": {"I01_S1": "i01_s1 ", "I02_S2": "new"}})
    launch = FUTURE[FUTURE.unique_id == "I03_S1"].assign(unique_id="launch")[1:]
    future = pd.concat([FUTURE.replace({"unique_id": {"I04_S3": "i04_s3"}}), launch])
    remote, local = fitted(spread(early), **OPTIONS), fitted(early, **OPTIONS)
    plans = []
    for model, wrap in (remote, spread), (local, pd.DataFrame):
        rows = wrap(latest)
        model.update(rows.drop(columns="y"), rows.y)
        plans.append(model.forecast(wrap(future), [0.9], uplift=True, revenue=True))
    assert_frame_equal(*plans)
    assert_frame_equal(remote.findings_, local.findings_)
    assert {"mistyped_id", "launch"} < set(local.findings_.kind)
    assert fetched == [len(launch)]


def test_a_future_with_rows_for_groups_gives_the_local_result(client):
    future = FUTURE[FUTURE.store == "S1"].assign(unique_id=None, store=None, region=None, promo=1)
    remote, local = fitted(spread(PAST), **OPTIONS), fitted(PAST, **OPTIONS)
    assert_frame_equal(remote.forecast(spread(future)), local.forecast(future))
    assert_frame_equal(local.forecast(spread(FUTURE)), local.forecast(FUTURE))


def test_duplicates_on_the_workers_are_refused(client):
    early, latest = cut(PAST, 1)
    model, twice = fitted(spread(early), **OPTIONS), spread(pd.concat([latest, latest[:1]]))
    with pytest.raises(ValueError, match="Duplicate rows: the series 'I01_S1'"):
        model.forecast(twice)
    with pytest.raises(ValueError, match="Duplicate rows: the series 'I01_S1'"):
        model.update(twice.drop(columns="y"), twice.y)
    assert model.cutoff_ == early.ds.max()

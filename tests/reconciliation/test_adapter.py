import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold, TimeSeriesSplit, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline

from skforecast_hier import ForecastTransformer, ReconcilerTransformer, TopDownAligner, is_coherent
from tests.helpers import seven_nodes

rng = np.random.default_rng(0)
X = rng.random((60, 3))
Y = seven_nodes().sum_up(X @ rng.random((3, 4)) + 0.1 * rng.random((60, 4)))


def test_training_output_is_cross_fitted():
    adapter = ForecastTransformer(KNeighborsRegressor(1), cv=KFold(4))
    assert_allclose(adapter.fit_transform(X, Y), cross_val_predict(adapter.estimator, X, Y, cv=4))
    assert_allclose(adapter.transform(X), Y)


def test_rows_in_no_test_fold_give_no_residuals():
    adapter = ForecastTransformer(Ridge(), cv=TimeSeriesSplit(3))
    assert np.isnan(adapter.fit_transform(X, Y)).any(axis=1).tolist() == [True] * 15 + [False] * 45
    model = make_pipeline(adapter, ReconcilerTransformer(seven_nodes(), method="mint_shrink"))
    assert model.fit(X, Y).score(X, Y) > 0.8


def test_a_pipeline_is_tuned_as_a_whole_and_matches_nodes_by_name(to_frame):
    hierarchy = seven_nodes()
    y = to_frame(pd.DataFrame(Y, columns=hierarchy.labels).iloc[:, ::-1])
    alphas = np.geomspace(0.1, 1, 7)  # one per node, so that the base forecasts do not add up
    model = make_pipeline(ForecastTransformer(Ridge(), cv=3), ReconcilerTransformer(hierarchy))
    grid = {
        "forecasttransformer__estimator__alpha": [1e3 * alphas, alphas],
        "reconcilertransformer": [model[-1], TopDownAligner(hierarchy)],
    }
    search = GridSearchCV(model, grid, cv=3, error_score="raise").fit(X, y)
    assert search.best_params_["forecasttransformer__estimator__alpha"] is alphas
    assert not is_coherent(search.best_estimator_[0].transform(X), hierarchy)
    assert is_coherent(search.predict(X), hierarchy)

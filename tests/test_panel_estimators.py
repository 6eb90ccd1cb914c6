"""scikit-learn's checks that fit, redone on panels for the estimators that need key columns."""

import pickle

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from skforecast_hier import complete_panel, make_retail_panel
from tests.forecasting.panels import cut
from tests.test_common import ON_PANELS

PAST, FUTURE = cut(complete_panel(make_retail_panel(6, 2, 64)), 2)
X, Y, FUTURE = PAST.drop(columns="y"), PAST.y, FUTURE.drop(columns="y")
pytestmark = pytest.mark.parametrize("estimator", ON_PANELS, ids=lambda e: type(e).__name__)


def apply(estimator, frame):
    method = getattr(estimator, "transform", None) or estimator.predict
    result = method(frame)
    return result if isinstance(result, np.ndarray) else result.to_numpy().astype(float)


def test_needs_fitting(estimator):
    with pytest.raises(NotFittedError):
        apply(clone(estimator), FUTURE)


def test_fit_returns_self_and_changes_neither_parameters_nor_input(estimator):
    estimator, frame = clone(estimator), X.copy()
    before = pickle.dumps(estimator.get_params())
    assert estimator.fit(frame, Y) is estimator
    assert pickle.dumps(estimator.get_params()) == before
    assert_frame_equal(frame, X)
    assert list(estimator.feature_names_in_) == list(X.columns)
    assert estimator.n_features_in_ == X.shape[1]


def test_the_result_ignores_library_row_order_refitting_and_pickling(estimator):
    estimator = clone(estimator)
    expected = apply(estimator.fit(X, Y), FUTURE)
    order = np.random.default_rng(0).permutation(len(X))
    estimator.fit(pl.from_pandas(X.iloc[order]), pl.from_pandas(Y.iloc[order]))
    estimator = pickle.loads(pickle.dumps(estimator))
    assert_array_equal(apply(estimator, pl.from_pandas(FUTURE[::-1]))[::-1], expected)


def test_invalid_parameters_are_refused(estimator):
    with pytest.raises(ValueError, match="The 'time_col' parameter"):
        clone(estimator).set_params(time_col=3).fit(X, Y)


def test_transformers_name_their_output_and_keep_its_kind(estimator, to_frame):
    if not hasattr(estimator, "transform"):
        pytest.skip("not a transformer")
    estimator, frame = clone(estimator), to_frame(X)
    table = estimator.fit_transform(frame, Y)
    assert type(table) is type(frame)
    assert list(table.columns) == list(estimator.get_feature_names_out())
    assert_array_equal(table.to_numpy(), apply(estimator, frame))
    assert isinstance(estimator.set_output(transform="polars").transform(frame), pl.DataFrame)
    assert list(estimator.set_output(transform="pandas").transform(FUTURE).index) == list(
        FUTURE.index
    )

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from lightgbm import LGBMRegressor
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.metrics import mutual_info_score
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import minmax_scale

from skforecast_hier import HEFSRegressor, HEFSRegressorK3
from skforecast_hier.regression._corrections import best_corrections
from skforecast_hier.regression._groups import mutual_information
from tests.helpers import seeds

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.uniform(1, 3, (400, 5)), columns=list("abcde"))
Y = (3 * X.a + 2 * X.b) * (1 + 0.3 * (X.c > 2)) + rng.normal(0, 0.3, 400)


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize(("cls", "split"), [(HEFSRegressor, (2, 3)), (HEFSRegressorK3, (2, 1, 2))])
def test_from_paper_equals_the_method_written_out(cls, split):
    groups = np.split(minmax_scale(X), np.cumsum(split)[:-1], axis=1)
    y, grid = minmax_scale(Y), np.linspace(-0.33, 0.33, 61)
    model = LGBMRegressor(verbosity=-1, n_jobs=1)
    f = model.fit(groups[0], y).predict(groups[0])
    for group in groups[1:]:
        best = [min(grid, key=lambda a, i=i, f=f: abs(y[i] - (1 + a) * f[i])) for i in range(400)]
        taught = [best[-1] if len(split) == 2 else 0, *best[:-1]]
        f = (1 + model.fit(np.c_[group, f], taught).predict(np.c_[group, f])) * f
    assert_allclose(cls.from_paper(split).fit(X, Y).predict(X), Y.min() + np.ptp(Y) * f, rtol=1e-6)


@given(seeds)
def test_the_closed_form_is_the_limit_of_the_grid(seed):
    y, f = np.random.default_rng(seed).normal(1, 1, (2, 50))
    for loss in ("absolute_error", "squared_error"):
        exact = best_corrections(y, f, 0.5, loss, None)
        assert_allclose(best_corrections(y, f, 0.5, loss, 100), exact, atol=0.0025 + 1e-12)


def test_a_callable_loss_sees_the_targets_units():
    def overshoot_by_two(y, forecast):
        return np.abs(forecast - y - 2)

    model = HEFSRegressor((2, 3), loss=overshoot_by_two).fit(X, Y)
    assert np.median(model.predict(X) - Y) == pytest.approx(2, abs=0.4)


def test_the_correction_finds_a_factor_and_ignores_noise():
    first, last = HEFSRegressor([["a", "b"], ["c"]]).fit(X[:300], Y[:300]).staged_predict(X[300:])
    assert np.abs(last - Y[300:]).mean() < 0.4 * np.abs(first - Y[300:]).mean()
    first, last = HEFSRegressor([["a", "b"], ["d"]]).fit(X[:300], Y[:300]).staged_predict(X[300:])
    assert np.abs(last - first).mean() < 0.1 * np.abs(first - Y[300:]).mean()


def test_the_additive_ablation_learns_residuals():
    linear = {"first_estimator": LinearRegression(), "second_estimator": LinearRegression()}
    model = HEFSRegressor((1, 4), correction="additive", cv=None, scale=False, **linear).fit(X, Y)
    assert_allclose(model.predict(X), LinearRegression().fit(X, Y).predict(X))


def test_groups_by_size_name_and_position_agree_for_any_number_of_layers():
    splits = [(2, 1, 1, 1), [["a", "b"], "c", ["d"], "e"], [[0, 1], [2], [3], [4]]]
    stages = [HEFSRegressor(split).fit(X, Y).staged_predict(X) for split in splits]
    assert len(stages[0]) == 4
    assert_allclose(stages[1:], stages[:2])


def test_groups_are_found():
    assert set(HEFSRegressor().fit(X, 3 * X.d + 2 * X.b).groups_[0]) >= {1, 3}
    assert [len(HEFSRegressorK3().fit(X.iloc[:, :n], Y).groups_) for n in (1, 2, 5)] == [1, 2, 3]


def test_mutual_information_equals_scikit_learns():
    values = rng.integers(3, size=(3000, 2))
    y = values[:, 0] + rng.integers(2, size=3000)
    expected = [mutual_info_score(column, y) for column in values.T]
    assert_allclose(mutual_information(values.astype(float), y), expected)


def test_layers_are_tuned_by_nested_parameters():
    grid = {"first_estimator__alpha": [1e6, 1.0]}
    search = GridSearchCV(HEFSRegressor((2, 3), first_estimator=Ridge(), beta=0.1), grid, cv=2)
    assert search.fit(X, Y).best_params_ == {"first_estimator__alpha": 1.0}


def test_a_non_negative_target_gets_no_negative_forecast():
    assert HEFSRegressor((1, 4)).fit(X, X.a - 1).predict(X - 1).min() == 0
    assert HEFSRegressor().fit(X, Y - 12).predict(X).min() < 0


def test_large_tables_take_one_fold(monkeypatch):
    monkeypatch.setattr("skforecast_hier.regression._layers.LARGE", 300)
    assert HEFSRegressor((2, 3)).fit(X, Y).score(X, Y) > 0.9


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (HEFSRegressor((4, 2)), "fit the 5 columns"),
        (HEFSRegressor([["a"], ["z"]]), "'z', which is not a column"),
        (HEFSRegressor([["a"], ["a"]]), "'a' in two groups"),
        (HEFSRegressor([["a"], []]), "needs a column"),
        (HEFSRegressorK3((2, 1, 1)), "cover the columns of X exactly, but leaves out 'e'"),
        (HEFSRegressorK3((2, 3)), "must have 3 groups"),
        (HEFSRegressor(loss=lambda y, f: 1.0), "loss of each row"),
    ],
)
def test_bad_parameters(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, Y)

import numpy as np
import pandas as pd
import pytest
import sklearn
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from skforecast_hier import MOLSSelector, NearDuplicateSelector, codec
from skforecast_hier.feature_selection._linear import Donors
from skforecast_hier.feature_selection._nsga import crowding_distances, pareto_ranks, survivors
from tests.helpers import seeds

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(500, 12)), columns=list("abcdefghijkl"))
Y = X.c + np.abs(X.h) + 0.1 * rng.normal(size=500)


@given(seeds)
def test_fronts_equal_their_definition(seed):
    costs = np.random.default_rng(seed).integers(6, size=(25, 2)).astype(float)
    ranks = pareto_ranks(costs)
    for cost, rank in zip(costs, ranks, strict=True):
        better = (costs <= cost).all(axis=1) & (costs < cost).any(axis=1)
        assert rank == ranks[better].max(initial=-1) + 1
    assert_array_equal(np.sort(ranks[survivors(costs, 10)]), np.sort(ranks)[:10])


def test_the_most_crowded_member_of_a_front_goes_first():
    front = np.array([[0, 10], [1, 9], [2, 8], [10, 0]], dtype=float)
    assert_allclose(crowding_distances(front), [np.inf, 0.4, 1.8, np.inf])
    assert set(survivors(front, 3)) == {0, 2, 3}


def test_the_published_search_scores_by_codec_and_takes_the_smallest_mask():
    selector = MOLSSelector.from_paper().fit(X, Y)
    assert [generation["masks"].shape for generation in selector.generations_] == [(50, 12)] * 21
    assert selector.generations_[0]["masks"].mean() == pytest.approx(0.5, abs=0.07)
    expected = [codec(X.loc[:, mask], Y) for mask in selector.pareto_front_]
    assert_allclose(selector.pareto_scores_, expected, atol=0.02)
    assert (np.diff(selector.pareto_scores_) > 0).all()
    assert selector.get_support().sum() == selector.generations_[-1]["masks"].sum(axis=1).min()


def test_finds_the_columns_despite_missing_values_text_and_constants(to_frame):
    table = X.mask(rng.random(X.shape) < 0.05).assign(same=1.0, store=rng.choice(["n", "s"], 500))
    selector = MOLSSelector().fit(to_frame(table), Y + 3 * (table.store == "n"))
    assert list(selector.transform(to_frame(table)).columns) == ["c", "h", "store"]


def test_kept_columns_are_in_every_mask():
    selector = MOLSSelector(keep=["a", 7]).fit(X, Y)
    assert list(selector.get_feature_names_out()) == ["a", "c", "h"]
    assert all(generation["masks"][:, [0, 7]].all() for generation in selector.generations_)
    assert MOLSSelector(keep=range(12)).fit(X, Y).get_support().all()
    with pytest.raises(ValueError, match="keep names 'z'"):
        MOLSSelector(keep=["z"]).fit(X, Y)


@pytest.mark.parametrize("selector", [MOLSSelector(), NearDuplicateSelector()], ids=repr)
def test_the_reserved_columns_are_kept_and_stand_for_no_other(selector):
    table = X.assign(_period=np.arange(500), _step=X.c)
    assert {"_period", "_step", "c"} <= set(clone(selector).fit(table, Y).get_feature_names_out())


def test_neighbours_in_time_are_not_dependence():
    smooth = pd.DataFrame(rng.normal(size=(1530, 9))).rolling(30).mean().dropna().to_numpy()
    fooled, blocked = (
        MOLSSelector(time_blocks=n).fit(smooth[:, 1:], smooth[:, 0]) for n in (None, 20)
    )
    assert fooled.score_ > 0.75
    assert blocked.score_ < fooled.score_ / 2


def test_ties_are_not_dependence():
    sparse = rng.poisson(0.1, (1500, 6))
    assert MOLSSelector(time_blocks=None).fit(sparse, np.arange(1500)).score_ < 0.12


def test_a_constant_target_keeps_one_column():
    assert MOLSSelector().fit(X, np.ones(500)).get_support().sum() == 1


def test_a_sample_of_the_rows_is_enough():
    assert list(MOLSSelector(max_samples=300).fit(X, Y).get_feature_names_out()) == ["c", "h"]


@pytest.mark.skipif(not hasattr(MOLSSelector, "set_callbacks"), reason="needs scikit-learn 1.9")
def test_progress_is_shown(capsys):
    MOLSSelector().set_callbacks(sklearn.callback.ProgressBar()).fit(X, Y)
    assert "100%" in capsys.readouterr().out


def test_of_two_duplicates_the_one_closer_to_the_target_stays():
    table = X.assign(copy=-X.c + 0.5 * X.a)[["copy", "c", "h"]]
    assert abs(table.corr("spearman").loc["copy", "c"]) == pytest.approx(0.88, abs=0.02)
    assert list(NearDuplicateSelector().fit(table, Y).get_feature_names_out()) == ["c", "h"]
    assert list(NearDuplicateSelector().fit(table).get_feature_names_out()) == ["copy", "h"]
    assert NearDuplicateSelector(0.91).fit(table).get_support().all()


def test_missing_values_are_filled_from_the_most_similar_column():
    values = np.column_stack([X.a, X.b, 3 * X.b + 1])
    holed = np.where((np.arange(500)[:, None] < 100) & [False, False, True], np.nan, values)
    assert_allclose(Donors(holed).fill(holed), values, atol=0.3)

import numpy as np
import pandas as pd
from hypothesis import given
from numpy.testing import assert_array_equal

from skforecast_hier import Hierarchy, is_coherent, round_coherent
from tests.helpers import random_hierarchy, seeds, seven_nodes


@given(seeds)
def test_two_crossed_chains_stay_within_one_unit(seed):
    rng = np.random.default_rng(seed)
    tags = pd.DataFrame({"store": rng.integers(6, size=80), "dept": rng.integers(9, size=80)})
    tags = tags.assign(unique_id=tags.index, region=tags.store // 2, cat=tags.dept // 2)
    hierarchy = Hierarchy.from_frame(tags, [[], ["store"], ["dept"], ["region"], ["cat"]])
    exact = hierarchy.sum_up(rng.gamma(0.4, 1, (3, 80)) * (rng.random(80) < 0.8))
    rounded = round_coherent(exact, hierarchy)
    assert_array_equal(rounded, np.round(rounded))
    assert np.abs(rounded - exact).max() < 1
    assert is_coherent(rounded, hierarchy, rtol=0)


@given(seeds)
def test_the_total_and_the_series_stay_within_one_unit_in_any_hierarchy(seed):
    rng = np.random.default_rng(seed)
    hierarchy = random_hierarchy(rng, 40)
    series = rng.normal(size=(2, hierarchy.n_series))
    rounded = round_coherent(hierarchy.sum_up(series), hierarchy)[:, hierarchy.n_aggregates :]
    assert np.abs(rounded - series).max() < 1
    assert np.abs((rounded - series).sum(axis=1)).max() < 1


def test_the_nearest_units_are_kept_when_they_add_up_and_nan_stays():
    exact = seven_nodes().sum_up([[0.9, 2.2, 3.0, np.nan]])
    assert_array_equal(round_coherent(exact, seven_nodes()), [[6, 3, 3, 1, 2, 3, np.nan]])

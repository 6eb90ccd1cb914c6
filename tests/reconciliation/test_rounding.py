import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from numpy.testing import assert_array_equal

from skforecast_hier import Hierarchy, is_coherent, reconcile, round_coherent
from tests.helpers import long_frame, random_hierarchy, seeds, seven_nodes, wide_values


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


def three_crossings(rng, n=60):
    tags = pd.DataFrame(
        {name: rng.integers(size, size=n) for name, size in zip("abc", (3, 4, 5), strict=True)}
    )
    return Hierarchy.from_frame(tags.assign(unique_id=tags.index), [[], ["a"], ["b"], ["c"]])


@given(seeds)
def test_no_series_drifts_over_the_horizon(seed):
    rng = np.random.default_rng(seed)
    hierarchy = three_crossings(rng)
    exact = hierarchy.sum_up(np.tile(rng.gamma(0.5, 0.5, 60), (20, 1)))
    error = round_coherent(exact, hierarchy) - exact
    assert np.abs(error[:, hierarchy.is_series].sum(axis=0)).max() < 2
    assert np.abs(error[:, hierarchy.node_level != 3]).max() < 1


@given(seeds)
def test_bounds_on_a_third_crossing_hold_beside_the_two_chains(seed):
    rng = np.random.default_rng(seed)
    hierarchy = three_crossings(rng)
    base = long_frame(hierarchy.sum_up(rng.gamma(2, 2, (3, 60))), hierarchy, [1, 2, 3])
    options = {"bounds": {"c=0": (30, 30), "c=1": (None, 20.9)}, "nonnegative": True}
    exact, whole = (
        wide_values(reconcile(base, hierarchy, whole_units=flag, **options), hierarchy)
        for flag in (False, True)
    )
    held, capped = hierarchy.find_labels(["c=0", "c=1"])
    assert_array_equal(whole[:, held], 30)
    assert whole[:, capped].max() <= 20
    assert np.abs(whole - exact)[:, hierarchy.node_level != 3].max() < 1


def test_limits_come_before_the_guarantee_and_impossible_ones_are_an_error():
    base = long_frame(seven_nodes().sum_up([[5.0] * 4]), seven_nodes(), [1])
    bounds = dict.fromkeys("abc", (None, 0.9)) | {"total": (20, 20)}
    plan = reconcile(base, seven_nodes(), bounds=bounds, nonnegative=True, whole_units=True)
    assert_array_equal(plan.forecast[3:], [0, 0, 0, 20])
    for bad in {"a": (0.2, 0.8)}, dict.fromkeys("ab", (None, 0.9)) | {"store=N": (1, None)}:
        with pytest.raises(ValueError, match="No whole"):
            reconcile(base, seven_nodes(), bounds=bad, nonnegative=True, whole_units=True)

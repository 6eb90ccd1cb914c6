import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from skforecast_hier import Hierarchy, TopDownAligner
from tests.helpers import random_hierarchy, seeds, seven_nodes


@given(seeds, st.floats(0, 1), st.sampled_from([None, (0.5, 2.0), (0.9, 1.1)]))
def test_equals_a_loop_over_groups(seed, strength, clip):
    rng = np.random.default_rng(seed)
    hierarchy = random_hierarchy(rng)
    level = rng.integers(len(hierarchy.levels))
    base, S = rng.lognormal(size=(2, hierarchy.n_nodes)), hierarchy.summing_matrix.toarray()
    series = base[:, hierarchy.n_aggregates :].copy()
    for node in np.flatnonzero(hierarchy.node_level == level):
        multiplier = base[:, node] / series[:, S[node] > 0].sum(axis=1)
        multiplier = multiplier.clip(*clip) if clip else multiplier
        series[:, S[node] > 0] *= 1 + strength * (multiplier[:, None] - 1)
    name = list(hierarchy.levels)[level]
    aligner = TopDownAligner(hierarchy, level=name, strength=strength, clip=clip).fit(base)
    assert_allclose(aligner.transform(base), series @ S.T)
    assert_allclose(aligner.multipliers(base), series / base[:, hierarchy.n_aggregates :])


def test_a_reference_is_split_evenly_among_zeros():
    result = TopDownAligner(seven_nodes(), level=["store"]).fit_transform([[0, 6, 0, 0, 0, 0, 0]])
    assert_allclose(result, [[6, 6, 0, 3, 3, 0, 0]])


def test_a_group_without_a_reference_stays():
    base = [[np.nan, 6, np.nan, 1, 3, 2, 2]]
    result = TopDownAligner(seven_nodes(), level=["store"]).fit_transform(base)
    assert_allclose(result, [[10, 6, 4, 1.5, 4.5, 2, 2]])


def test_historical_shares_need_no_forecasts_of_the_series():
    actual = np.array([[1.0, 3, 0, 2], [1, 3, 2, np.nan]])
    aligner = TopDownAligner(seven_nodes(), shares="historical").fit(np.ones((2, 7)), actual)
    assert_allclose(aligner.transform([[70] + [np.nan] * 6]), [[70, 40, 30, 10, 30, 10, 20]])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"level": ["dept"]}, "no level .*dept.*'total', 'store', 'bottom'"),
        ({"clip": (2, 1)}, "low <= high"),
        ({"shares": "historical"}, "requires y"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        TopDownAligner(seven_nodes(), **options).fit(np.ones((1, 7)))


def test_overlapping_groups_are_refused():
    S = np.vstack([[1, 1, 0], [0, 1, 1], np.eye(3)])
    hierarchy = Hierarchy.from_matrix(S, {"pairs": ["0", "1"]})
    with pytest.raises(ValueError, match="overlap"):
        TopDownAligner(hierarchy, level="pairs").fit(np.ones((1, 5)))

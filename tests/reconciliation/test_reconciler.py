import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from skforecast_hier import (
    Hierarchy,
    ReconcilerTransformer,
    is_coherent,
    shrinkage_intensity,
    shrunk_covariance,
)
from skforecast_hier.reconciliation._elimination import Elimination
from tests.helpers import (
    as_pandas,
    dense_intensity,
    dense_mint,
    dense_w,
    random_hierarchy,
    random_residuals,
    seeds,
    seven_nodes,
)

MINT = ["ols", "wls_struct", "wls_var", "mint_shrink", "mint_cov"]
BASE = np.array([[20.0, 12, 6, 5, 4, 3, 2]])


def run(hierarchy, base, residuals=None, **options):
    model = ReconcilerTransformer(hierarchy, **options)
    return model.fit(base, residuals=residuals).transform(base)


@given(seeds, st.sampled_from(MINT), st.sampled_from([14, 200]), st.booleans())
def test_equals_the_dense_formula(seed, method, most_series, with_gaps):
    rng = np.random.default_rng(seed)
    hierarchy = random_hierarchy(rng, most_series)
    n_periods = 2 * hierarchy.n_nodes if method == "mint_cov" else rng.integers(3, 40)
    residuals = random_residuals(rng, hierarchy, n_periods)
    if with_gaps:
        residuals[1:, 1:][rng.random(residuals[1:, 1:].shape) < 0.2] = np.nan
    base, S = rng.normal(5, 5, (4, hierarchy.n_nodes)), hierarchy.summing_matrix.toarray()
    result = run(hierarchy, base, residuals, method=method)
    assert_allclose(result, dense_mint(S, dense_w(method, S, residuals), base), atol=1e-8)
    assert_allclose(run(hierarchy, result, residuals, method=method), result, atol=1e-8)


@given(seeds, st.sampled_from(MINT[:4]))
def test_aggregates_without_forecasts_are_left_out_of_the_objective(seed, method):
    rng = np.random.default_rng(seed)
    hierarchy = random_hierarchy(rng)
    residuals, S = random_residuals(rng, hierarchy, 12), hierarchy.summing_matrix.toarray()
    kept = (rng.random(len(S)) < 0.5) | (np.arange(len(S)) >= hierarchy.n_aggregates)
    base = np.where(kept, rng.normal(5, 5, (2, len(S))), np.nan)
    W = dense_w(method, S, residuals)[np.ix_(kept, kept)]
    expected = dense_mint(S[kept], W, base[:, kept])[:, -hierarchy.n_series :] @ S.T
    assert_allclose(run(hierarchy, base, residuals, method=method), expected, atol=1e-8)


@given(seeds)
def test_any_matrix_is_reconciled_as_it_is(seed):
    rng = np.random.default_rng(seed)
    weights = rng.choice([0, 0, 1, 1, 0.5, -1], (6, 8))
    weights[:, 0] = 1
    S, base = np.vstack([weights, np.eye(8)]), rng.normal(size=(2, 14))
    result = run(Hierarchy.from_matrix(S), base, method="ols")
    assert_allclose(result, dense_mint(S, np.eye(14), base), atol=1e-9)


@pytest.mark.parametrize("shape", ["chain", "random", "diagonal"])
def test_elimination_solves_systems_of_any_pattern(shape):
    n, rng = 600, np.random.default_rng(0)
    links = {
        "chain": sparse.eye_array(n, k=1),
        "random": sparse.csr_array((np.ones(n), (np.arange(n), rng.integers(n, size=n))), (n, n)),
        "diagonal": sparse.eye_array(n),
    }[shape]
    matrix = sparse.csr_array((links + links.T) @ (links + links.T) + sparse.eye_array(n))
    rhs = rng.normal(size=(n, 3))
    assert_allclose(matrix @ Elimination(matrix, np.arange(n)).solve(rhs), rhs, atol=1e-10)


def test_equals_foreco(real_data):
    names = ["total", "male", "female"]
    residuals = real_data("oracle_foreco_lung_residuals")[names].to_numpy()
    oracle = real_data("oracle_foreco_lung_mint_shrink")
    base = oracle[[f"base_{name}" for name in names]].to_numpy()
    model = ReconcilerTransformer(method="mint_shrink").fit(base, residuals=residuals)
    assert model.shrinkage_ == pytest.approx(0.09011036427572426, abs=1e-12)
    expected = oracle[[f"reconciled_{name}" for name in names]]
    assert_allclose(model.transform(base), expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize("n_periods", [5, 40])
def test_shrinkage_helpers_equal_their_definitions(n_periods):
    residuals = random_residuals(np.random.default_rng(0), seven_nodes(), n_periods)
    assert shrinkage_intensity(residuals) == pytest.approx(dense_intensity(residuals))
    assert_allclose(shrunk_covariance(residuals), dense_w("mint_shrink", None, residuals))
    with pytest.raises(ValueError, match="limit of 10,000"):
        shrunk_covariance(np.ones((3, 10_001)))


def test_bottom_up_reads_only_the_series():
    base = pd.DataFrame({"d": [2.0], "a": 5.0, "b": 4.0, "c": 3.0})
    result = run(seven_nodes(), base, method="bottom_up")
    assert list(result.columns) == list(seven_nodes().labels)
    assert_array_equal(result, [[14, 9, 5, 5, 4, 3, 2]])


def test_frames_are_matched_by_name(to_frame):
    hierarchy, rng = seven_nodes(), np.random.default_rng(0)
    residuals, labels = random_residuals(rng, hierarchy, 9), hierarchy.labels
    expected = pd.DataFrame(run(hierarchy, BASE, residuals, method="mint_shrink"), columns=labels)
    base, errors = (pd.DataFrame(values, columns=labels) for values in (BASE, residuals))
    model = ReconcilerTransformer(hierarchy, method="mint_shrink")
    model.fit(to_frame(base.iloc[:, ::-1]), residuals=to_frame(errors[sorted(labels)]))
    result = model.transform(to_frame(base))
    assert type(result) is type(to_frame(base))
    assert_allclose(as_pandas(result)[labels], expected)


def test_actuals_of_all_nodes_or_of_the_series_give_the_same_residuals():
    hierarchy, rng = seven_nodes(), np.random.default_rng(0)
    actual, base = hierarchy.sum_up(rng.random((20, 4))), rng.random((20, 7))
    expected = run(hierarchy, base, actual - base, method="mint_shrink")
    for y in (actual, actual[:, 3:]):
        model = ReconcilerTransformer(hierarchy, method="mint_shrink").fit(base, y)
        assert_allclose(model.predict(base), expected)
        spread = ((actual - actual.mean(axis=0)) ** 2).sum()
        assert model.score(base, y) == pytest.approx(1 - ((expected - actual) ** 2).sum() / spread)


@pytest.mark.parametrize("method", ["wls_var", "mint_shrink"])
@pytest.mark.parametrize("exact", [[3], [1, 3, 4], range(7)], ids=["series", "store", "all"])
@pytest.mark.parametrize("nonnegative", [False, True])
def test_constant_series_need_no_noise(method, exact, nonnegative):
    residuals = random_residuals(np.random.default_rng(0), seven_nodes(), 20)
    residuals[:, exact] = 0
    base = np.array([[9.0, 0, 16, 0, 0, 3, -2]])
    result = run(seven_nodes(), base, residuals, method=method, nonnegative=nonnegative)
    assert np.isfinite(result).all()
    assert is_coherent(result, seven_nodes())
    if len(exact) < 7:
        assert_allclose(result[:, exact], 0, atol=1e-3)


def test_launches_count_observed_periods_and_are_not_trusted_most():
    tags = pd.DataFrame({"unique_id": list("abcdef")})
    hierarchy = Hierarchy.from_frame(tags, [[]])
    residuals = np.random.default_rng(0).choice([-1.0, 1.0], (60, 7)) * [5, 1, 3, 2, 2, 2, 0]
    residuals[:, 3], residuals[:57, 4], residuals[:55, 5], residuals[:57, 6] = [np.nan] * 4
    model = ReconcilerTransformer(hierarchy, method="mint_shrink")
    model.fit(np.ones((1, 7)), residuals=residuals)
    assert_allclose(model.variances_, [25, 1, 9, 4, 4, 4, 4])
    W = model._method.covariance.dense()
    assert_allclose(np.diag(W), model.variances_)
    assert np.linalg.eigvalsh(W).min() > 0


@pytest.mark.parametrize("method", MINT)
def test_grams_and_tonnes_agree(method):
    residuals = random_residuals(np.random.default_rng(0), seven_nodes(), 30)
    if method != "mint_cov":
        residuals[:, 4] = 0
    base, options = np.array([[4.0, 12, 6, 5, 4, 0, 9]]), {"method": method, "nonnegative": True}
    grams = run(seven_nodes(), base * 1e3, residuals * 1e3, **options)
    tonnes = run(seven_nodes(), base * 1e-3, residuals * 1e-3, **options)
    assert_allclose(grams, tonnes * 1e6, rtol=1e-8, atol=1e-6)


def test_a_series_with_nan_is_left_out_of_that_period():
    base = np.array([[10, 6, 2, np.nan], [10, 4, 2, 2]])
    assert_allclose(run(None, base), [[9, 6.5, 2.5, np.nan], [9, 13 / 3, 7 / 3, 7 / 3]])


def test_diagnostics_are_by_level():
    model = ReconcilerTransformer(seven_nodes()).fit(BASE, residuals=[[3, 2, 2, 1, 1, 1, 1]])
    table = pd.DataFrame(model.diagnostics_).set_index("level")
    assert_allclose(
        table.loc[["total", "store", "bottom"]], [[1, 6 / 14, 3], [2, 4 / 14, 2], [4, 0, 1]]
    )


def test_pickles():
    residuals = random_residuals(np.random.default_rng(0), seven_nodes(), 9)
    model = ReconcilerTransformer(seven_nodes(), method="mint_shrink").fit(
        BASE, residuals=residuals
    )
    assert_array_equal(model.transform(BASE), pickle.loads(pickle.dumps(model)).transform(BASE))


@pytest.mark.parametrize(
    ("model", "arguments", "message"),
    [
        ({"method": "wls_var"}, {}, "Pass the actuals or residuals="),
        ({"method": "wls_var"}, {"residuals": np.full((3, 7), np.nan)}, "all of them are empty"),
        ({"method": "mint_shrink"}, {"residuals": np.ones((2, 7))}, "at least 3 periods"),
        ({"method": "mint_cov"}, {"residuals": np.eye(7)[:5]}, "singular.*mint_shrink"),
        ({"method": "mint_cov"}, {"residuals": np.ones((9, 7))}, "singular.*mint_shrink"),
        ({}, {"X": np.ones((1, 6))}, "6 columns, but the hierarchy has 7"),
        ({}, {"X": pd.DataFrame({"z": [1.0]})}, "'z' of X is not a node"),
        ({}, {"X": BASE * np.inf}, "infinity"),
        ({"hierarchy": None}, {"y": BASE + 1}, "first column is the total"),
    ],
)
def test_bad_input(model, arguments, message):
    with pytest.raises(ValueError, match=message):
        ReconcilerTransformer(**{"hierarchy": seven_nodes()} | model).fit(**{"X": BASE} | arguments)


@given(seeds, st.sampled_from(["forecasts", "actuals", "given"]))
def test_wls_volume_equals_the_dense_formula(seed, source):
    rng = np.random.default_rng(seed)
    hierarchy = random_hierarchy(rng)
    S = hierarchy.summing_matrix.toarray()
    base, actual = rng.lognormal(size=(4, len(S))), rng.lognormal(size=(4, S.shape[1]))
    volume, options = {
        "forecasts": (S @ base[:, hierarchy.n_aggregates :].mean(axis=0), {}),
        "actuals": (S @ actual.mean(axis=0), {"y": actual}),
        "given": (base[0], {"volume": base[0]}),
    }[source]
    model = ReconcilerTransformer(hierarchy, method="wls_volume").fit(base, **options)
    assert_allclose(model.transform(base), dense_mint(S, np.diag(volume), base), atol=1e-8)


def test_wls_volume_leaves_a_series_without_sales_at_zero():
    model = ReconcilerTransformer(method="wls_volume")
    assert_allclose(model.fit_transform([[12.0, 8, 0]]), [[10, 10, 0]], atol=1e-4)
    with pytest.raises(ValueError, match="volume is negative for the node '1'"):
        model.fit([[12.0, 8, 0]], volume=[1, -1, 1])


def test_a_level_that_crosses_another_is_eliminated_however_full_the_system_is():
    border = np.random.default_rng(0).random((600, 40))
    dense = np.block([[np.eye(600), border], [border.T, border.T @ border + np.eye(40)]])
    solver, rhs = Elimination(sparse.csr_array(dense), np.arange(640)), np.ones((640, 1))
    assert len(solver.order) == 40
    assert_allclose(solver.solve(rhs), np.linalg.solve(dense, rhs), atol=1e-8)

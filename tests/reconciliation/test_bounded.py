import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize

from skforecast_hier import ReconcilerTransformer, is_coherent
from skforecast_hier.reconciliation import _bounded
from tests.helpers import (
    dense_qp,
    dense_w,
    random_hierarchy,
    random_residuals,
    seeds,
    seven_nodes,
)

methods = st.sampled_from(["ols", "wls_struct", "wls_var", "mint_shrink", "mint_cov"])


def problem(seed, method, most_series=14):
    rng = np.random.default_rng(seed)
    hierarchy = random_hierarchy(rng, most_series)
    n_periods = 2 * hierarchy.n_nodes if method == "mint_cov" else rng.integers(3, 40)
    residuals = random_residuals(rng, hierarchy, n_periods)
    S = hierarchy.summing_matrix.toarray()
    base = rng.gamma(0.5, 2, (3, S.shape[1])) @ S.T + rng.normal(0, 3, (3, len(S)))
    return rng, hierarchy, S, dense_w(method, S, residuals), base, residuals


def random_limits(rng, hierarchy, base):
    """Fixed nodes and bounds that a random non-negative forecast meets, some of them just."""
    feasible = hierarchy.sum_up(rng.poisson(1.0, (len(base), hierarchy.n_series)))
    kind = rng.choice(["free", "fixed", "bounded"], hierarchy.n_nodes, p=rng.dirichlet([3, 1, 1]))
    base[:, kind == "fixed"] = feasible[:, kind == "fixed"]
    room = rng.choice([0, 0.5, 2, np.inf], (2, *base.shape))
    room[..., kind == "fixed"], room[..., kind == "free"] = 0, np.inf
    lower, upper = feasible - room[0], feasible + room[1]
    bounds = {
        hierarchy.labels[i]: (lower[:, i], upper[:, i]) for i in np.where(kind == "bounded")[0]
    }
    return {"fixed": list(hierarchy.labels[kind == "fixed"]), "bounds": bounds}, lower, upper


@given(seeds, methods, st.sampled_from([14, 90]))
def test_nonnegative_equals_nnls(seed, method, most_series):
    _, hierarchy, S, W, base, residuals = problem(seed, method, most_series)
    model = ReconcilerTransformer(hierarchy, method=method, nonnegative=True)
    result = model.fit(base, residuals=residuals).transform(base)
    whiten = np.linalg.inv(np.linalg.cholesky(W))
    expected = [S @ optimize.nnls(whiten @ S, whiten @ row, maxiter=10_000)[0] for row in base]
    assert_allclose(result, expected, atol=1e-8 * np.abs(base).max())
    assert result.min() >= 0


@pytest.mark.parametrize("full_steps", [_bounded.FULL_STEPS, 1], ids=["active set", "safeguard"])
@given(seeds, methods, st.booleans())
def test_any_mix_of_constraints_equals_a_qp_solver(full_steps, seed, method, nonnegative):
    rng, hierarchy, S, W, base, residuals = problem(seed, method)
    limits, lower, upper = random_limits(rng, hierarchy, base)
    model = ReconcilerTransformer(hierarchy, method=method, nonnegative=nonnegative, **limits)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_bounded, "FULL_STEPS", full_steps)
        result = model.fit(base, residuals=residuals).transform(base)
    if nonnegative:
        lower = lower.clip(0)
    expected = [dense_qp(S, W, *row) for row in zip(base, lower, upper, strict=True)]
    assert (result >= lower - 1e-9).all()
    assert (result <= upper + 1e-9).all()
    assert_allclose(result, expected, atol=1e-5)


@given(seeds, methods)
def test_conflicts_are_found_exactly_when_a_linear_program_is_infeasible(seed, method):
    rng, hierarchy, S, _, base, residuals = problem(seed, method)
    base, fixed = np.abs(base[:1]), rng.random(len(S)) < rng.uniform(0.1, 0.5)
    model = ReconcilerTransformer(
        hierarchy, method=method, nonnegative=True, fixed=list(hierarchy.labels[fixed])
    ).fit(base, residuals=residuals)
    if optimize.linprog(np.zeros(S.shape[1]), A_eq=S[fixed], b_eq=base[0, fixed]).success:
        assert_allclose(model.transform(base)[:, fixed], base[:, fixed], atol=1e-9)
    else:
        with pytest.raises(ValueError, match="cannot all hold"):
            model.transform(base)


def test_a_conflict_names_its_nodes_and_no_others():
    base = [[20.0, 10, 8, 4, 4, 5, 3]]
    model = ReconcilerTransformer(seven_nodes(), fixed=["store=N", "a", "b", "c"]).fit(base)
    with pytest.raises(ValueError, match=r"hold: 'store=N = 10', 'a = 4', 'b = 4'\. Free"):
        model.transform(base)


def test_a_negative_fixed_series_conflicts_with_nonnegativity():
    with pytest.raises(ValueError, match="'1 >= 0 and <= -1'"):
        ReconcilerTransformer(nonnegative=True, fixed=["1"]).fit_transform([[3.0, -1, 2]])


def test_an_unconverged_answer_is_never_returned(monkeypatch):
    monkeypatch.setattr(_bounded, "MAX_ROUNDS", 1)
    with pytest.raises(RuntimeError, match="did not converge"):
        ReconcilerTransformer(nonnegative=True).fit_transform([[1.0, 9, 0, 2]])


@pytest.mark.parametrize("method", ["bottom_up", "wls_struct"])
def test_a_capacity_holds_on_a_level_without_forecasts(method):
    base = [[np.nan] * 3 + [4.0, 6, 1, 2]]
    model = ReconcilerTransformer(seven_nodes(), method=method, bounds={"store=N": (None, 8)})
    assert_allclose(model.fit_transform(base), [[11, 8, 3, 3, 5, 1, 2]])


def test_clip_floors_the_series_and_sums_up():
    base = np.array([[1.0, 9, 0]])
    free = ReconcilerTransformer().fit_transform(base)
    assert_allclose(free, [[5, 7, -2]])
    assert_allclose(ReconcilerTransformer(nonnegative="clip").fit_transform(base), [[7, 7, 0]])


def test_clip_does_not_break_a_fixed_node():
    result = ReconcilerTransformer(nonnegative="clip", fixed=["0"]).fit_transform([[1.0, 9, 0]])
    assert_allclose(result, [[1, 1, 0]])


@given(seeds, st.sampled_from(["wls_var", "mint_shrink"]))
def test_constraints_hold_when_variances_span_many_magnitudes(seed, method):
    rng, hierarchy, _, _, base, residuals = problem(seed, method)
    residuals *= rng.choice([0, 1e-2, 1, 1e2], hierarchy.n_nodes)
    limits, lower, upper = random_limits(rng, hierarchy, base)
    model = ReconcilerTransformer(hierarchy, method=method, nonnegative=True, **limits)
    result = model.fit(base, residuals=residuals).transform(base)
    assert is_coherent(result, hierarchy)
    assert_allclose(result, result.clip(lower.clip(0), upper), atol=1e-7 * np.abs(base).max())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fixed": ["nowhere"]}, "fixed names 'nowhere'"),
        ({"bounds": {"nowhere": (0, 1)}}, "bounds names 'nowhere'"),
        ({"bounds": {"a": 3}}, r"bounds\['a'\] must be a pair"),
        ({"bounds": {"a": (0, [1, 2, 3])}}, "each of the 1 periods"),
        ({"bounds": {"a": (2, 1)}}, "'a >= 2 and <= 1'"),
        ({"fixed": ["total"]}, "'total' has no base forecast"),
    ],
)
def test_bad_limits(options, message):
    with pytest.raises(ValueError, match=message):
        ReconcilerTransformer(seven_nodes(), **options).fit_transform([[np.nan] + [1.0] * 6])

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

from skforecast_hier import Hierarchy, ReconcilerTransformer, is_coherent
from tests.helpers import as_pandas, random_hierarchy, random_residuals, seeds, seven_nodes

awkward = st.text("A/=\\x'", min_size=1, max_size=3) | st.sampled_from(["total", "g=A", "g=A'"])


@given(
    st.lists(
        st.tuples(awkward, awkward, awkward), min_size=1, max_size=12, unique_by=lambda r: r[0]
    )
)
def test_every_node_has_its_own_label_and_its_own_children(rows):
    tags = pd.DataFrame(rows, columns=["unique_id", "g", "h"]).sort_values("unique_id")
    hierarchy = Hierarchy.from_frame(tags[::-1], [["g", "h"], [], ["g"], ["h"]])
    assert len(set(hierarchy.labels)) == 1 + sum(
        len(tags.drop_duplicates(level)) for level in (["g"], ["h"], ["g", "h"], ["unique_id"])
    )
    assert list(hierarchy.labels[hierarchy.n_aggregates :]) == list(tags.unique_id)
    for node, members in zip(
        hierarchy.nodes.to_dict("records"), hierarchy.summing_matrix.toarray(), strict=True
    ):
        columns = list(hierarchy.levels[node["level"]])
        assert_array_equal(members, (tags[columns] == [node[c] for c in columns]).all(axis=1))


def test_crossed_integer_keys_with_a_composite_id(to_frame):
    tags = pd.DataFrame({"store": [2, 1, 2, 1], "item": [2, 1, 1, 2]})
    hierarchy = Hierarchy.from_frame(
        to_frame(tags), [["store"], ["item"], ["item", "store"]], id_col=["store", "item"]
    )
    assert list(hierarchy.labels) == [
        "item=1",
        "item=2",
        "store=1",
        "store=2",
        "1/1",
        "1/2",
        "2/1",
        "2/2",
    ]
    nodes = as_pandas(hierarchy.nodes)
    assert nodes.store.fillna(0).tolist() == [0, 0, 1, 2, 1, 1, 2, 2]
    summed = hierarchy.aggregate(to_frame(tags.assign(ds=1, y=[1, 2, 4, 8])))
    assert list(summed["y"]) == [6, 9, 10, 5, 2, 8, 4, 1]


@pytest.mark.parametrize("method", ["bottom_up", "ols", "wls_struct", "wls_var", "mint_shrink"])
def test_single_children_and_coinciding_levels_are_kept(method):
    tags = pd.DataFrame({"unique_id": list("abc"), "store": list("NNS"), "city": list("xxy")})
    hierarchy = Hierarchy.from_frame(
        tags, {"all": [], "shop": ["store"], "again": ["store"], "town": ["city"]}
    )
    assert len(set(hierarchy.labels)) == 10
    base = random_residuals(np.random.default_rng(0), hierarchy, 5)
    result = (
        ReconcilerTransformer(hierarchy, method=method).fit(base, residuals=base).transform(base)
    )
    assert is_coherent(result, hierarchy)


@given(seeds)
def test_the_constraints_hold_for_coherent_forecasts_and_no_others(seed):
    hierarchy = random_hierarchy(np.random.default_rng(seed), 40)
    constraints = hierarchy.constraint_matrix.toarray()
    assert not (constraints @ hierarchy.summing_matrix).any()
    assert np.linalg.matrix_rank(constraints) == hierarchy.n_aggregates


def test_is_an_immutable_value():
    hierarchy = seven_nodes()
    assert clone(ReconcilerTransformer(hierarchy)).hierarchy is hierarchy
    assert {hierarchy} == {seven_nodes(), pickle.loads(pickle.dumps(hierarchy))}
    assert hierarchy != Hierarchy.from_frame(hierarchy.nodes.tail(4), [[]])
    assert repr(hierarchy) == "Hierarchy(total: 1, store: 2, bottom: 4)"
    with pytest.raises(AttributeError):
        hierarchy.labels = None
    with pytest.raises(ValueError, match="read-only"):
        hierarchy.labels[0] = "all"


def test_aggregate_fills_gaps_from_each_nodes_start(to_frame):
    dates = pd.date_range("2024-01-31", periods=4, freq="ME")
    sales = pd.DataFrame({"unique_id": list("aaabcc"), "ds": dates[[0, 1, 3, 1, 1, 3]]})
    sales = sales.assign(y=[1, 2, 3, 10, np.nan, 5], price=9.0)
    result = as_pandas(seven_nodes().aggregate(to_frame(sales)))
    assert list(result.columns) == ["level", "unique_id", "store", "ds", "y"]
    by_node = result.fillna({"y": -1}).groupby("unique_id").y.agg(list).to_dict()
    assert by_node == {
        "total": [1, 12, 0, 8], "store=N": [1, 12, 0, 3], "store=S": [-1, 0, 5],
        "a": [1, 2, 0, 3], "b": [10, 0, 0], "c": [-1, 0, 5],
    }  # fmt: skip
    assert list(result.ds[:4]) == list(dates)


def test_aggregate_keeps_folds_apart():
    folds = pd.DataFrame(
        {"unique_id": list("aab"), "cutoff": [1, 2, 2], "ds": 3, "model": [1, 2, 4]}
    )
    totals = seven_nodes().aggregate(folds).query("level == 'total'")
    assert totals[["cutoff", "model"]].to_numpy().tolist() == [[1, 1], [2, 6]]


@pytest.mark.parametrize(
    "form", ["array", "sparse", "column", "index", "aggregates only", "bottom first"]
)
def test_from_matrix_takes_each_form(form):
    expected = seven_nodes()
    S, labels = expected.summing_matrix.toarray(), list(expected.labels)
    frame = pd.DataFrame(S, pd.Index(labels, name="unique_id"), labels[3:])
    matrix = {
        "array": S, "sparse": sparse.coo_matrix(S), "column": frame.reset_index(), "index": frame,
        "aggregates only": frame[:3], "bottom first": frame.iloc[[6, 5, 4, 3, 0, 1, 2]],
    }[form]  # fmt: skip
    hierarchy = Hierarchy.from_matrix(
        matrix, labels=labels if form in ("array", "sparse") else None
    )
    assert list(hierarchy.labels) == labels
    assert_allclose(hierarchy.summing_matrix.toarray(), S)
    assert hierarchy.nodes.level.tolist() == ["total", "level_1", "level_1"] + ["bottom"] * 4


def test_from_matrix_names_levels_after_tags():
    S = np.array([[1, 1], [1, 0], [1, 0], [0, 1]])
    tags = {"Country": ["AU"], "State": ["NSW"], "Region": ["x", "y"]}
    hierarchy = Hierarchy.from_matrix(S, tags, labels=["AU", "NSW", "x", "y"])
    assert hierarchy.nodes.level.tolist() == ["Country", "State", "Region", "Region"]


def test_the_published_tourism_matrix_equals_the_one_from_tags(real_data):
    sales = real_data("tourism_monthly")
    published = Hierarchy.from_matrix(real_data("tourism_monthly_agg_matrix"))
    places = [[], ["state"], ["zone"], ["region"]]
    built = Hierarchy.from_frame(sales, places + [[*place, "purpose"] for place in places[:3]])
    assert (published.n_nodes, built.n_nodes) == (525, 555)
    sums = [
        set(h.aggregate(sales).groupby("unique_id").y.sum().round(3)) for h in (published, built)
    ]
    assert sums[0] == sums[1]


@pytest.mark.parametrize(
    ("S", "options", "message"),
    [
        ([[1, 1], [1, 0]], {}, "no row for the series in column 1"),
        ([[0, 0], [1, 0], [0, 1]], {}, "sums no series"),
        (np.eye(2), {"labels": ["a", "a"]}, "2 different values"),
        (np.eye(2), {"tags": {"top": ["z"]}}, "'z', which is not a row"),
        ([[1, 1], [1, 0], [0, 1]], {"tags": {}}, "'0' is in no level"),
    ],
)
def test_bad_matrix(S, options, message):
    with pytest.raises(ValueError, match=message):
        Hierarchy.from_matrix(S, **options)


@pytest.mark.parametrize(
    ("store", "levels", "message"),
    [
        (["N", "N", None], [["store"]], "'store' is empty for the series 'b'"),
        (["N", "N", ""], [["store"]], "'store' is empty for the series 'b'"),
        (
            ["N", "S", "S"],
            [["store"]],
            "series 'a' has two values of 'store': 'N' in row 0 and 'S'",
        ),
        (list("NNS"), [["dept"]], "'dept' is missing"),
        (list("NNS"), ["store"], "list of column lists"),
        (list("NNS"), {"bottom": ["store"]}, "'bottom' is taken"),
    ],
)
def test_bad_tags(to_frame, store, levels, message):
    tags = to_frame(pd.DataFrame({"unique_id": list("aab"), "store": store, "unused": np.nan}))
    assert Hierarchy.from_frame(tags, [[]]).n_nodes == 3
    with pytest.raises(ValueError, match=message):
        Hierarchy.from_frame(tags, levels)


def test_finding_nodes():
    hierarchy = seven_nodes()
    assert hierarchy.find_labels(["c", "store=N"]).tolist() == [5, 1]
    assert hierarchy.find_rows(pd.DataFrame({"unique_id": ["d", "total"]})).tolist() == [6, 0]
    assert hierarchy.find_level("store").tolist() == [1, 2]
    assert [hierarchy.series_under(node).tolist() for node in (2, 3)] == [[2, 3], [0]]
    assert hierarchy.sizes.tolist() == [4, 2, 2, 1, 1, 1, 1]
    shares = hierarchy.level_shares(np.array([8, 2, 6, 1, 1, 2, 4]))
    assert_allclose(shares, [1, 0.25, 0.75, 0.125, 0.125, 0.25, 0.5])

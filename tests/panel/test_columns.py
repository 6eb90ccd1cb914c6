import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from skforecast_hier._panel._columns import positions
from skforecast_hier._panel._keys import group

letters = st.sampled_from("abcdef")


@given(st.lists(letters), st.lists(letters, unique=True))
def test_positions_equal_a_search(values, known):
    found = positions(np.array(values, dtype=object), np.array(known, dtype=object))
    assert found.tolist() == [known.index(value) if value in known else -1 for value in values]


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 500)), min_size=1))
def test_groups_equal_sorted_distinct_rows(rows):
    groups, example = group(list(np.array(rows).T), len(rows))
    distinct = sorted(set(rows))
    assert [distinct[number] for number in groups] == rows
    assert [rows[row] for row in example] == distinct

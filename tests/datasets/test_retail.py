import numpy as np
import pytest
from pandas.testing import assert_frame_equal

from skforecast_hier import complete_panel, make_retail_panel


def test_is_seeded_and_the_same_in_both_libraries():
    sales = make_retail_panel(9, 2, 30)
    other = make_retail_panel(9, 2, 30, backend="polars").to_pandas()
    assert_frame_equal(sales, other, check_categorical=False)
    assert not sales.equals(make_retail_panel(9, 2, 30, random_state=1))
    assert_frame_equal(
        make_retail_panel(9, 2, 30, drop_zeros=True), sales[sales.y != 0].reset_index(drop=True)
    )


@pytest.mark.parametrize("freq", ["D", "W", "MS"])
def test_has_what_real_tables_have(freq):
    sales = make_retail_panel(80, 6, 120, freq=freq)
    by_series = sales.groupby("unique_id", observed=True)
    assert by_series.ngroups == 480
    assert (by_series.ds.min() > sales.ds.min()).any()  # launches
    assert (by_series.ds.max() < sales.ds.max()).any()  # delistings
    assert (by_series.y.median() == 0).any()  # intermittent items
    assert (sales.y < 0).any()
    assert "_skipped" in complete_panel(sales)  # closures
    relative = sales.y / by_series.y.transform("mean")
    assert np.mean(relative[sales.promo == 1]) > 1.2
    assert np.mean(relative[sales.holiday == 1]) > 1

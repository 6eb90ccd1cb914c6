"""Constraints allow what they say, and refuse the rest in words."""

from numbers import Integral, Real

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold

import skforecast_hier as sh
from skforecast_hier._params import COUNT, REGRESSOR, interval, one_of, validate_params


@pytest.mark.parametrize(
    ("entry", "good", "bad"),
    [
        (COUNT, [1, np.int8(3), 10**30], [0, 1.0, "1", None, np.arange(2)]),
        (interval(Real, 0, 1, closed="right"), [1, 0.5], [0, 1.1, np.nan]),
        (interval(Real, 0, 1, closed="neither"), [0.5], [0, 1]),
        (interval(Real, 0, None, closed="both"), [0, 1e300], [-1, np.inf]),
        (one_of({"a", "b"}), ["a", np.str_("b")], ["c", ["a"], np.array(["a"])]),
        (REGRESSOR, [sh.DemandRegressor()], [KFold(), "ridge"]),
        (Integral, [-1], [0.5]),
        (None, [None], [False]),
        (callable, [max], ["max"]),
        ("array-like", [[1], np.ones(2), pd.Series([1])], ["ab", 1, np.float64(1)]),
        ("boolean", [True, np.False_], [1, "yes"]),
        ("cv_object", [2, KFold(), [([0], [1])], None], [1, "kfold"]),
        ("random_state", [0, np.random.RandomState(0), None], [-1, 2**32, 0.5]),
    ],
)
def test_each_kind_of_constraint(entry, good, bad):
    @validate_params({"value": [entry]})
    def echo(value):
        return value

    assert all(echo(value) is value for value in good)
    for value in bad:
        with pytest.raises(ValueError, match="The 'value' parameter of echo must be"):
            echo(value=value)


def test_a_fit_lists_what_a_parameter_may_be():
    message = r"'power' parameter of DemandRegressor must be a float in the range \[1, 2\), 0 or "
    with pytest.raises(ValueError, match=message + "'estimate'. Got 3 instead"):
        sh.DemandRegressor(power=3).fit([[0], [1]], [0, 1])

"""Every estimator is discovered here, so that none can be forgotten."""

import inspect
import subprocess
import sys
import warnings
from unittest import SkipTest

import pytest
from sklearn.base import BaseEstimator
from sklearn.linear_model import Ridge
from sklearn.utils import estimator_checks as checks

import skforecast_hier

PUBLIC = {name: getattr(skforecast_hier, name) for name in skforecast_hier.__all__}
REQUIRED = {"estimator": Ridge(), "func": max, "horizon": 2, "levels": [[], ["store"]]}


def build(cls):
    parameters = inspect.signature(cls).parameters.values()
    return cls(**{p.name: REQUIRED[p.name] for p in parameters if p.default is p.empty})


ESTIMATORS = [
    build(c) for c in PUBLIC.values() if inspect.isclass(c) and issubclass(c, BaseEstimator)
]
# Base models take a History, and tests/models checks them through the forecaster.
# PanelFeatures is only a base class.
FITTABLE = [
    estimator
    for estimator in ESTIMATORS
    if hasattr(estimator, "fit")
    and not isinstance(estimator, skforecast_hier.BaseModel)
    and type(estimator) is not skforecast_hier.PanelFeatures
]
ON_PANELS = [estimator for estimator in FITTABLE if hasattr(estimator, "time_col")]
ON_ARRAYS = [estimator for estimator in FITTABLE if estimator not in ON_PANELS]
#: The checks that may skip themselves. No estimator here claims to support the array API.
SKIPPED_CHECKS = {"check_array_api_input"}
SPLIT_ROWS = ("EarlyStoppingRegressor", "HEFSRegressor", "HEFSRegressorK3", "TweedieSampleWeighter")


def expected_failures(estimator):
    if type(estimator).__name__ not in SPLIT_ROWS:
        return {}
    return {"check_sample_weight_equivalence_on_dense_data": "repeated rows fall in other folds"}


@checks.parametrize_with_checks(ON_ARRAYS)
def test_check_estimator(estimator, check, request):
    name = check.func.__name__
    if reason := expected_failures(estimator).get(name):
        # Only the comparison itself may fail, and it must.
        request.applymarker(pytest.mark.xfail(reason=reason, raises=AssertionError, strict=True))
    try:
        check(estimator)
    except SkipTest as skip:
        if name not in SKIPPED_CHECKS:
            pytest.fail(f"{name} skipped itself: {skip}")
        raise


@pytest.mark.parametrize("estimator", ON_ARRAYS, ids=repr)
def test_feature_names_in(estimator):
    checks.check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


@pytest.mark.parametrize("estimator", [e for e in ON_ARRAYS if hasattr(e, "transform")], ids=repr)
@pytest.mark.parametrize(
    "check",
    [
        checks.check_get_feature_names_out_error,
        checks.check_transformer_get_feature_names_out,
        checks.check_transformer_get_feature_names_out_pandas,
        checks.check_set_output_transform,
        checks.check_set_output_transform_pandas,
        checks.check_set_output_transform_polars,
        checks.check_global_output_transform_pandas,
        checks.check_global_set_output_transform_polars,
    ],
)
def test_feature_names_out(estimator, check):
    with warnings.catch_warnings():  # the checks fit on frames and transform arrays on purpose
        warnings.filterwarnings("ignore", "X (has|does not have valid) feature names")
        check(type(estimator).__name__, estimator)


@pytest.mark.parametrize("estimator", [e for e in ESTIMATORS if e not in ON_ARRAYS], ids=repr)
@pytest.mark.parametrize(
    "check",
    [
        checks.check_estimator_cloneable,
        checks.check_estimator_repr,
        checks.check_no_attributes_set_in_init,
        checks.check_parameters_default_constructible,
        checks.check_get_params_invariance,
        checks.check_set_params,
        checks.check_do_not_raise_errors_in_init_or_set_params,
        checks.check_mixin_order,
        checks.check_valid_tag_types,
    ],
)
def test_checks_that_fit_nothing(estimator, check):
    check(type(estimator).__name__, estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_every_parameter_has_constraints(estimator):
    assert set(estimator._parameter_constraints) == set(estimator.get_params(deep=False))


@pytest.mark.parametrize("name", PUBLIC)
def test_every_public_name_has_an_example(name):
    assert ">>>" in PUBLIC[name].__doc__


def test_importing_loads_no_extra():
    extras = {"typer", "matplotlib", "holidays", "dask", "duckdb"}
    code = "import sys, lightgbm; known = set(sys.modules); "  # LightGBM 4.6 loads what it finds
    code += f"from skforecast_hier import *; print({extras} & set(sys.modules) - known)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
